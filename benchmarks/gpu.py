"""GPU benchmarks on synthetic data: `python -m benchmarks.gpu [PART ...]`."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks import decoding, training
from benchmarks.harness import Timing, run_interleaved, split_into_trials
from benchmarks.results import ResultRows, compare_timings, save_results
from benchmarks.synthetic import make_examples, save_random_gpt2, save_random_t5
from hinting.training.config import OptimizationConfig

T5_BASE = {"d_model": 768, "d_ff": 3072, "num_layers": 12, "num_heads": 12}
_GENERATE_BATCH_SIZES = (128, 256, 512)
_PARTS = ("decode", "train_paracomet_t5", "train_paracomet_gpt2", "train_glucose")


def measure_glucose_training(
    model_directory: Path, steps_per_trial: int = 50, trial_count: int = 4
) -> ResultRows:
    """Compare the fused step with the published recipe, `Seq2SeqTrainer` and its ablations."""
    config = OptimizationConfig(
        "target", 3e-4, batch_size=8, warmup=0, weight_decay=0, clip_norm=None
    )
    workload = _make_workload("glucose", model_directory, config, steps_per_trial, trial_count)
    default_workload = replace(workload, fused_step=False)
    timings = run_interleaved(
        {
            "ours": partial(training.run_hinting, workload),
            "recipe": partial(training.run_published_recipe, workload),
            "trainer": partial(training.run_seq2seq_trainer, workload),
            "compiled trainer": partial(
                training.run_seq2seq_trainer, workload, torch_compile=torch.cuda.is_available()
            ),
            "compilation": partial(training.run_hinting, workload, ablation="compilation"),
            "fused step": partial(training.run_hinting, default_workload),
            "fused step and graphs": partial(
                training.run_hinting, default_workload, ablation="graphs"
            ),
        }
    )
    ablations = ("compilation", "fused step", "fused step and graphs")
    speedups = {name: compare_timings(timings, name, "")["ratio"] for name in ablations}
    return {
        "train_gpu": compare_timings(timings, "recipe", "examples/s") | {"gain_from": speedups},
        "train_gpu_vs_trainer": _compare_with_fastest(timings, "trainer", "examples/s"),
    }


def measure_paracomet_training(
    family: str, model_directory: Path, steps_per_trial: int = 50, trial_count: int = 4
) -> ResultRows:
    """Compare the fused step with the published recipe. `family` names the row."""
    config = OptimizationConfig(
        "target", 1e-4, batch_size=4, warmup=0, weight_decay=0.01, clip_norm=1
    )
    workload = _make_workload("paracomet", model_directory, config, steps_per_trial, trial_count)
    timings = run_interleaved(
        {
            "ours": partial(training.run_hinting, workload),
            "recipe": partial(training.run_published_recipe, workload),
        }
    )
    return {f"train_gpu_paracomet_{family}": compare_timings(timings, "recipe", "examples/s")}


def measure_decoding(
    model_directory: Path, examples_per_trial: int = 1024, trial_count: int = 2
) -> ResultRows:
    """Compare beam search with the published recipe, and with `generate` at its best batch size."""
    trials = split_into_trials(
        make_examples("glucose", examples_per_trial * trial_count), trial_count
    )
    workload = decoding.DecodingWorkload(model_directory, trials, batch_size=None)
    # The recipe's batches all cost about the same, so a few are enough to measure it.
    recipe_workload = replace(workload, trials=[examples[:8] for examples in trials])
    timings = run_interleaved(
        {
            "ours": partial(decoding.run_hinting, workload),
            "recipe": partial(decoding.run_published_recipe, recipe_workload),
            **{
                f"generate, batch {size}": partial(
                    decoding.run_tuned_generate, workload, batch_size=size
                )
                for size in _GENERATE_BATCH_SIZES
            },
        }
    )
    return {
        "decode_gpu": compare_timings(timings, "recipe", "items/s"),
        "decode_gpu_vs_generate": _compare_with_fastest(timings, "generate", "items/s"),
    }


def _make_workload(
    task: str, directory: Path, config: OptimizationConfig, steps_per_trial: int, trial_count: int
) -> training.TrainingWorkload:
    """The warmup sees the examples of every trial, so that no timed step compiles a new shape."""
    step_count = trial_count * steps_per_trial
    examples = make_examples(task, step_count * config.batch_size) * 3
    return training.TrainingWorkload(
        task,
        str(directory),
        config,
        examples,
        steps_per_trial,
        trial_count,
        2 * step_count,
        fused_step=True,
    )


def _compare_with_fastest(timings: dict[str, Timing], keyword: str, unit: str) -> dict[str, object]:
    names = [name for name in timings if keyword in name]
    fastest = max(names, key=lambda name: timings[name].compute_throughput())
    return compare_timings(timings, fastest, unit) | {"peer_variant": fastest}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(_PARTS))
    parts = parser.parse_args().parts or _PARTS
    if not set(parts) <= set(_PARTS):
        parser.error(f"PART must be one of {', '.join(_PARTS)}")
    if not torch.cuda.is_available():
        parser.error("the GPU benchmarks need a CUDA device")
    with TemporaryDirectory() as directory:
        t5 = save_random_t5(T5_BASE, Path(directory, "t5"))
        gpt2 = save_random_gpt2({}, Path(directory, "gpt2"))
        functions = (
            partial(measure_decoding, t5),
            partial(measure_paracomet_training, "t5", t5),
            partial(measure_paracomet_training, "gpt2", gpt2),
            partial(measure_glucose_training, t5),
        )
        for part in parts:
            save_results(functions[_PARTS.index(part)]())


if __name__ == "__main__":
    main()

"""GPU benchmarks on synthetic data: `python -m benchmarks.gpu PART`."""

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
_GLUCOSE_CONFIG = OptimizationConfig(
    "target", 3e-4, batch_size=8, warmup=0, weight_decay=0, clip_norm=None
)
_PARACOMET_CONFIG = OptimizationConfig(
    "target", 1e-4, batch_size=4, warmup=0, weight_decay=0.01, clip_norm=1
)
_EXPERIMENT_ROWS = {
    "glucose_t5": "train_gpu",
    "paracomet_t5": "train_gpu_paracomet_t5",
    "paracomet_gpt2": "train_gpu_paracomet_gpt2",
}


def measure_training(workload: training.TrainingWorkload, row_name: str) -> ResultRows:
    """Compare the default step with the published recipe, and on GLUCOSE with `Seq2SeqTrainer`."""
    # The peers capture no graph, so one pass over the examples is enough to warm them up.
    peer_workload = replace(workload, warmup_steps=workload.warmup_steps // 2)
    functions = {
        "ours": partial(training.run_hinting, workload),
        "recipe": partial(training.run_published_recipe, peer_workload),
    }
    if workload.task == "glucose":
        functions["trainer"] = partial(training.run_seq2seq_trainer, peer_workload)
    timings = run_interleaved(functions, concurrent_setup=True)
    rows = {row_name: compare_timings(timings, "recipe", "examples/s")}
    if "trainer" in timings:
        rows[f"{row_name}_vs_trainer"] = compare_timings(timings, "trainer", "examples/s")
    return rows


def measure_fused_step(workload: training.TrainingWorkload, row_name: str) -> ResultRows:
    """Compare the fused step, without compilation, with the default step."""
    fused_workload = replace(workload, fused_step=True)
    functions = {
        "ours": partial(training.run_hinting, fused_workload, ablation="compilation"),
        "default": partial(training.run_hinting, workload),
    }
    timings = run_interleaved(functions, concurrent_setup=True)
    return {f"{row_name}_fused": compare_timings(timings, "default", "examples/s")}


def measure_compilation(workload: training.TrainingWorkload, row_name: str) -> ResultRows:
    """Compare the fused step with and without compilation."""
    run_fused = partial(training.run_hinting, replace(workload, fused_step=True))
    functions = {"ours": run_fused, "eager": partial(run_fused, ablation="compilation")}
    timings = run_interleaved(functions, concurrent_setup=True)
    return {f"{row_name}_compiled": compare_timings(timings, "eager", "examples/s")}


def measure_decoding(
    model_directory: Path, examples_per_trial: int = 1024, trial_count: int = 2
) -> ResultRows:
    """Compare beam search with the published recipe, and with `generate` at its best batch size."""
    trials = split_into_trials(
        make_examples("glucose", examples_per_trial * trial_count), trial_count
    )
    workload = decoding.DecodingWorkload(
        model_directory, trials, batch_size=None, warmup_count=max(_GENERATE_BATCH_SIZES)
    )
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
        },
        concurrent_setup=True,
    )
    return {
        "decode_gpu": compare_timings(timings, "recipe", "items/s"),
        "decode_gpu_vs_generate": _compare_with_fastest(timings, "generate", "items/s"),
    }


def make_workload(
    task: str, model_directory: Path, steps_per_trial: int = 50, trial_count: int = 2
) -> training.TrainingWorkload:
    """The warmup sees each batch twice, so that no timed step compiles or captures a graph."""
    config = _GLUCOSE_CONFIG if task == "glucose" else _PARACOMET_CONFIG
    step_count = trial_count * steps_per_trial
    examples = make_examples(task, step_count * config.batch_size) * 3
    return training.TrainingWorkload(
        task, str(model_directory), config, examples, steps_per_trial, trial_count, 2 * step_count
    )


def _compare_with_fastest(timings: dict[str, Timing], keyword: str, unit: str) -> dict[str, object]:
    names = [name for name in timings if keyword in name]
    fastest = max(names, key=lambda name: timings[name].compute_throughput())
    return compare_timings(timings, fastest, unit) | {"peer_variant": fastest}


def main() -> None:
    training_parts = {
        "train": measure_training,
        "fused_step": measure_fused_step,
        "compilation": measure_compilation,
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("part", choices=[*training_parts, "decode"])
    parser.add_argument("--experiment", choices=_EXPERIMENT_ROWS, help="default: all of them")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("the GPU benchmarks need a CUDA device")
    with TemporaryDirectory() as directory:
        with torch.device("cuda"):  # Random initialization takes several seconds on a CPU.
            save_random_t5(T5_BASE, Path(directory, "t5"))
            save_random_gpt2({}, Path(directory, "gpt2"))
        if arguments.part == "decode":
            save_results(measure_decoding(Path(directory, "t5")))
            return
        for experiment in [arguments.experiment] if arguments.experiment else _EXPERIMENT_ROWS:
            task, architecture = experiment.split("_")
            workload = make_workload(task, Path(directory, architecture))
            save_results(training_parts[arguments.part](workload, _EXPERIMENT_ROWS[experiment]))


if __name__ == "__main__":
    main()

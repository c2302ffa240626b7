"""GPU benchmarks on synthetic data: `python -m benchmarks.gpu PART`."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks import decoding, gpu_lora, training
from benchmarks.harness import Timing, run_interleaved, split_into_trials
from benchmarks.results import ResultRows, compare_timings, save_results
from benchmarks.synthetic import make_examples, save_random_gpt2, save_random_t5
from hinting.training.config import OptimizationConfig

T5_BASE = {"d_model": 768, "d_ff": 3072, "num_layers": 12, "num_heads": 12}
_PARTS = ("train_eager", "decode", "train_lora", "train", "compiled_trainer")
_GENERATE_BATCH_SIZES = (512, 1024)
_GLUCOSE_CONFIG = OptimizationConfig(
    "target", 3e-4, batch_size=8, warmup=0, weight_decay=0, clip_norm=None
)
_PARACOMET_CONFIG = OptimizationConfig(
    "target", 1e-4, batch_size=4, warmup=0, weight_decay=0.01, clip_norm=1
)


def measure_training(
    workload: training.TrainingWorkload, row_name: str, compile_blocks: bool
) -> ResultRows:
    """Compare the fused step with the published recipe, and on GLUCOSE with `Seq2SeqTrainer`."""
    run_eager = partial(training.run_hinting, workload, ablation="compilation")
    if compile_blocks:
        functions = {"ours": partial(training.run_hinting, workload), "compilation": run_eager}
    else:
        run_unfused = partial(training.run_hinting, replace(workload, fused_step=False))
        functions = {"ours": run_eager, "fused step": run_unfused}
        row_name += "_eager"
    _, ablation = functions
    # The peers capture no graph, so one pass over the examples is enough to warm them up.
    peer_workload = replace(workload, warmup_steps=workload.warmup_steps // 2)
    functions["recipe"] = partial(training.run_published_recipe, peer_workload)
    if workload.task == "glucose":
        functions["trainer"] = partial(training.run_seq2seq_trainer, peer_workload)
    timings = run_interleaved(functions, concurrent_setup=True)
    gain_from = {ablation: compare_timings(timings, ablation, "")["ratio"]}
    rows = {row_name: compare_timings(timings, "recipe", "examples/s") | {"gain_from": gain_from}}
    if "trainer" in timings:
        rows[f"{row_name}_vs_trainer"] = compare_timings(timings, "trainer", "examples/s")
    return rows


def measure_compiled_trainer(workload: training.TrainingWorkload, row_name: str) -> ResultRows:
    """Compare the compiled fused step with `Seq2SeqTrainer` under `torch_compile`."""
    functions = {
        "ours": partial(training.run_hinting, workload),
        "trainer": partial(training.run_seq2seq_trainer, workload, torch_compile=True),
    }
    timings = run_interleaved(functions, concurrent_setup=True)
    return {f"{row_name}_vs_compiled_trainer": compare_timings(timings, "trainer", "examples/s")}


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
        task,
        str(model_directory),
        config,
        examples,
        steps_per_trial,
        trial_count,
        warmup_steps=2 * step_count,
        fused_step=True,
    )


def _compare_with_fastest(timings: dict[str, Timing], keyword: str, unit: str) -> dict[str, object]:
    names = [name for name in timings if keyword in name]
    fastest = max(names, key=lambda name: timings[name].compute_throughput())
    return compare_timings(timings, fastest, unit) | {"peer_variant": fastest}


def _measure_part(part: str, directory: Path) -> Iterator[ResultRows]:
    """Yield the rows of `part` as they are measured. Models are saved in `directory`."""
    if part == "train_lora":
        llama = _save_model(gpu_lora.save_random_llama, gpu_lora.LLAMA_1B, directory)
        yield gpu_lora.measure_lora_training(make_workload("glucose", llama, steps_per_trial=25))
        return
    t5 = _save_model(save_random_t5, T5_BASE, directory / "t5")
    if part == "decode":
        yield measure_decoding(t5)
    elif part == "compiled_trainer":
        yield measure_compiled_trainer(make_workload("glucose", t5), "train_gpu")
    else:
        gpt2 = _save_model(save_random_gpt2, {}, directory / "gpt2")
        workloads = {
            "train_gpu": make_workload("glucose", t5),
            "train_gpu_paracomet_t5": make_workload("paracomet", t5),
            "train_gpu_paracomet_gpt2": make_workload("paracomet", gpt2),
        }
        for row_name, workload in workloads.items():
            yield measure_training(workload, row_name, compile_blocks=part == "train")


def _save_model(
    save_random: Callable[[dict[str, int], Path], Path], dimensions: dict[str, int], directory: Path
) -> Path:
    with torch.device("cuda"):  # Random initialization takes several seconds on a CPU.
        return save_random(dimensions, directory)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("part", choices=_PARTS)
    part = parser.parse_args().part
    if not torch.cuda.is_available():
        parser.error("the GPU benchmarks need a CUDA device")
    with TemporaryDirectory() as directory:
        for rows in _measure_part(part, Path(directory)):
            save_results(rows)


if __name__ == "__main__":
    main()

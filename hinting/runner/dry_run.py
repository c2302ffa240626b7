"""The output of `hinting run --dry`: outdated stages, missing data, memory, disk and time."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from hinting.core.errors import HintingError
from hinting.core.paths import Run
from hinting.data.io.download import describe_missing_files, get_search_directories
from hinting.data.io.parquet import count_rows
from hinting.data.sources import SOURCES
from hinting.project.schema import PipelineConfig
from hinting.project.subprocess_utils import get_stage_base_name
from hinting.runner.batch_shapes import find_augmented_run
from hinting.runner.durations import DurationLog, format_duration, format_total_time
from hinting.runner.fork_server import ForkServer
from hinting.runner.hardware import DeviceInfo, detect_device
from hinting.runner.memory import MemoryEstimate, estimate_prediction, estimate_training
from hinting.runner.resources import ResourceAllocator
from hinting.runner.step_timing import time_training_step
from hinting.training.config import OptimizationConfig

_MODEL_BYTES_PER_PARAMETER = {"bf16": 2, "fp32": 4}
_CHECKPOINT_BYTES_PER_PARAMETER = 2 * 12
"""The fp32 weight and two Adam moments, doubled as two checkpoints coexist during a save."""
_REMOTE_GPU = DeviceInfo("a GPU with bf16", "bf16", None)
_LAST_ADVICE = "use a smaller model, or a device with more memory"
_SAFE_MEMORY_FRACTION = 0.85
"""A timed step and a suggested batch size leave the rest, in case an estimate is too low."""


def format_dry_run(
    config: PipelineConfig,
    outdated_stages: Mapping[str, bool],
    allocator: ResourceAllocator,
    server: ForkServer,
) -> Iterator[str]:
    """Yield lines that describe a run of the result of `StageGraph.get_outdated_stages`."""
    titles = {True: "Would run", False: "Would run if those change its inputs"}
    for has_changed, title in titles.items():
        if stages := [stage for stage in outdated_stages if outdated_stages[stage] == has_changed]:
            yield f"{title} ({len(stages)}):"
            for base_name in dict.fromkeys(map(get_stage_base_name, stages)):
                group = sorted(stage for stage in stages if get_stage_base_name(stage) == base_name)
                yield "  " + " ".join(group)
    sources = [name for name in config.used_sources if f"fetch@{name}" in outdated_stages]
    files = [file for name in sources for file in SOURCES[name]]
    messages = list(describe_missing_files(files, get_search_directories()))
    yield "Data that is missing:" if messages else "No data is missing."
    yield from (f"  {message}" for message in messages)
    device = server.call_function(detect_device)
    precision = device.select_precision(config.train.precision)
    yield f"Device on this machine: {device.name}. Training precision: {precision}."

    runs = [run for run in config.runs if f"train@{run.name}" in outdated_stages]
    parameter_counts, example_seconds = {}, {}
    for name in dict.fromkeys(run.experiment for run in runs):
        try:
            training = server.call_function(estimate_training, config, name, device)
            parameter_counts[name] = training.trainable_count
            yield from _describe_memory(config, name, device, training, server)
            if training.peak_bytes > _SAFE_MEMORY_FRACTION * (device.memory_bytes or 0):
                raise HintingError("a timed step could run out of memory")
            example_seconds[name] = server.call_function(
                time_training_step, config.experiments[name], training.shape, config.train.precision
            )
            duration = format_duration(10_000 * example_seconds[name])
            yield f"  A run of {name} trains on 10,000 examples in about {duration}."
        except HintingError as error:
            if name in parameter_counts:
                yield f"  The time for {name} is not counted: {error}"
            else:
                yield f"The memory, disk and time for {name} are not counted: {error}"
    yield _describe_disk_usage(config, runs, parameter_counts, allocator.jobs)

    durations = DurationLog()
    seconds = {stage: durations.get_seconds(stage) for stage in outdated_stages}
    for run in (run for run in runs if run.experiment in example_seconds):
        count = _count_examples(config, run, f"augment@{run.name}" in outdated_stages)
        seconds[f"train@{run.name}"] = count and count * example_seconds[run.experiment]
    yield f"Time on this machine: {format_total_time(seconds, allocator)}."
    if untimed := [get_stage_base_name(stage) for stage in seconds if seconds[stage] is None]:
        yield f"Not counted, as they have not run here yet: {', '.join(dict.fromkeys(untimed))}."


def _describe_memory(
    config: PipelineConfig,
    name: str,
    device: DeviceInfo,
    training: MemoryEstimate,
    server: ForkServer,
) -> Iterator[str]:
    """Yield the peak memory on `device`, where `training` applies, and for a CPU also on a GPU."""
    if find_augmented_run(config, name):
        yield f"Peak memory of {name}, on its longest examples:"
    else:
        yield f"Peak memory of {name}, at its length limits until `augment` has run:"
    estimates = {device: training}
    if not device.is_gpu:
        estimates[_REMOTE_GPU] = server.call_function(estimate_training, config, name, _REMOTE_GPU)
    for target, estimate in estimates.items():
        prediction = server.call_function(estimate_prediction, config, name, target)
        yield (
            f"  {estimate.peak_bytes / 1e9:.1f} GB to train and "
            f"{prediction.peak_bytes / 1e9:.1f} GB to predict, on {target.name}."
        )
        if limit := target.memory_bytes:
            warning = f"DOES NOT FIT the {limit / 1e9:.1f} GB of {target.name}"
            if estimate.peak_bytes > limit:
                advice = _suggest_recipe_change(config.experiments[name].recipe, estimate, limit)
                yield f"  Training {warning}: {advice}."
            if prediction.peak_bytes > limit:
                num_beams = config.predict.beams or config.experiments[name].model.beams
                advice = _suggest_batch_size(prediction, num_beams, limit)
                yield f"  Prediction {warning}: {advice}."


def _suggest_recipe_change(recipe: OptimizationConfig, estimate: MemoryEstimate, limit: int) -> str:
    changes = []
    if estimate.fixed_bytes < limit:
        if recipe.accumulation < recipe.batch_size:
            changes.append("raise recipe.accumulation")
        if not recipe.gradient_checkpointing:
            changes.append("set recipe.gradient_checkpointing to true")
    if not recipe.lora:
        changes.append("set recipe.lora to {rank: 8}")
    return ", or ".join(changes) or _LAST_ADVICE


def _suggest_batch_size(estimate: MemoryEstimate, num_beams: int, limit: int) -> str:
    input_bytes = (estimate.peak_bytes - estimate.fixed_bytes) / estimate.shape.row_count
    input_count = int((_SAFE_MEMORY_FRACTION * limit - estimate.fixed_bytes) / input_bytes)
    if input_count < 1:
        return _LAST_ADVICE
    return f"set predict.batch_size to {input_count * num_beams}"


def _count_examples(config: PipelineConfig, run: Run, is_outdated: bool) -> int | None:
    """Return the examples of all epochs. Until `augment` has run, only their limit is known."""
    if not is_outdated:
        return count_rows(run.train_set_path)
    examples = config.experiments[run.experiment].examples
    return examples.max_train and examples.max_train * examples.epochs


def _describe_disk_usage(
    config: PipelineConfig, runs: list[Run], trainable_counts: Mapping[str, int], jobs: int
) -> str:
    """Models and checkpoints hold only the trainable parameters."""
    parameter_counts = [trainable_counts.get(run.experiment, 0) for run in runs]
    stored_count = 0
    for run, count in zip(runs, parameter_counts, strict=True):
        epochs = config.experiments[run.experiment].examples.epochs
        stored_count += count * (epochs if config.train.keep_epochs else 1)
    model_bytes = stored_count * _MODEL_BYTES_PER_PARAMETER[config.train.stored_as]
    checkpoint_bytes = _CHECKPOINT_BYTES_PER_PARAMETER * sum(sorted(parameter_counts)[-jobs:])
    free_bytes = shutil.disk_usage(Path()).free
    return (
        f"Disk: {model_bytes / 1e9:.2f} GB of models, and up to {checkpoint_bytes / 1e9:.2f} GB of "
        f"checkpoints on the way, besides data and downloads. {free_bytes / 1e9:.0f} GB is free"
        + (", WHICH IS NOT ENOUGH." if free_bytes < model_bytes + checkpoint_bytes else ".")
    )

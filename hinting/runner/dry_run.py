"""The output of `hinting run --dry`: outdated stages, missing data, disk usage and time."""

import math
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
from hinting.runner.durations import DurationLog, format_duration, format_total_time
from hinting.runner.fork_server import ForkServer
from hinting.runner.hardware import StepTiming, detect_device, time_training_step
from hinting.runner.resources import ResourceAllocator

_MODEL_BYTES_PER_PARAMETER = {"bf16": 2, "fp32": 4}
_CHECKPOINT_BYTES_PER_PARAMETER = 2 * 12
"""The fp32 weight and two Adam moments, doubled as two checkpoints coexist during a save."""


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
    precision = config.train.precision
    device, selected_precision = server.call_function(detect_device, precision)
    yield f"Device on this machine: {device}. Training precision: {selected_precision}."

    runs = [run for run in config.runs if f"train@{run.name}" in outdated_stages]
    timings = {}
    for name in dict.fromkeys(run.experiment for run in runs):
        model, recipe = config.experiments[name].model, config.experiments[name].recipe
        micro_batch_size = math.ceil(recipe.batch_size / recipe.accumulation)
        try:
            timing = server.call_function(time_training_step, model, micro_batch_size, precision)
        except HintingError as error:
            yield f"The disk and time for {name} are not counted: {error}"
            continue
        timings[name], duration = timing, format_duration(10_000 * timing.seconds_per_example)
        yield f"A run of {name} trains on 10,000 examples in about {duration}."
    runs = [run for run in runs if run.experiment in timings]
    yield _describe_disk_usage(config, runs, timings, allocator.jobs)

    durations = DurationLog()
    seconds = {stage: durations.get_seconds(stage) for stage in outdated_stages}
    for run in runs:
        count = _count_examples(config, run, f"augment@{run.experiment}" in outdated_stages)
        seconds[f"train@{run.name}"] = count and count * timings[run.experiment].seconds_per_example
    yield f"Time on this machine: {format_total_time(seconds, allocator)}."
    if untimed := [get_stage_base_name(stage) for stage in seconds if seconds[stage] is None]:
        yield f"Not counted, as they have not run here yet: {', '.join(dict.fromkeys(untimed))}."


def _count_examples(config: PipelineConfig, run: Run, is_outdated: bool) -> int | None:
    """Return the examples of all epochs. Until `augment` has run, only their limit is known."""
    if not is_outdated:
        return count_rows(run.train_set_path)
    examples = config.experiments[run.experiment].examples
    return examples.max_train and examples.max_train * examples.epochs


def _describe_disk_usage(
    config: PipelineConfig, runs: list[Run], timings: Mapping[str, StepTiming], jobs: int
) -> str:
    parameter_counts = [timings[run.experiment].parameter_count for run in runs]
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

"""The output of `hinting run --dry`: outdated stages, missing data, disk usage and time."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from hinting.core.errors import HintingError
from hinting.data.download import describe_missing_files, get_search_directories
from hinting.data.sources import SOURCES
from hinting.pipeline.schema import PipelineConfig
from hinting.pipeline.subprocess_utils import get_stage_base_name
from hinting.pipeline.time_estimate import StageGroup, TimeEstimator, format_duration

_MODEL_BYTES_PER_PARAMETER = {"bf16": 2, "fp32": 4}
_CHECKPOINT_BYTES_PER_PARAMETER = 2 * 12
"""The fp32 weight and two Adam moments, doubled as two checkpoints coexist during a save."""


def format_dry_run(
    config: PipelineConfig, outdated_stages: Mapping[str, bool], jobs: int, estimator: TimeEstimator
) -> Iterator[str]:
    """Yield lines that describe what a run would execute and require.

    Args:
        config: The validated `params.yaml`.
        outdated_stages: The result of `StageGraph.get_outdated_stages`.
        jobs: The maximum number of concurrent stages, which bounds the checkpoints on disk.
    """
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
    experiments = [run.experiment for run in config.runs if f"train@{run.name}" in outdated_stages]
    yield from _describe_disk_usage(config, experiments, jobs, estimator)
    yield from _describe_duration(outdated_stages, estimator)


def _describe_duration(stages: Iterable[str], estimator: TimeEstimator) -> Iterator[str]:
    counts = Counter(map(StageGroup.from_stage, stages))
    seconds = {group: count * estimator.estimate_seconds(group) for group, count in counts.items()}

    def format_total(label: str, *base_names: str) -> str:
        selected = {g: seconds[g] for g in seconds if g.base_name in (label, *base_names)}
        return f"{label} {format_duration(estimator.compute_wall_seconds(selected))}"

    speed, total = estimator.speed, format_duration(estimator.compute_wall_seconds(seconds))
    yield f"Device on this machine: {speed.device}. Training precision: {speed.precision}."
    # A small batch cannot keep a GPU at its peak rates.
    bound = "about" if speed.device == "cpu" else "at least"
    alignment = format_total("align", "align_heuristic", "align_dense")
    parts = ", ".join([alignment, format_total("train"), format_total("predict")])
    yield f"Time on this machine: {bound} {total} ({parts})."


def _describe_disk_usage(
    config: PipelineConfig, experiments: Sequence[str], jobs: int, estimator: TimeEstimator
) -> Iterator[str]:
    """Estimate the disk usage of training. `experiments` has one entry per run to be trained."""
    model_bytes, parameter_counts = 0, []
    for name in dict.fromkeys(experiments):
        experiment_config = config.experiments[name]
        size = estimator.model_sizes[experiment_config.model.pretrained]
        if isinstance(size, HintingError):
            yield f"The disk and time for {name} are not counted: {size}"
            continue
        run_count, parameter_count = experiments.count(name), size.parameter_count
        models_per_run = experiment_config.examples.epochs if config.train.keep_epochs else 1
        bytes_per_model = parameter_count * _MODEL_BYTES_PER_PARAMETER[config.train.stored_as]
        model_bytes += run_count * models_per_run * bytes_per_model
        parameter_counts += [parameter_count] * run_count
    checkpoint_bytes = _CHECKPOINT_BYTES_PER_PARAMETER * sum(sorted(parameter_counts)[-jobs:])
    free_bytes = shutil.disk_usage(Path()).free
    yield (
        f"Disk: {model_bytes / 1e9:.2f} GB of models, and up to {checkpoint_bytes / 1e9:.2f} GB of "
        f"checkpoints on the way, besides data and downloads. {free_bytes / 1e9:.0f} GB is free"
        + (", WHICH IS NOT ENOUGH." if free_bytes < model_bytes + checkpoint_bytes else ".")
    )

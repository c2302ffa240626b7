"""Time estimates from the durations that `hinting run` has observed in this project."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean

from hinting.core.fileio import write_json
from hinting.runner.resources import ResourceAllocator

LOG_DIRECTORY = Path(".logs")
_DURATIONS_PATH = LOG_DIRECTORY / "durations.json"


def get_stage_group(stage: str) -> str:
    """Return the name of the stages that take equally long, such as `train@glucose_t5`."""
    return stage.partition("-")[0]


class DurationLog:
    """The mean seconds of each stage group, from the latest run that executed it."""

    def __init__(self) -> None:
        self._means: dict[str, float] = (
            json.loads(_DURATIONS_PATH.read_bytes()) if _DURATIONS_PATH.exists() else {}
        )
        self._observed: dict[str, list[float]] = {}

    def get_seconds(self, stage: str) -> float | None:
        return self._means.get(get_stage_group(stage))

    def add_duration(self, stage: str, seconds: float) -> None:
        group = get_stage_group(stage)
        self._observed.setdefault(group, []).append(seconds)
        self._means[group] = fmean(self._observed[group])
        write_json(_DURATIONS_PATH, self._means)


def format_total_time(seconds: Mapping[str, float | None], allocator: ResourceAllocator) -> str:
    """Return the elapsed time of stages that take `seconds`, a lower bound if any is None."""
    known = {stage: max(value, 0) for stage, value in seconds.items() if value is not None}
    total = sum(value / allocator.count_slots(stage) for stage, value in known.items())
    bound = "about" if len(known) == len(seconds) else "at least"
    return f"{bound} {format_duration(max([total, *known.values()]))}"


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds / 10) * 10} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.{1 if seconds < 10 * 3600 else 0}f} hours"

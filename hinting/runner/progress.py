"""The progress display of `hinting run`: the running stages, and the time left for all."""

import math
from collections.abc import Iterable, Mapping
from time import monotonic

from rich.console import Console
from rich.progress import Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Column

from hinting.runner.durations import DurationLog, format_total_time
from hinting.runner.resources import ResourceAllocator


class PipelineProgress:
    """A context manager that shows the display on stderr. `stages` are those that may run."""

    def __init__(self, stages: Iterable[str], allocator: ResourceAllocator) -> None:
        self._allocator = allocator
        self._durations = DurationLog()
        self._unfinished_stages = set(stages)
        self._finished_count = 0
        self._running_stages: dict[str, tuple[TaskID, float]] = {}
        status_column = TextColumn(
            "{task.fields[status]}", markup=False, table_column=Column(no_wrap=True)
        )
        columns = "{task.description}", TimeElapsedColumn(), status_column
        self._display = Progress(
            *columns, console=Console(stderr=True), transient=True, refresh_per_second=2
        )
        self._overall_task_id = self._display.add_task("all stages", status="")

    def __enter__(self) -> None:
        self._display.start()

    def __exit__(self, *exception: object) -> None:
        self._display.stop()

    def get_priority(self, stage: str) -> tuple[bool, bool, float, str]:
        """Return a sort key: stages without a model first, and then the untimed and the longest.

        `augment` comes last, so that a run does not wait for the training sets of other runs.
        """
        seconds = self._durations.get_seconds(stage) or math.inf
        return stage.startswith("augment@"), stage in self._allocator.gpu_stages, -seconds, stage

    def start_stage(self, stage: str) -> None:
        self._running_stages[stage] = self._display.add_task(stage, status=""), monotonic()

    def finish_stage(self, stage: str, outcome: str | None) -> None:
        """Print a line with `outcome`, unless it is None because `stage` was up to date."""
        if stage in self._running_stages:
            task_id, start_time = self._running_stages.pop(stage)
            self._display.remove_task(task_id)
            if outcome == "done":
                self._durations.add_duration(stage, monotonic() - start_time)
        # A stage that was not expected runs if `check` changes one of its inputs.
        self._finished_count += bool(outcome) or stage in self._unfinished_stages
        self._unfinished_stages.discard(stage)
        if outcome:
            line = f"{outcome:6} {stage} ({self._format_status()})"
            self._display.console.out(line, highlight=False)

    def update_status(self, last_log_lines: Mapping[str, str]) -> None:
        for stage, line in last_log_lines.items():
            self._display.update(self._running_stages[stage][0], status=line)
        self._display.update(self._overall_task_id, status=self._format_status())

    def _format_status(self) -> str:
        seconds = {stage: self._durations.get_seconds(stage) for stage in self._unfinished_stages}
        for stage, (_, start_time) in self._running_stages.items():
            if expected_seconds := seconds.get(stage):
                seconds[stage] = expected_seconds - (monotonic() - start_time)
        status = f"{self._finished_count} of {self._finished_count + len(seconds)}"
        if any(seconds.values()):
            status += f", {format_total_time(seconds, self._allocator)} left"
        return status

"""The progress display of `hinting run`: the running stages, and the time left for all."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean
from time import monotonic

from rich.console import Console
from rich.progress import Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Column

from hinting.pipeline.time_estimate import StageGroup, TimeEstimator, format_duration


class PipelineProgress:
    """A context manager that shows the display on stderr.

    Args:
        stages: The stages that may run.
        estimator: Gives a stage's duration until another stage of its group has been timed.
    """

    def __init__(self, stages: Iterable[str], estimator: TimeEstimator) -> None:
        self._estimator = estimator
        self._unfinished_stages: dict[StageGroup, set[str]] = defaultdict(set)
        for stage in stages:
            self._unfinished_stages[StageGroup.from_stage(stage)].add(stage)
        self._stage_count = sum(map(len, self._unfinished_stages.values()))
        self._finished_count = 0
        self._durations: dict[StageGroup, list[float]] = defaultdict(list)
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

    def get_priority(self, stage: str) -> tuple[bool, float, str]:
        """Return a sort key: stages that unblock runs, and then the runs' stages, longest first."""
        group = StageGroup.from_stage(stage)
        return group.base_name in ("train", "predict"), -self._estimate_seconds(group), stage

    def start_stage(self, stage: str) -> None:
        self._running_stages[stage] = self._display.add_task(stage, status=""), monotonic()

    def finish_stage(self, stage: str, outcome: str | None) -> None:
        """Print a line with `outcome`, unless it is None because `stage` was up to date."""
        group = StageGroup.from_stage(stage)
        if stage in self._running_stages:
            task_id, start_time = self._running_stages.pop(stage)
            self._display.remove_task(task_id)
            if outcome == "done":
                self._durations[group].append(monotonic() - start_time)
        if stage in self._unfinished_stages[group]:
            self._unfinished_stages[group].remove(stage)
            self._finished_count += 1
        elif outcome:  # `check` changed one of its inputs.
            self._stage_count += 1
            self._finished_count += 1
        self._estimator.mark_up_to_date(stage)
        if outcome:
            line = f"{outcome:6} {stage} ({self._format_status()})"
            self._display.console.out(line, highlight=False)

    def update_status(self, last_log_lines: Mapping[str, str]) -> None:
        for stage, line in last_log_lines.items():
            self._display.update(self._running_stages[stage][0], status=line)
        self._display.update(self._overall_task_id, status=self._format_status())

    def _estimate_seconds(self, group: StageGroup) -> float:
        durations = self._durations[group]
        return fmean(durations) if durations else self._estimator.estimate_seconds(group)

    def _format_status(self) -> str:
        seconds = {
            group: self._estimate_seconds(group) * len(stages)
            for group, stages in self._unfinished_stages.items()
        }
        for stage, (_, start_time) in self._running_stages.items():
            if (group := StageGroup.from_stage(stage)) in seconds:
                seconds[group] -= min(monotonic() - start_time, self._estimate_seconds(group))
        time_left = format_duration(self._estimator.compute_wall_seconds(seconds))
        return f"{self._finished_count} of {self._stage_count}, about {time_left} left"

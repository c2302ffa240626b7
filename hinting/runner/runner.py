"""Running the outdated stages in parallel, with DVC as the only record."""

import re
from collections.abc import Mapping
from contextlib import ExitStack, closing
from graphlib import TopologicalSorter
from pathlib import Path

from dvc.exceptions import DvcException

from hinting.core.errors import HintingError
from hinting.runner.durations import LOG_DIRECTORY
from hinting.runner.executors import Executor, StageErrors
from hinting.runner.fork_server import StageCommand
from hinting.runner.memory_budget import MemoryBudget
from hinting.runner.progress import PipelineProgress
from hinting.runner.resources import ResourceAllocator
from hinting.runner.stage_graph import StageGraph
from hinting.runner.stage_recorder import StageRecorder

_LOG_TAIL_BYTES = 2000
_REFRESH_SECONDS = 0.5


class PipelineRunner:
    """Runs each stage of `stage_graph` with its entry in `executors`."""

    def __init__(
        self,
        stage_graph: StageGraph,
        executors: Mapping[str, Executor],
        allocator: ResourceAllocator,
        progress: PipelineProgress,
        memory_budget: MemoryBudget | None,
    ) -> None:
        self._graph = stage_graph
        self._executors = executors
        self._allocator = allocator
        self._progress = progress
        self._memory_budget = memory_budget
        self._recorder = StageRecorder(stage_graph.repo)
        self._sorter = TopologicalSorter(stage_graph.dependencies)
        self._ready_stages: list[str] = []
        self._running_stages: set[str] = set()
        self._failed_stages: list[str] = []
        self._completed_count = self._executed_count = 0

    def run_stages(self) -> int:
        """Reproduce the outdated stages, and return the number that ran or were restored.

        Raises:
            HintingError: If a stage failed. Stages that do not depend on it still run first.
        """
        LOG_DIRECTORY.mkdir(exist_ok=True)
        self._sorter.prepare()
        with closing(self._recorder), self._progress, ExitStack() as stack:
            for executor in set(self._executors.values()):
                stack.callback(self._stop_stages, executor)
            while (stage := self._pop_next_stage()) or self._running_stages:
                if stage:
                    self._start_stage(stage)
                statuses: dict[str, str] = {}
                for executor in {self._executors[name] for name in self._running_stages}:
                    self._record_stages(executor.collect_stages(0 if stage else _REFRESH_SECONDS))
                    statuses |= executor.get_statuses()
                self._recorder.write_lock_if_due()
                self._progress.update_status(
                    {s: statuses.get(s) or _read_log_tail(s, 1) for s in self._running_stages}
                )
        if self._failed_stages:
            raise HintingError(self._format_failures())
        return self._executed_count

    def _pop_next_stage(self) -> str | None:
        """Return a ready stage that the free resources allow, if there is one."""
        self._ready_stages += self._sorter.get_ready()
        self._ready_stages.sort(key=self._progress.get_priority)
        budget = self._memory_budget
        for stage in self._ready_stages:
            if not (self._executors[stage].has_capacity() and self._allocator.can_start(stage)):
                continue
            if not budget or budget.can_start(stage, self._running_stages):
                self._ready_stages.remove(stage)
                return stage
        return None

    def _start_stage(self, name: str) -> None:
        stage = self._graph.stages[name]
        try:
            if not self._graph.has_changed(name):
                return self._finish_stage(name, None)
            _get_log_path(name).write_bytes(b"")
            if not self._recorder.prepare_stage(stage):
                return self._finish_stage(name, "cached")
            self._executors[name].start_stage(name, self._create_command(name))
        except (DvcException, HintingError, OSError) as error:
            self._allocator.release_resources(name)
            return self._fail_stage(name, error)
        self._running_stages.add(name)
        self._progress.start_stage(name)

    def _create_command(self, name: str) -> StageCommand:
        stage, declaration = self._graph.stages[name], self._graph.declarations[name]
        environment = {"DVC_ROOT": stage.repo.root_dir, "DVC_STAGE": name}
        return StageCommand(
            stage.cmd if isinstance(stage.cmd, list) else stage.cmd.splitlines(),
            stage.wdir,
            environment | self._allocator.acquire_resources(name),
            _get_log_path(name).resolve(),
            declaration.dependencies,
            [
                Path(out.fs_path)
                for out in stage.outs
                if out.protocol == "local" and not out.persist
            ],
        )

    def _record_stages(self, errors: StageErrors) -> None:
        for name, cause in errors.items():
            self._running_stages.discard(name)
            self._allocator.release_resources(name)
            if cause is not None:
                self._fail_stage(name, cause)
                continue
            try:
                self._recorder.record_stage(self._graph.stages[name])
            except (DvcException, HintingError, OSError) as error:
                self._fail_stage(name, error)
            else:
                self._finish_stage(name, "done")

    def _stop_stages(self, executor: Executor) -> None:
        """After an interrupt, kill the running stages and record those that had succeeded."""
        self._record_stages(executor.stop_stages())

    def _finish_stage(self, name: str, outcome: str | None) -> None:
        self._sorter.done(name)
        self._completed_count += 1
        self._executed_count += outcome is not None
        self._progress.finish_stage(name, outcome)

    def _fail_stage(self, name: str, cause: object) -> None:
        with _get_log_path(name).open("a", encoding="utf-8") as log_file:
            print(f"\n{cause}", file=log_file)
        self._failed_stages.append(name)
        self._progress.finish_stage(name, "FAILED")

    def _format_failures(self) -> str:
        failed_count = len(self._failed_stages)
        skipped_count = len(self._graph.dependencies) - self._completed_count - failed_count
        lines = [f"{failed_count} stage(s) failed, and {skipped_count} that need them did not run"]
        for stage in sorted(self._failed_stages):
            lines.append(f"{stage}: {_get_log_path(stage)}")
            lines += (f"    {line}" for line in _read_log_tail(stage, 3).splitlines())
        return "\n".join(lines)


def _get_log_path(stage: str) -> Path:
    return LOG_DIRECTORY / f"{re.sub(r'[^A-Za-z0-9@_.-]', '_', stage)}.log"


def _read_log_tail(stage: str, line_count: int) -> str:
    """Return the last `line_count` non-blank lines within `_LOG_TAIL_BYTES` of the log's end."""
    path = _get_log_path(stage)
    with path.open("rb") as log_file:
        log_file.seek(max(path.stat().st_size - _LOG_TAIL_BYTES, 0))
        lines = log_file.read().decode(errors="replace").splitlines()
    return "\n".join(list(filter(str.strip, lines))[-line_count:])

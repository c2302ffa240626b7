"""Limiting the stages that hold a model in RAM at the same time to those that fit."""

from collections.abc import Collection

from hinting.project.schema import PipelineConfig
from hinting.runner.durations import get_stage_group
from hinting.runner.fork_server import ForkServer
from hinting.runner.hardware import get_available_memory
from hinting.runner.memory import MODEL_STAGES, estimate_stage_bytes


class MemoryBudget:
    """Estimates a stage's memory only when it would run beside another that holds a model."""

    def __init__(self, config: PipelineConfig, server: ForkServer) -> None:
        self._config = config
        self._server = server
        self._available_bytes = get_available_memory()
        self._estimates: dict[tuple[str, str], int] = {}

    def can_start(self, stage: str, running_stages: Collection[str]) -> bool:
        """Return whether `stage` fits beside `running_stages`. It may always run alone."""
        others = list(filter(_holds_model, running_stages))
        if not (others and _holds_model(stage)):
            return True
        return sum(map(self._get_stage_bytes, [stage, *others])) <= self._available_bytes

    def _get_stage_bytes(self, stage: str) -> int:
        base_name, _, name = get_stage_group(stage).partition("@")
        if (key := (base_name, name)) not in self._estimates:
            arguments = self._config, base_name, name
            try:
                self._estimates[key] = self._server.call_function(estimate_stage_bytes, *arguments)
            except Exception:  # It must not stop the run. A stage reports its own bad model.
                self._estimates[key] = 0
        return self._estimates[key]


def _holds_model(stage: str) -> bool:
    return stage.partition("@")[0] in MODEL_STAGES

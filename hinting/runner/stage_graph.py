"""The DVC stage graph of the project in the working directory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import networkx as nx
from dvc.exceptions import DvcException
from dvc.repo import Repo

from hinting.core.errors import HintingError
from hinting.core.params import ParamsFile
from hinting.core.paths import EXTERNAL_DIRECTORY, LINKS_DIRECTORY
from hinting.core.stage_inputs import CHECK_STAGE
from hinting.project.code_dependencies import list_outdated_scripts
from hinting.project.declarations import read_declarations
from hinting.project.lock_file import repair_lock_file, repair_path_locks
from hinting.project.schema import PipelineConfig, load_pipeline_config
from hinting.project.subprocess_utils import require_project
from hinting.runner.run_lock import hold_run_lock
from hinting.runner.slurm_client import SlurmClient


class StageGraph:
    """The stages that `targets` selects and their upstream stages, or all stages if it is empty.

    Attributes:
        config: The validated `params.yaml`.
        repo: DVC's `Repo`. Its index is loaded once, here.
        stages: DVC's `Stage` objects by name.
        declarations: Those of the stages that have a command.
        dependencies: For each stage, the stages that must finish before it starts.
    """

    def __init__(self, repo: Any, config: PipelineConfig, targets: Sequence[str]) -> None:
        self.config = config
        self.repo = repo
        self.stages = {stage.addressing: stage for stage in repo.index.graph}
        self.declarations = read_declarations(repo)
        graph = nx.relabel_nodes(repo.index.graph, lambda stage: stage.addressing)
        requested = {stage.addressing for target in targets for stage in repo.stage.collect(target)}
        upstream = (nx.descendants(graph, name) for name in requested)
        selected = requested.union(*upstream) or set(graph)
        # `check` edits dvc.lock without holding DVC's lock, so no stage may run concurrently.
        dependencies = {name: {*graph[name], CHECK_STAGE} for name in graph if name in selected}
        self.dependencies: dict[str, set[str]] = dependencies | {CHECK_STAGE: set()}

    def has_changed(self, stage: str) -> bool:
        """Return whether DVC considers `stage` out of date."""
        with self.repo.lock:
            return bool(self.stages[stage].changed())

    def list_gpu_stages(self) -> set[str]:
        """Return the stages with `meta.gpu`, except those that `params.yaml` gives no model."""
        config = self.config
        unused = {EXTERNAL_DIRECTORY / "models" / key for key in config.unused_model_keys}
        for name, system in config.systems.items():
            if not (system.model or system.checkpoint):
                unused.add(LINKS_DIRECTORY / "systems" / name)
        return {
            name
            for name, stage in self.declarations.items()
            if stage.meta.gpu and unused.isdisjoint(stage.dependencies)
        }

    def get_outdated_stages(self) -> dict[str, bool]:
        """Return the stages that may run, in topological order.

        A value is True if the stage has changed, and False if it runs only when an upstream stage
        changes its inputs.
        """
        outdated: dict[str, bool] = {}
        outdated_scripts = list_outdated_scripts(self.declarations)
        for stage in TopologicalSorter(self.dependencies).static_order():
            script = self.declarations[stage].script if stage in self.declarations else None
            has_changed = script in outdated_scripts or self.has_changed(stage)
            if has_changed or outdated.keys() & (self.dependencies[stage] - {CHECK_STAGE}):
                outdated[stage] = has_changed
        return outdated


@contextmanager
def open_stage_graph(targets: Sequence[str], exclusive: bool = True) -> Iterator[StageGraph]:
    """Open the DVC repository, repair `dvc.lock` if it is invalid, and yield the stage graph.

    Raises:
        HintingError: If the working directory is not a project root, `params.yaml` is invalid,
            DVC raises an exception, or `exclusive` is set here and in another process.
    """
    require_project(Path())
    config = load_pipeline_config(ParamsFile())
    try:
        run_lock = hold_run_lock() if exclusive else nullcontext()
        with run_lock, Repo(".", _wait_for_lock=True) as repo:
            if exclusive:  # Those of a killed run would write to the same outputs.
                SlurmClient().cancel_jobs()
            with repo.lock:
                repair_path_locks()
                repair_lock_file()
            yield StageGraph(repo, config, targets)
    except DvcException as error:
        raise HintingError(str(error)) from error

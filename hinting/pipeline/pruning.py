"""Removal of the outputs and lock entries of runs that are no longer in the experiment grid.

DVC never removes them. Downstream stages depend on whole directories, so a stale file would put a
hash into `dvc.lock` that no other clone can reproduce. Removed files remain in DVC's cache, and the
run cache restores them if the run is added again. `models/` is not pruned, as no stage depends on
that directory as a whole.
"""

import hashlib
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from dvc.repo import Repo

from hinting.core.paths import OUTPUTS_DIRECTORY, ExperimentPaths
from hinting.hints.config import HINT_VARIANTS
from hinting.pipeline.lock_file import read_lock_file, write_lock_file
from hinting.pipeline.schema import PipelineConfig

_EXPERIMENT_STAGES = (
    "splits",
    "augment",
    "queries",
    "preflight",
    "baselines",
    "evaluate",
    "control",
)
_RUN_PATTERN = rf"({'|'.join(HINT_VARIANTS)})-\d+"
_RUN_OUTPUT_PATTERN = re.compile(
    rf"outputs/(curves/\w+-{_RUN_PATTERN}\.csv|predictions/\w+/{_RUN_PATTERN}\.parquet"
    r"|systems/\w+/\w+\.parquet)"
)
_PRUNED_PREFIXES = ("outputs/", "metrics/lengths/", "data/datasets/", "data/augmented/")


def prune_stale_runs(config: PipelineConfig) -> None:
    """Remove the lock entries and cached outputs of grid stages that `config` does not define."""
    lock = read_lock_file()
    stages = lock.get("stages", {})
    run_names = {run.name for run in config.runs}
    current_keys: dict[str, Collection[str]] = {
        "fetch": config.fetch,
        "prepare_dataset": config.datasets,
        "predict_system": config.systems,
        "export": config.export,
        **dict.fromkeys(
            ("encode_statements", "fit_verifier", "evaluate_verifier"), config.verifiers
        ),
        **dict.fromkeys(("train", "predict"), run_names),
        **dict.fromkeys(_EXPERIMENT_STAGES, config.experiments),
    }
    stale_stages = [
        f"{base_name}@{key}"
        for base_name, _, key in (name.partition("@") for name in stages)
        if key and key not in current_keys.get(base_name, [key])
    ]
    # The output of a system moves with its experiment.
    system_paths = {
        name: (ExperimentPaths(system.experiment).systems_directory / f"{name}.parquet").as_posix()
        for name, system in config.systems.items()
    }
    stale_stages += [
        stage
        for name, path in system_paths.items()
        if (stage := f"predict_system@{name}") in stages and _list_outputs(stages[stage]) != [path]
    ]
    paths = {path for name in stale_stages for path in _list_outputs(stages.pop(name))}
    # Checking out a different `dvc.lock` leaves outputs that have no lock entry.
    paths |= set(
        filter(_RUN_OUTPUT_PATTERN.fullmatch, map(Path.as_posix, OUTPUTS_DIRECTORY.rglob("*")))
    )
    paths -= {path for entry in stages.values() for path in _list_outputs(entry)}
    paths -= {
        path.as_posix()
        for run in config.runs
        for path in (run.loss_curve_path, run.predictions_path)
    }
    paths -= set(system_paths.values())
    _remove_cached_files([Path(path) for path in paths if path.startswith(_PRUNED_PREFIXES)])
    if stale_stages:
        write_lock_file(lock)


def _list_outputs(lock_entry: Any) -> list[str]:
    return [output["path"] for output in lock_entry.get("outs", ())]


def _remove_cached_files(paths: list[Path]) -> None:
    """Delete the files at or in `paths` that are in DVC's cache. Others are user edits."""
    paths = paths + [file for path in paths for file in path.glob("*")]
    if files := list(filter(Path.is_file, paths)):
        with Repo(".") as repo:
            for file in files:
                md5 = hashlib.md5(file.read_bytes(), usedforsecurity=False).hexdigest()
                if repo.cache.local.exists(md5):
                    file.unlink()

"""Removal of the outputs and lock entries of runs that are no longer in the experiment grid.

DVC never removes them. Downstream stages depend on whole directories, so a stale file would put a
hash into `dvc.lock` that no other clone can reproduce. Removed files remain in DVC's cache, and the
run cache restores them if the run is added again. `models/` is not pruned, as no stage depends on
that directory as a whole.
"""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hinting.core.paths import OUTPUTS_DIRECTORY
from hinting.project.declarations import SCRIPT_COMMAND, StageDeclaration
from hinting.project.lock_file import read_lock_file, write_lock_file

_RUN_OUTPUT_PATTERN = re.compile(
    r"outputs/(curves/\w+-\w+-\d+\.csv|predictions/\w+/\w+-\d+\.parquet|systems/\w+/\w+\.parquet)"
)
_PRUNED_PREFIXES = ("outputs/", "metrics/lengths/", "data/datasets/", "data/augmented/")


def prune_stale_runs(stages: Mapping[str, StageDeclaration], cache: Any) -> None:
    """Remove the lock entries and the outputs in DVC's `cache` that `stages` no longer declare."""
    lock = read_lock_file()
    entries = lock.get("stages", {})
    script_entries = {
        name: entry for name, entry in entries.items() if SCRIPT_COMMAND.match(str(entry["cmd"]))
    }
    paths = {
        output["path"] for entry in script_entries.values() for output in entry.get("outs", ())
    }
    # Checking out a different `dvc.lock` leaves outputs that have no lock entry.
    paths |= set(
        filter(_RUN_OUTPUT_PATTERN.fullmatch, map(Path.as_posix, OUTPUTS_DIRECTORY.rglob("*")))
    )
    paths |= set(map(Path.as_posix, Path("data/augmented").glob("*/*")))
    declared = {path for stage in stages.values() for path in stage.outputs}
    stale_paths = {Path(path) for path in paths if path.startswith(_PRUNED_PREFIXES)} - declared
    files = {file for path in stale_paths for file in (path, *path.glob("*"))} - declared
    for file in filter(Path.is_file, files):
        # A file that is not in the cache is a user's edit.
        if cache.exists(hashlib.md5(file.read_bytes(), usedforsecurity=False).hexdigest()):
            file.unlink()
    if stale_names := script_entries.keys() - stages.keys():
        lock["stages"] = {name: entries[name] for name in entries if name not in stale_names}
        write_lock_file(lock)

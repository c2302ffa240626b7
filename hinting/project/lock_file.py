"""Reading, writing and repairing `dvc.lock`."""

import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dvc.schema import COMPILED_LOCKFILE_SCHEMA
from dvc.stage.serialize import to_lockfile
from dvc.utils.serialize import ParseError, dumps_yaml, load_yaml
from voluptuous import Invalid

from hinting.core.errors import HintingError
from hinting.core.fileio import write_text
from hinting.project.subprocess_utils import run_git

logger = logging.getLogger(__name__)

LOCK_FILE = Path("dvc.lock")
_PATH_LOCKS_FILE = Path(".dvc/tmp/rwlock")


def read_lock_file(path: Path = LOCK_FILE) -> Any:
    """Parse a lock file. It has no comments, so DVC's slower round-trip parser is not needed."""
    return load_yaml(path) if path.exists() else {}


def write_lock_file(contents: Any, path: Path = LOCK_FILE) -> None:
    """Write `contents` atomically, in DVC's formatting."""
    write_text(path, dumps_yaml(contents))


def write_lock_entries(stages: Sequence[Any]) -> list[str]:
    """Write the entries of DVC's `stages` into their lock files, and return those paths."""
    entries: dict[Path, dict[str, Any]] = defaultdict(dict)
    for stage in sorted(stages, key=lambda stage: stage.name):
        entries[Path(stage.relpath).with_suffix(".lock")] |= to_lockfile(stage)
    for path, new_entries in entries.items():
        contents = {"schema": "2.0", "stages": {}} | read_lock_file(path)
        contents["stages"] |= new_entries
        write_lock_file(contents, path)
    return list(map(str, entries))


def repair_path_locks() -> None:
    """Remove DVC's record of locked paths if a kill truncated it, which would stop every command.

    The caller must hold DVC's repository lock.
    """
    with suppress(FileNotFoundError):
        try:
            json.loads(_PATH_LOCKS_FILE.read_bytes())
        except ValueError:
            _PATH_LOCKS_FILE.unlink()


def repair_lock_file() -> None:
    """Replace an invalid `dvc.lock` with the committed version, or remove it if there is none.

    An interrupted write can leave the file invalid. DVC's run cache then restores every completed
    stage. The caller must hold DVC's repository lock.
    """
    if not LOCK_FILE.exists():
        return
    try:
        COMPILED_LOCKFILE_SCHEMA(load_yaml(LOCK_FILE))
    except (ParseError, Invalid):
        logger.warning("%s is invalid; rebuilding it from DVC's run cache", LOCK_FILE)
        try:
            committed_text = run_git(Path(), "show", f"HEAD:./{LOCK_FILE}")
        except HintingError:
            committed_text = ""
        LOCK_FILE.replace(".dvc/tmp/invalid.lock")
        if committed_text:
            write_text(LOCK_FILE, f"{committed_text}\n")

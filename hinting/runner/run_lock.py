"""The lock that allows one `hinting run` at a time in a project."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from hinting.core.errors import HintingError
from hinting.core.fileio import write_text

_LOCK_PATH = Path(".dvc/tmp/hinting-run.lock")
_OWNER_PATH = _LOCK_PATH.with_suffix(".owner")


@contextmanager
def hold_run_lock() -> Iterator[None]:
    """Hold the lock in the block. If another process has it, raise `HintingError` at once."""
    try:
        lock = FileLock(_LOCK_PATH).acquire(blocking=False)
    except Timeout as error:
        owner = _OWNER_PATH.read_text(encoding="utf-8") if _OWNER_PATH.exists() else "hinting run"
        raise HintingError(f"the pipeline is already running in this project: {owner}") from error
    with lock:
        write_text(_OWNER_PATH, f"{' '.join(sys.argv)} (PID {os.getpid()})")
        yield

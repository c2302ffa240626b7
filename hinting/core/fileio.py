"""Atomic file writes: an interrupted process never leaves a partially written output."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parents[1]


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` when the block exits without an exception.

    The caller creates a file or a directory there. On an exception it is deleted and `path` is
    unchanged.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # .dvcignore matches this name, in case a killed process leaves the file behind.
    temporary_path = path.with_name(f".{path.name}.partial")
    remove_path(temporary_path)
    try:
        yield temporary_path
        if temporary_path.is_dir():
            remove_path(path)
        temporary_path.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # ENOSPC errors have no filename.
        raise
    finally:
        remove_path(temporary_path)


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8 without newline translation."""
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(text.encode())


def write_json(path: Path, value: object) -> None:
    """Write `value` to `path` atomically as indented JSON. NaN and infinity raise ValueError."""
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def remove_path(path: Path) -> None:
    """Delete the file or directory tree at `path`, if it exists."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)

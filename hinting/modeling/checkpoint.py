"""Checkpoints of a long job. They are not DVC outputs, which DVC deletes before a stage reruns."""

import hashlib
import logging
import os
import pickle
import shutil
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import gettempdir
from time import monotonic
from typing import Any

import torch
import transformers
from filelock import FileLock

from hinting.core.datatypes import compute_stable_hash
from hinting.core.errors import HintingError
from hinting.core.fileio import PACKAGE_DIRECTORY, atomic_write
from hinting.core.import_graph import find_dependencies
from hinting.core.preemption import PreemptionHandler

logger = logging.getLogger(__name__)
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    pickle.UnpicklingError,
    RuntimeError,
    ValueError,
    EOFError,
)


def list_source_files(module: str) -> list[Path]:
    """Return the files that can affect the results of `module`, for a checkpoint's `inputs`."""
    return [PACKAGE_DIRECTORY.parent / path for path in find_dependencies([module]).files]


class CheckpointManager:
    """Saves and restores one job's state. Only a job with the same fingerprint resumes from it.

    Args:
        name: Identifies the job among the other checkpoints.
        config: Any value whose `repr` covers the job's parameters.
        inputs: The data and source files, or directories of them, whose contents are hashed.
    """

    def __init__(self, name: str, config: object, inputs: Iterable[Path]) -> None:
        root = Path(os.environ.get("HINTING_CHECKPOINTS") or ".checkpoints")
        self.directory = root / f"{name}.{_compute_fingerprint(config, inputs)}"
        self._state_path = self.directory / "state.pt"
        self._interval_seconds = _read_interval_seconds()
        self._last_save_time = monotonic()
        self._preemption = PreemptionHandler()
        for other in sorted(set(root.glob(f"{name}.*")) - {self.directory}):
            logger.warning("ignoring %s, which is from other params, data or code", other)

    def get_lock(self) -> FileLock:
        """Return the lock that the one writer holds, for workspaces that share the directory."""
        name = f"hinting-{compute_stable_hash(ascii(self.directory.resolve()))}.lock"
        return FileLock(Path(gettempdir(), name))

    def load(self) -> Any:
        """Return the last saved state, or None. A corrupt file is renamed and counts as none."""
        if not self._state_path.exists():
            return None
        try:
            with zipfile.ZipFile(self._state_path) as archive:
                if archive.testzip():  # torch writes checksums, but does not verify them.
                    raise ValueError("checksum mismatch")
            state = torch.load(self._state_path, map_location="cpu", weights_only=True)
        except _CORRUPTION_ERRORS as error:
            backup_path = self.directory.with_name(f"damaged-{self.directory.name}.pt")
            self._state_path.replace(backup_path)
            logger.warning("the checkpoint is corrupt (%s); moved it to %s", error, backup_path)
            return None
        logger.info("resuming from %s", self._state_path)
        return state

    def save_if_due(self, get_state: Callable[[], object]) -> None:
        """Save `get_state()` if `HINTING_CHECKPOINT_SECONDS` have passed since the last save.

        In a Slurm job that has received SIGTERM, save at once and exit.
        """
        is_due = monotonic() - self._last_save_time >= self._interval_seconds
        if not (is_due or self._preemption.is_signaled):
            return
        with atomic_write(self._state_path) as temporary_path, temporary_path.open("wb") as file:
            try:
                torch.save(get_state(), file)
            except RuntimeError as error:  # torch wraps OSError and KeyboardInterrupt in it.
                raise error.__context__ or error from None
            file.flush()
            os.fsync(file.fileno())
        self._last_save_time = monotonic()
        self._preemption.report_checkpoint(self._state_path)

    def remove(self) -> None:
        # The state goes first, because it refers to the saved epochs beside it.
        self._state_path.unlink(missing_ok=True)
        shutil.rmtree(self.directory, ignore_errors=True)


def _compute_fingerprint(config: object, inputs: Iterable[Path]) -> str:
    digest = hashlib.sha256(repr((config, torch.__version__, transformers.__version__)).encode())
    for path in inputs:
        for file in filter(Path.is_file, sorted(path.rglob("*")) if path.is_dir() else [path]):
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()[:16]


def _read_interval_seconds() -> int:
    seconds = os.environ.get("HINTING_CHECKPOINT_SECONDS") or "300"
    if not seconds.isdecimal():
        raise HintingError(f"HINTING_CHECKPOINT_SECONDS must be an integer, got {seconds!r}")
    return int(seconds)

"""What `dvc repro` does before and after a stage's command, without reloading DVC's index.

These are the steps of `dvc.stage.Stage.run`. A finished stage goes into DVC's cache and run cache
at once. Its `dvc.lock` entry is written later with others, as a write costs time proportional to
the whole file, and the run cache restores the stage if this process is killed before that.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import Any

from dvc.rwlock import rwlock
from dvc.stage.cache import RunCacheNotFoundError

from hinting.core.errors import HintingError
from hinting.core.stage_inputs import CHECK_STAGE, describe_changed_inputs
from hinting.project.lock_file import write_lock_entries

_MIN_WRITE_INTERVAL_SECONDS = 60
_MAX_WRITE_TIME_FRACTION = 0.01


class StageRecorder:
    """Prepares and records the DVC `Stage` objects of `repo`. Call `close` at the end."""

    def __init__(self, repo: Any) -> None:
        self._repo = repo
        self._path_locks: dict[Any, ExitStack] = {}
        self._input_hashes: dict[Any, list[Any]] = {}
        self._unwritten_stages: list[Any] = []
        self._next_write_time = monotonic() + _MIN_WRITE_INTERVAL_SECONDS

    def prepare_stage(self, stage: Any) -> bool:
        """Remove the outputs of an outdated `stage`, and return whether its command must run.

        If not, the stage is frozen, has no command or is in the run cache, and is now recorded.
        """
        with self._lock_repo():
            if stage.frozen or not stage.cmd:
                stage.run()
                stage.dump(update_pipeline=False)
                return False
            self._lock_paths(stage)
            stage.remove_outs()
            try:
                self._repo.stage_cache.restore(stage)
                needs_run = False
            except RunCacheNotFoundError:
                stage.save_deps()  # Raises if a dependency is missing.
                needs_run = True
            self._input_hashes[stage] = [dependency.hash_info for dependency in stage.deps]
        if not needs_run:
            self.record_stage(stage)
        return needs_run

    def record_stage(self, stage: Any) -> None:
        """Put the outputs of a successful `stage` into the cache and the run cache.

        Raises:
            HintingError: If a dependency has changed since `prepare_stage`.
        """
        with self._lock_repo():
            stage.save(run_cache=False)
            hashes = zip(stage.deps, self._input_hashes.pop(stage), strict=True)
            changed = [str(entry) for entry, expected in hashes if entry.hash_info != expected]
            if changed and stage.addressing != CHECK_STAGE:  # It writes one of its dependencies.
                raise HintingError(describe_changed_inputs(changed))
            if all(out.use_cache or out.is_metric or out.is_plot for out in stage.outs):
                self._repo.stage_cache.save(stage)
            stage.commit()
            self._path_locks.pop(stage).close()
        self._unwritten_stages.append(stage)

    def write_lock_if_due(self) -> None:
        """Write the new `dvc.lock` entries, in at most `_MAX_WRITE_TIME_FRACTION` of the time."""
        if (start := monotonic()) >= self._next_write_time:
            self._write_lock()
            interval = (monotonic() - start) / _MAX_WRITE_TIME_FRACTION
            self._next_write_time = start + max(interval, _MIN_WRITE_INTERVAL_SECONDS)

    def close(self) -> None:
        """Write the remaining `dvc.lock` entries, and unlock the paths of unrecorded stages."""
        self._write_lock()
        while self._path_locks:
            self._path_locks.popitem()[1].close()

    def _write_lock(self) -> None:
        if self._unwritten_stages:
            with self._lock_repo():
                self._repo.scm_context.track_file(write_lock_entries(self._unwritten_stages))
            self._unwritten_stages.clear()

    def _lock_paths(self, stage: Any) -> None:
        """Keep other DVC commands from writing the inputs or using the outputs of `stage`."""
        repo, command = self._repo, " ".join(sys.argv)
        inputs, outputs = ([entry.fs_path for entry in side] for side in (stage.deps, stage.outs))
        use_hardlink = repo.config["core"].get("hardlink_lock", False)
        locks = self._path_locks.setdefault(stage, ExitStack())
        # DVC keeps one lock per path and command, so stages that share an input need own names.
        reader = f"{command} ({stage.addressing})"
        locks.enter_context(rwlock(repo.tmp_dir, repo.fs, reader, inputs, [], use_hardlink))
        locks.enter_context(rwlock(repo.tmp_dir, repo.fs, command, [], outputs, use_hardlink))

    @contextmanager
    def _lock_repo(self) -> Iterator[None]:
        with self._repo.lock, self._repo.scm_context(quiet=True):
            yield

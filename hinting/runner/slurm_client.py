"""Slurm's commands, for the jobs of one project. None of them needs accounting (`sacct`)."""

import logging
import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic, sleep
from typing import NamedTuple

from hinting.core.datatypes import compute_stable_hash
from hinting.core.errors import HintingError, add_error_context

logger = logging.getLogger(__name__)
_FINAL_STATES = (
    *("COMPLETED", "FAILED", "CANCELLED", "OUT_OF_MEMORY", "DEADLINE"),
    *("TIMEOUT", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL"),
)
_UNSUPPORTED_OPTION = re.compile("-[aMW]|--(array|clusters?|signal|wait|wrap)(=|$)")
_LIMIT_REASON = re.compile("PartitionTimeLimit|PerJob|QOSMin")
_CANCEL_TIMEOUT_SECONDS = 300


class JobStatus(NamedTuple):
    state: str
    """A job stays `COMPLETING` until all of its processes have exited."""
    reason: str

    @property
    def is_final(self) -> bool:
        return self.state in _FINAL_STATES

    @property
    def exceeds_limit(self) -> bool:
        """Whether Slurm has accepted the job, but will never start it."""
        return self.state == "PENDING" and bool(_LIMIT_REASON.search(self.reason))

    def __str__(self) -> str:
        return self.state if self.reason == "None" else f"{self.state} ({self.reason})"


class SlurmClient:
    """Submits, lists and cancels the jobs of the project in the working directory.

    They share one name, which also finds a job whose ID was lost to an interrupt.

    Args:
        options: The user's options for `sbatch`, with a shell's quoting.
    """

    def __init__(self, options: str = "") -> None:
        try:
            self._options = shlex.split(options)
        except ValueError as error:
            raise HintingError(f"cannot parse --sbatch={options!r}: {error}") from error
        if option := next(filter(_UNSUPPORTED_OPTION.match, self._options), None):
            raise HintingError(
                f"--sbatch cannot contain {option}, as `hinting run` manages the jobs"
            )
        self._job_name = f"hinting-{compute_stable_hash(ascii(Path.cwd()))[:8]}"
        self._filters = [f"--name={self._job_name}", f"--user={os.getuid()}"]
        self._marker_path = Path(".dvc/tmp", f"slurm-{self._job_name}")

    def check_options(self) -> None:
        """Raise `HintingError` if Slurm would reject a job."""
        self._run_sbatch("#!/bin/sh\n", "--test-only")

    def submit_job(self, script: str, comment: str, log_path: Path) -> str:
        """Submit a job that appends its output to `log_path`, and return its ID."""
        log_pattern = str(log_path).replace("%", "%%")
        options = [f"--output={log_pattern}", f"--error={log_pattern}", "--open-mode=append"]
        output = self._run_sbatch(script, "--parsable", f"--comment={comment}", *options)
        if not (match := re.search(r"^(\d+)(;.*)?$", output, re.MULTILINE)):
            raise HintingError(f"sbatch printed no job ID: {output!r}")
        return match[1]

    def list_jobs(self) -> dict[str, JobStatus]:
        """Return the jobs by ID. Slurm lists a finished one for `MinJobAge` seconds."""
        options = "--all", "--states=all", "--noheader", "--format=%i|%T|%r"
        rows = re.findall(
            r"^(\d+)\|(\w+)\|(.*)", _run_command("squeue", *self._filters, *options), re.MULTILINE
        )
        return {job_id: JobStatus(state, reason) for job_id, state, reason in rows}

    @contextmanager
    def guard_jobs(self) -> Iterator[None]:
        """Cancel the jobs that are submitted in the block, however this process leaves it.

        After SIGKILL, a watchdog process cancels them when its stdin closes. If that is killed
        too, a marker file makes the next `cancel_jobs` do so.
        """
        self._marker_path.touch()
        command = ["sh", "-c", 'read line; exec "$@"', "sh", "scancel", *self._filters]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, env=_get_environment(), start_new_session=True
        ) as watchdog:
            try:
                yield
            finally:
                self.cancel_jobs()
                watchdog.kill()

    def cancel_job(self, job_id: str) -> None:
        _run_command("scancel", job_id)

    def cancel_jobs(self) -> None:
        """Cancel the jobs, also those of a killed run, and wait until their processes have exited.

        It runs no command unless `guard_jobs` has left its marker file.
        """
        if not self._marker_path.exists():
            return
        start_time = monotonic()
        with add_error_context(
            f"cannot cancel the Slurm jobs named {self._job_name} "
            f"(if none is running, delete {self._marker_path})"
        ):
            _run_command("scancel", *self._filters)
            if job_ids := self._list_active_jobs():
                logger.info("waiting for the cancelled Slurm job(s) %s to exit", job_ids)
            while job_ids:
                if (elapsed_seconds := monotonic() - start_time) > _CANCEL_TIMEOUT_SECONDS:
                    raise HintingError(f"{job_ids} did not exit in {_CANCEL_TIMEOUT_SECONDS} s")
                sleep(1 + elapsed_seconds / 4)
                job_ids = self._list_active_jobs()
        self._marker_path.unlink()

    def _list_active_jobs(self) -> str:
        jobs = self.list_jobs()
        return ", ".join(job_id for job_id in jobs if not jobs[job_id].is_final)

    def _run_sbatch(self, script: str, *options: str) -> str:
        # The last option wins. A job that Slurm requeued would run beside its resubmission.
        fixed_options = f"--job-name={self._job_name}", "--no-requeue", *options
        return _run_command("sbatch", "--export=ALL", *self._options, *fixed_options, stdin=script)


def _run_command(*command: str, stdin: str = "") -> str:
    """Return the stdout of `command`, or raise `HintingError` with its stderr on one line."""
    try:
        result = subprocess.run(
            command, input=os.fsencode(stdin), env=_get_environment(), capture_output=True
        )
    except FileNotFoundError as error:
        raise HintingError(f"Slurm's command {command[0]} is not on the PATH") from error
    if result.returncode:
        lines = os.fsdecode(result.stderr).replace(f"{command[0]}: error: ", "").splitlines()
        raise HintingError(f"{command[0]} failed: {'; '.join(filter(str.strip, lines))}")
    return os.fsdecode(result.stdout)


def _get_environment() -> dict[str, str]:
    """Return the environment without the user's default filters, which would hide jobs."""
    prefixes = "SQUEUE_", "SCANCEL_"
    return {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}

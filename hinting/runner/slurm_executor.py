"""Running stages as Slurm jobs on a shared file system, and resubmitting interrupted ones."""

import os
import shlex
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic, sleep

from hinting.core.errors import HintingError
from hinting.core.fileio import remove_path
from hinting.core.preemption import CHECKPOINT_REPORT_VARIABLE
from hinting.core.process import SUPERVISOR_VARIABLE
from hinting.project.subprocess_utils import get_stage_environment
from hinting.runner.executors import Executor, StageErrors
from hinting.runner.fork_server import StageCommand, get_command_arguments
from hinting.runner.model_download import download_models
from hinting.runner.slurm_client import JobStatus, SlurmClient

_UNLISTED = JobStatus("UNLISTED", "None")
"""The status of a job that ended more than `MinJobAge` seconds before a poll."""
_MAX_INTERRUPTIONS = {"TIMEOUT": 2, "PREEMPTED": 10, "NODE_FAIL": 3, "BOOT_FAIL": 3, "UNLISTED": 2}
"""The states that lead to a resubmission, and the count since a checkpoint that fails the stage."""
_ADVICE = {
    "TIMEOUT": "raise --time in --sbatch",
    "OUT_OF_MEMORY": "raise --mem in --sbatch",
}
_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 2, 30
_FILE_TIMEOUT_SECONDS = 90
"""How long to wait for a completed job's files. NFS caches a failed lookup for up to 60 s."""
# The trap keeps the shell, and thus the job, alive while the stage saves a checkpoint. After
# SIGTERM, exit status 0 means success only with `PreemptionHandler`: other programs may stop early.
_SCRIPT_TEMPLATE = """#!/bin/sh
trap 'is_signaled=1' TERM
export OMP_NUM_THREADS="${{SLURM_CPUS_PER_TASK:-1}}"
export {variables}
{commands} || exit
[ -z "$is_signaled" ] || [ -e "${report_variable}" ] || exit 143
: > {success_path}
"""


@dataclass
class _SlurmStage:
    command: StageCommand
    job_id: str = ""
    interruption_counts: Counter[str] = field(default_factory=Counter)
    completion_time: float | None = None

    @property
    def success_path(self) -> Path:
        return self.command.log_path.with_suffix(".success")

    @property
    def report_path(self) -> Path:
        return self.command.log_path.with_suffix(".checkpoint")

    def has_new_checkpoint(self) -> bool:
        """A checkpoint on a node's own disk does not count, as the next job may not find it."""
        report = self.report_path.read_bytes() if self.report_path.exists() else b""
        return Path(os.fsdecode(report)).is_file()

    def remove_job_files(self) -> None:
        self.success_path.unlink(missing_ok=True)
        self.report_path.unlink(missing_ok=True)


class SlurmExecutor(Executor):
    """Keeps up to `jobs` stages in Slurm's queue, and polls all of them with one command.

    Args:
        client: Submits the jobs, with the user's options.
        jobs: The maximum number of queued and running jobs.
        user_environment: The variables that `hinting run` was started with.
    """

    def __init__(self, client: SlurmClient, jobs: int, user_environment: Mapping[str, str]) -> None:
        self._client = client
        self._jobs = jobs
        # The supervisor's PID means nothing on another host.
        self._environment = get_stage_environment() | {SUPERVISOR_VARIABLE: ""}
        self._environment["HF_HUB_OFFLINE"] = user_environment.get("HF_HUB_OFFLINE") or "1"
        if thread_count := user_environment.get("OMP_NUM_THREADS"):
            self._environment["OMP_NUM_THREADS"] = thread_count
        self._stages: dict[str, _SlurmStage] = {}
        self._statuses: dict[str, str] = {}
        self._job_guard: ExitStack | None = None
        self._last_submit_time = self._last_poll_time = monotonic()

    def has_capacity(self) -> bool:
        return len(self._stages) < self._jobs

    def start_stage(self, name: str, command: StageCommand) -> None:
        download_models(command.dependencies)
        if not self._job_guard:
            self._job_guard = ExitStack()
            self._job_guard.enter_context(self._client.guard_jobs())
        stage = _SlurmStage(command)
        self._submit_stage(name, stage)
        self._stages[name] = stage

    def collect_stages(self, timeout: float) -> StageErrors:
        sleep(timeout)
        interval = (monotonic() - self._last_submit_time) / 10
        interval = min(max(interval, _MIN_POLL_SECONDS), _MAX_POLL_SECONDS)
        if not self._stages or monotonic() - self._last_poll_time < interval:
            return {}
        self._last_poll_time = monotonic()
        try:
            statuses = self._client.list_jobs()
        except HintingError as error:  # Jobs keep running while the controller restarts.
            self._statuses = dict.fromkeys(self._stages, str(error))
            return {}
        self._statuses, errors = {}, StageErrors()
        for name, stage in list(self._stages.items()):
            try:
                if self._update_stage(name, stage, statuses.get(stage.job_id, _UNLISTED)):
                    errors[name] = None
            except (HintingError, OSError) as error:
                errors[name] = str(error)
        for name in errors:
            self._stages.pop(name).remove_job_files()
        return errors

    def get_statuses(self) -> Mapping[str, str]:
        return self._statuses

    def stop_stages(self) -> StageErrors:
        if self._job_guard:
            self._job_guard.close()
        errors = StageErrors()
        while self._stages:
            name, stage = self._stages.popitem()
            if stage.success_path.exists():
                errors[name] = None
            stage.remove_job_files()
        return errors

    def _update_stage(self, name: str, stage: _SlurmStage, status: JobStatus) -> bool:
        """Return whether `stage` has succeeded. Resubmit it if its job was interrupted.

        Raises:
            HintingError: If it has failed.
        """
        description = f"Slurm job {stage.job_id}: {status}"
        if status.exceeds_limit:
            self._client.cancel_job(stage.job_id)
            raise HintingError(f"{description}; --sbatch violates that limit, so it cannot start")
        if not status.is_final and status != _UNLISTED:
            if status.state != "RUNNING":
                self._statuses[name] = description
            return False
        if status.state == "COMPLETED" or stage.success_path.exists():
            stage.completion_time = stage.completion_time or monotonic()
            is_overdue = monotonic() - stage.completion_time > _FILE_TIMEOUT_SECONDS
            if not is_overdue or stage.success_path.exists():
                return is_overdue or all(map(Path.exists, stage.command.outputs))
        if stage.has_new_checkpoint():
            stage.interruption_counts.clear()
        else:
            stage.interruption_counts[status.state] += 1
        count = stage.interruption_counts[status.state]
        if count >= _MAX_INTERRUPTIONS.get(status.state, 0):
            if status.state in _MAX_INTERRUPTIONS:
                description += f", {count} times without a new checkpoint"
            if status.state == "FAILED" and not stage.command.log_path.read_bytes():
                description += "; it wrote no log, so check that the node mounts this project"
            raise HintingError("; ".join(filter(None, [description, _ADVICE.get(status.state)])))
        with stage.command.log_path.open("a", encoding="utf-8") as log_file:
            print(f"\n{description}; resubmitting", file=log_file)
        for path in stage.command.outputs:
            remove_path(path)
        self._submit_stage(name, stage)
        return False

    def _submit_stage(self, name: str, stage: _SlurmStage) -> None:
        command = stage.command
        variables = {**command.environment, **self._environment}
        variables[CHECKPOINT_REPORT_VARIABLE] = str(stage.report_path)
        commands = [["cd", command.working_directory], *map(get_command_arguments, command.lines)]
        script = _SCRIPT_TEMPLATE.format(
            variables=shlex.join(f"{key}={value}" for key, value in variables.items()),
            commands=" && ".join(map(shlex.join, commands)),
            report_variable=CHECKPOINT_REPORT_VARIABLE,
            success_path=shlex.quote(str(stage.success_path)),
        )
        stage.remove_job_files()
        stage.job_id = self._client.submit_job(script, name, command.log_path)
        self._last_submit_time = monotonic()

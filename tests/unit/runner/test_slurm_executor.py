"""`SlurmExecutor` with a mock client. The job scripts run in a real shell."""

import os
import signal
import subprocess
import sys
from contextlib import nullcontext
from unittest.mock import create_autospec

import pytest

from hinting.core.errors import HintingError
from hinting.runner import slurm_executor
from hinting.runner.fork_server import StageCommand
from hinting.runner.slurm_client import JobStatus, SlurmClient
from tests.utils.tiny_models import ROOT

SAVE_CHECKPOINT = 'touch state.pt; printf %s "$PWD/state.pt" > "$HINTING_CHECKPOINT_REPORT"'


class MockCluster:
    def __init__(self, directory, lines, user_environment):
        self.client = create_autospec(SlurmClient, instance=True)
        self.client.guard_jobs.return_value = nullcontext()
        self.client.submit_job.return_value = "7"
        self.log_path, self.output_path = directory / "stage.log", directory / "output"
        self.log_path.touch()
        self.executor = slurm_executor.SlurmExecutor(self.client, 1, user_environment)
        command = StageCommand(lines, str(directory), {}, self.log_path, [], [self.output_path])
        self.executor.start_stage("stage", command)

    @property
    def job_count(self):
        return self.client.submit_job.call_count

    def run_job(self, **variables):
        with self.log_path.open("a") as log_file:
            return subprocess.run(
                ["sh", "-c", self.client.submit_job.call_args.args[0]],
                env=os.environ | variables,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
            ).returncode

    def poll_state(self, state, reason="None"):
        self.client.list_jobs.return_value = {"7": JobStatus(state, reason)} if state else {}
        return self.executor.collect_stages(0)


@pytest.fixture
def start_stage(tmp_path, monkeypatch):
    monkeypatch.setattr(slurm_executor, "_MAX_POLL_SECONDS", 0)
    (directory := tmp_path / "it's a {project}").mkdir()
    return lambda *lines, **variables: MockCluster(directory, lines, variables)


@pytest.mark.parametrize(
    ("user_environment", "expected"),
    [({}, "3 1\n"), ({"OMP_NUM_THREADS": "2", "HF_HUB_OFFLINE": "0"}, "2 0\n")],
)
def test_job_uses_its_cpus_and_no_network_by_default(start_stage, user_environment, expected):
    cluster = start_stage("echo $OMP_NUM_THREADS $HF_HUB_OFFLINE > output", **user_environment)
    cluster.run_job(SLURM_CPUS_PER_TASK="3")
    assert cluster.poll_state("COMPLETED") == {"stage": None}
    assert cluster.output_path.read_text() == expected


def test_executor_waits_for_a_queued_job_and_an_unreachable_controller(start_stage):
    cluster = start_stage("true")
    for state in ("PENDING", "COMPLETING", "SUSPENDED", "REQUEUED"):
        assert cluster.poll_state(state, "Priority") == {}
        assert cluster.executor.get_statuses() == {"stage": f"Slurm job 7: {state} (Priority)"}
    cluster.client.list_jobs.side_effect = HintingError("squeue failed")
    assert cluster.executor.collect_stages(0) == {}
    assert cluster.executor.get_statuses() == {"stage": "squeue failed"}
    assert (cluster.job_count, cluster.executor.has_capacity()) == (1, False)


def test_executor_polls_less_often_as_the_jobs_age(start_stage, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(slurm_executor, "monotonic", lambda: 0)
    cluster = start_stage("true")
    for seconds in range(3600):
        monkeypatch.setattr(slurm_executor, "monotonic", lambda seconds=seconds: seconds)
        cluster.poll_state("RUNNING")
    assert 3600 / 30 <= cluster.client.list_jobs.call_count <= 3600 / 30 + 40


@pytest.mark.parametrize(
    ("state", "job_count", "expected"),
    [
        ("FAILED", 1, "FAILED; it wrote no log, so check that the node mounts this project"),
        ("CANCELLED", 1, "CANCELLED"),
        ("OUT_OF_MEMORY", 1, "OUT_OF_MEMORY; raise --mem in --sbatch"),
        ("TIMEOUT", 2, "TIMEOUT, 2 times without a new checkpoint; raise --time in --sbatch"),
        ("NODE_FAIL", 3, "NODE_FAIL, 3 times without a new checkpoint"),
        ("PREEMPTED", 10, "PREEMPTED, 10 times without a new checkpoint"),
        (None, 2, "UNLISTED, 2 times without a new checkpoint"),
    ],
)
def test_executor_limits_the_jobs_without_progress(start_stage, state, job_count, expected):
    cluster = start_stage("true")
    results = [cluster.poll_state(state) for _ in range(job_count)]
    assert results == [{}] * (job_count - 1) + [{"stage": f"Slurm job 7: {expected}"}]
    assert cluster.job_count == job_count


def test_executor_resubmits_while_checkpoints_are_saved_and_visible(start_stage):
    cluster = start_stage("touch output", SAVE_CHECKPOINT, "false")
    for _ in range(5):
        cluster.run_job()
        assert cluster.poll_state("TIMEOUT") == {}
        assert not cluster.output_path.exists()
    for _ in range(2):
        cluster.run_job()
        cluster.output_path.with_name("state.pt").unlink()  # As on a node's own disk.
        errors = cluster.poll_state("TIMEOUT")
    assert "without a new checkpoint" in errors["stage"]


def test_executor_does_not_resubmit_a_failed_job_with_a_checkpoint(start_stage):
    cluster = start_stage(SAVE_CHECKPOINT, "echo cause; exit 3", "touch output")
    assert cluster.run_job() == 3
    assert cluster.poll_state("FAILED") == {"stage": "Slurm job 7: FAILED"}
    assert (cluster.log_path.read_text(), cluster.output_path.exists()) == ("cause\n", False)


@pytest.mark.parametrize(
    ("line", "state", "expected"),
    [
        ("true", None, {"stage": None}),
        ("trap '' TERM; kill 0", "PREEMPTED", {}),
        (f"{SAVE_CHECKPOINT}; trap '' TERM; kill 0", "PREEMPTED", {"stage": None}),
    ],
)
def test_executor_accepts_exit_status_0_unless_the_stage_may_be_partial(
    start_stage, line, state, expected
):
    cluster = start_stage("touch output", line)
    cluster.run_job()
    assert cluster.poll_state(state) == expected


def test_executor_waits_for_outputs_to_become_visible(start_stage, monkeypatch):
    cluster = start_stage("true")
    cluster.run_job()
    assert cluster.poll_state("COMPLETED") == {}
    monkeypatch.setattr(slurm_executor, "_FILE_TIMEOUT_SECONDS", 0)
    assert cluster.poll_state("COMPLETED") == {"stage": None}


def test_stop_stages_returns_a_stage_that_succeeded_since_the_last_poll(start_stage):
    assert start_stage("touch output").executor.stop_stages() == {}
    cluster = start_stage("touch output")
    cluster.run_job()
    assert cluster.executor.stop_stages() == {"stage": None}


def test_preemption_handler_defers_sigterm_only_in_a_job(start_stage):
    program = (
        "import os, pathlib; from hinting.core.preemption import PreemptionHandler; "
        "handler = PreemptionHandler(); os.killpg(0, 15); "
        'path = pathlib.Path("state.pt"); path.touch(); handler.report_checkpoint(path)'
    )
    cluster = start_stage(f"exec python -c '{program}'")
    assert cluster.run_job(PYTHONPATH=str(ROOT)) == 128 + signal.SIGTERM
    assert cluster.log_path.read_text() == "received SIGTERM, and saved state.pt\n"
    local = subprocess.run([sys.executable, "-c", program], cwd=ROOT, start_new_session=True)
    assert local.returncode == -signal.SIGTERM


@pytest.mark.parametrize("options", ["--array=0-3", "-M other", "--signal=B:USR1@60", "--time '1"])
def test_client_rejects_options_that_it_cannot_support(options):
    with pytest.raises(HintingError, match="--sbatch"):
        SlurmClient(options)


def test_client_names_a_missing_command(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(HintingError, match="sbatch is not on the PATH"):
        SlurmClient().check_options()

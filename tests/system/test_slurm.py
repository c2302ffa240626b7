"""`hinting run --slurm` on a real one-node cluster."""

import signal
from ipaddress import ip_address
from pathlib import Path

import psutil
import pytest
import yaml

from hinting.core.errors import HintingError
from hinting.runner.slurm_client import SlurmClient
from tests.utils.project import TemporaryProject, wait_until
from tests.utils.slurm_cluster import run_slurm_command, start_slurm_cluster

pytestmark = pytest.mark.system


@pytest.fixture(scope="module", autouse=True)
def daemons(tmp_path_factory):
    with start_slurm_cluster(tmp_path_factory.mktemp("slurm")) as daemons:
        yield daemons


@pytest.fixture(scope="module")
def prepared_project(tmp_path_factory, tiny_models):
    """A project of two runs, with the stages before `train` reproduced."""
    root, experiments = tmp_path_factory.mktemp("prepared"), {"glucose_t5": "t5"}
    project = TemporaryProject.create_tiny(root, tiny_models, experiments, ("none", "hint"))
    with project.edit_params() as params:
        params["experiments"]["glucose_t5"]["examples"]["max_train"] = 100
        params["experiments"]["glucose_t5"]["recipe"]["dropout"] = 0.1
    project.run("hinting", "run", "augment", "preflight")
    return project


def list_jobs(*options):
    """Return the ID and the state of each job, in the order of submission."""
    output = run_slurm_command("squeue", "--noheader", "--sort=i", "--format=%i %T", *options)
    return dict(map(str.split, output.splitlines()))


def read_results(project):
    paths = sorted(project.root.glob("models/*/model.safetensors"))
    assert len(paths) == 2
    return project.read_metric_files(), [path.read_bytes() for path in paths]


def test_slurm_cluster_listens_only_on_loopback(daemons):
    for daemon in daemons:
        connections = psutil.Process(daemon.pid).net_connections()
        assert {ip_address(c.laddr.ip).is_loopback for c in connections} == {True}


def test_slurm_run_matches_a_local_run_after_a_preemption(prepared_project, tmp_path):
    local_project = prepared_project.copy_to(tmp_path / "local")
    local_project.run("hinting", "run")
    project, earlier_jobs = (
        prepared_project.copy_to(tmp_path / "it's 100%j"),
        list_jobs("-t", "all"),
    )
    command = "hinting", "run", "--slurm", "--sbatch=--partition=low --time=20"
    with project.start_process(*command) as process:
        [report_path] = wait_until(lambda: list(project.root.glob(".logs/train*.checkpoint")), 300)
        # Or the tiny model finishes first. Slurm sends SIGCONT along with SIGTERM.
        [stage] = (
            candidate
            for candidate in psutil.process_iter(["cmdline", "cwd"])
            if candidate.info["cwd"] == str(project.root)
            and "stages.train" in candidate.info["cmdline"]
        )
        stage.suspend()
        run_slurm_command("sbatch", "--partition=high", "--output=/dev/null", "--wrap=true")
        assert process.wait() == 0

    states = [state for job, state in list_jobs("-t", "all").items() if job not in earlier_jobs]
    assert states == ["PREEMPTED"] + ["COMPLETED"] * 5
    log = report_path.with_suffix(".log").read_text()
    assert log.index("received SIGTERM, and saved") < log.index("resuming from")
    assert read_results(project) == read_results(local_project)
    assert project.get_status() == {}


def add_gpu_stage(project, command):
    (project.root / "own").mkdir()
    stages = {"job": {"cmd": command, "meta": {"gpu": True}}}
    (project.root / "own/dvc.yaml").write_text(yaml.safe_dump({"stages": stages}))
    return "own/dvc.yaml:job"


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_slurm_run_cancels_its_jobs_on_a_signal(prepared_project, tmp_path, signal_number):
    project = prepared_project.copy_to(tmp_path / "a")
    stage = add_gpu_stage(project, "touch started && sleep 600")
    with project.start_process("hinting", "run", "--slurm", stage) as process:
        wait_until((project.root / "own/started").exists)
        [job_id] = list_jobs()
        process.send_signal(signal_number)
        assert process.wait() != 0
        wait_until(lambda: not list_jobs(), 30 if signal_number == signal.SIGKILL else 0)
    assert list_jobs("-t", "all")[job_id] == "CANCELLED"


def test_local_run_cancels_the_jobs_that_a_crashed_run_left(
    prepared_project, tmp_path, monkeypatch
):
    project = prepared_project.copy_to(tmp_path / "a")
    monkeypatch.chdir(project.root)
    client = SlurmClient("--hold")
    with client.guard_jobs():
        job_id = client.submit_job("#!/bin/sh\n", "stage", Path("/dev/null"))
        project.run("hinting", "run", "check", SQUEUE_PARTITION="high", SCANCEL_PARTITION="high")
        assert client.list_jobs()[job_id].state == "CANCELLED"


def test_slurm_run_fails_a_job_that_would_be_pending_for_ever(prepared_project, tmp_path):
    project = prepared_project.copy_to(tmp_path / "a")
    stage = add_gpu_stage(project, "true")
    output = project.run("hinting", "run", "--slurm", "--sbatch=--time=90", stage, ok=False)
    assert "PENDING (PartitionTimeLimit); --sbatch violates that limit" in output
    assert not list_jobs()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--partition=missing", "invalid partition specified: missing"),
        ("--gpus=1", "generic resource"),
        ("--colour", "unrecognized option '--colour'"),
    ],
)
def test_slurm_client_names_the_cause_of_a_rejection_in_one_line(options, expected):
    with pytest.raises(HintingError, match=f"^sbatch failed: .*{expected}.*$"):
        SlurmClient(options).check_options()

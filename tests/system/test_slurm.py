"""`hinting run --slurm` on a real one-node cluster."""

import os
import signal
from ipaddress import ip_address
from pathlib import Path

import psutil
import pytest
import yaml

from hinting.core.errors import HintingError
from hinting.runner.slurm_client import SlurmClient
from tests.system.test_runner import TRAIN_STAGE, read_results, remove_results
from tests.utils.project import wait_until
from tests.utils.slurm_cluster import run_slurm_command, start_slurm_cluster

pytestmark = pytest.mark.system


@pytest.fixture(scope="module", autouse=True)
def daemons(tmp_path_factory):
    with start_slurm_cluster(tmp_path_factory.mktemp("slurm")) as daemons:
        yield daemons


def list_jobs(*options):
    """Return the ID and the state of each job, in the order of submission."""
    output = run_slurm_command("squeue", "--noheader", "--sort=i", "--format=%i %T", *options)
    return dict(map(str.split, output.splitlines()))


def test_slurm_cluster_listens_only_on_loopback(daemons):
    for daemon in daemons:
        connections = psutil.Process(daemon.pid).net_connections()
        assert {ip_address(c.laddr.ip).is_loopback for c in connections} == {True}


def test_slurm_run_matches_a_local_run_after_a_preemption(reference_project, tmp_path):
    """Only one run trains again, as each job takes 20 s to import torch."""
    project = reference_project.copy_to(tmp_path / "it's 100%j")
    remove_results(project, TRAIN_STAGE)
    earlier_jobs = list_jobs("--states=all")
    command = "hinting", "run", "--slurm", "--sbatch=--partition=low --time=20"
    with project.fork_process(*command) as (process, output_path):
        [report_path] = wait_until(lambda: list(project.root.glob(".logs/train*.checkpoint")), 300)
        [stage] = (
            candidate
            for candidate in psutil.process_iter(["cmdline", "cwd"])
            if candidate.info["cwd"] == str(project.root)
            and "stages.train" in candidate.info["cmdline"]
        )
        stage.suspend()  # Or the tiny model finishes first. Slurm sends SIGCONT with SIGTERM.
        run_slurm_command("sbatch", "--partition=high", "--output=/dev/null", "--wrap=true")
        process.join()
        assert process.exitcode == 0, output_path.read_text()

    states = [state for job, state in list_jobs("--states=all").items() if job not in earlier_jobs]
    assert states == ["PREEMPTED", "COMPLETED", "COMPLETED"]
    log = report_path.with_suffix(".log").read_text()
    assert log.index("received SIGTERM, and saved") < log.index("resuming from")
    assert read_results(project) == read_results(reference_project)
    assert project.get_status() == {}


def add_gpu_stage(project, command):
    (project.root / "own").mkdir()
    stages = {"job": {"cmd": command, "meta": {"gpu": True}}}
    (project.root / "own/dvc.yaml").write_text(yaml.safe_dump({"stages": stages}))
    return "own/dvc.yaml:job"


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_slurm_run_cancels_its_jobs_on_a_signal(glucose_project, signal_number):
    stage = add_gpu_stage(glucose_project, "touch started && sleep 600")
    with glucose_project.fork_process("hinting", "run", "--slurm", stage) as (process, _):
        wait_until((glucose_project.root / "own/started").exists)
        [job_id] = list_jobs()
        os.kill(process.pid, signal_number)
        process.join()
        wait_until(lambda: not list_jobs(), 30 if signal_number == signal.SIGKILL else 0)
    assert list_jobs("--states=all")[job_id] == "CANCELLED"


def test_local_run_cancels_the_jobs_that_a_crashed_run_left(glucose_project, monkeypatch):
    monkeypatch.chdir(glucose_project.root)
    client = SlurmClient("--hold")
    with client.guard_jobs():
        job_id = client.submit_job("#!/bin/sh\n", "stage", Path("/dev/null"))
        glucose_project.run(
            "hinting", "run", "check", SQUEUE_PARTITION="high", SCANCEL_PARTITION="high"
        )
        assert client.list_jobs()[job_id].state == "CANCELLED"


def test_slurm_run_fails_a_job_that_would_be_pending_for_ever(glucose_project):
    stage = add_gpu_stage(glucose_project, "true")
    output = glucose_project.run("hinting", "run", "--slurm", "--sbatch=--time=90", stage, ok=False)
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

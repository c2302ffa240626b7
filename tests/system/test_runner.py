"""`hinting run`, here and on a Ray cluster, against plain `dvc repro`."""

import os
import re
import shutil
import signal
from contextlib import suppress
from ipaddress import ip_address
from tempfile import TemporaryDirectory

import psutil
import pytest
import yaml

from hinting.core.fileio import remove_path
from tests.utils.project import TemporaryProject, wait_until
from tests.utils.tiny_models import ROOT

pytestmark = pytest.mark.system
CONFIGS = ("none", "hint")
CORE_COUNT = len(os.sched_getaffinity(0))
# Ray then keeps to loopback and reports nothing.
RAY_LOOPBACK_VARIABLES = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0, "RAY_USAGE_STATS_ENABLED": 0}
TRAIN_STAGE = "train@glucose_t5-hint-0"
WEIGHTS_PATH = "models/glucose_t5-hint-0/model.safetensors"
PAUSE_PATCH = """
def save_and_pause(self, get_state, save_if_due=CheckpointManager.save_if_due):
    import pathlib, time
    save_if_due(self, get_state)
    while pathlib.Path({pause_path!r}).exists():
        time.sleep(0.1)

CheckpointManager.save_if_due = save_and_pause
"""


def read_results(project):
    patterns = ("models/*/model.safetensors", "outputs/predictions/*/*.parquet")
    paths = sorted(path for pattern in patterns for path in project.root.glob(pattern))
    return project.read_metric_files(), [path.read_bytes() for path in paths]


def read_weights(project):
    return (project.root / WEIGHTS_PATH).read_bytes()


def list_run_stages(name):
    return [f"{name}@glucose_t5-{config}-0" for config in CONFIGS]


def remove_results(project, *stages):
    """Remove the outputs and lock entries of `stages`, and the run cache that has them too."""
    shutil.rmtree(project.root / ".dvc/cache/runs")
    lock = yaml.safe_load((project.root / "dvc.lock").read_bytes())
    for stage in stages:
        for output in lock["stages"].pop(stage)["outs"]:
            remove_path(project.root / output["path"])
    (project.root / "dvc.lock").write_text(yaml.safe_dump(lock))


@pytest.fixture
def pause_path(glucose_project, tmp_path):
    """While this file exists, a run of `glucose_project` waits after it saves a checkpoint."""
    (pause_path := tmp_path / "pause").touch()
    with (glucose_project.root / "hinting/modeling/checkpoint.py").open("a") as source_file:
        source_file.write(PAUSE_PATCH.format(pause_path=str(pause_path)))
    yield pause_path
    pause_path.unlink(missing_ok=True)


def wait_for_checkpoint(directory):
    wait_until(lambda: list(directory.glob(".checkpoints/*/state.pt")), timeout=240)


def test_dry_run_lists_stages_missing_data_and_disk(tiny_models, tmp_path):
    project = TemporaryProject.create_tiny(tmp_path, tiny_models, {"glucose_t5": "t5"}, CONFIGS)
    with project.edit_params() as params:
        params["fetch"] = ["rocstories", "glucose_test"]
    output = project.run("hinting", "run", "--dry", HINTING_MIRROR="")
    assert "  train@glucose_t5-hint-0 train@glucose_t5-none-0\n" in output
    assert "register at https://cs.rochester.edu" in output
    assert "test_set_answer_key.csv: it will be downloaded from https://" in output
    assert "GB of models" in output
    assert "Training precision: fp32." in output
    assert "Time on this machine: at least " in output
    assert not (project.root / "dvc.lock").exists()


def test_run_matches_repro_and_isolates_a_failed_stage(reference_project, tiny_models, tmp_path):
    """With a job for each core, the runner itself chooses the reference's one thread."""
    project = TemporaryProject.create_reference(tmp_path, tiny_models)
    command = ("hinting", "run", f"--jobs={CORE_COUNT}")
    stage = project.root / "stages/predict.py"
    original = stage.read_text()
    stage.write_text(f"import sys\nassert sys.argv[2] != 'hint', 'injected failure'\n{original}")
    output = project.run(*command, ok=False, preloaded=False, OMP_NUM_THREADS="")
    assert "1 stage(s) failed, and 4 that need them did not run" in output
    assert "predict@glucose_t5-hint-0: .logs/predict@glucose_t5-hint-0.log" in output
    assert "injected failure" in output
    assert (project.root / "outputs/predictions/glucose_t5/none-0.parquet").exists()

    stage.write_text(original)
    assert "train@" not in project.run(*command)
    assert read_results(project) == read_results(reference_project)
    assert project.get_status() == {}


@pytest.mark.skipif(CORE_COUNT < 2, reason="needs two cores")
def test_report_names_runs_that_trained_with_other_thread_counts(glucose_project):
    project = glucose_project
    with project.edit_params() as params:
        params["hint"]["p"] = 0.4
    project.run("hinting", "run", "--jobs=1", preloaded=False, OMP_NUM_THREADS="")
    assert f"| glucose_t5/none | glucose_t5/hint | 1 and {CORE_COUNT} threads |" in project.report


def test_run_loses_no_finished_stage_to_a_kill(reference_project, glucose_project):
    """The kill precedes the first write of `dvc.lock`, so only the run cache has the stage."""
    project = glucose_project
    remove_results(project, *list_run_stages("train"), *list_run_stages("predict"))
    with project.fork_process("hinting", "run", "--jobs=1") as (_, log_path):
        stage = wait_until(lambda: re.search(r"done   (train\S+) ", log_path.read_text()))[1]
    assert stage not in (project.root / "dvc.lock").read_text()
    assert f"cached {stage}" in project.run("hinting", "run")
    assert read_results(project) == read_results(reference_project)
    assert project.get_status() == {}


def test_run_handles_the_stages_that_users_add(glucose_project):
    project = glucose_project
    stages = {
        "first": {"cmd": ["echo $DVC_STAGE > a", "echo two >> a"], "outs": ["a"]},
        "second": {"cmd": "cp a b", "deps": ["a"], "outs": ["b"]},
        "frozen": {"cmd": "false", "frozen": True, "outs": ["c"]},
        "no_input": {"cmd": "true", "deps": ["missing_input"]},
        "no_output": {"cmd": "true", "outs": ["missing_output"]},
    }
    (project.root / "own").mkdir()
    (project.root / "own/dvc.yaml").write_text(yaml.safe_dump({"stages": stages}))
    (project.root / "own/c").write_text("kept")
    output = project.run("hinting", "run", ok=False)
    assert "2 stage(s) failed" in output
    assert "missing_input" in output
    assert "missing_output" in output
    assert (project.root / "own/b").read_text() == "own/dvc.yaml:first\ntwo\n"
    assert set(project.get_status()) == {"own/dvc.yaml:no_input", "own/dvc.yaml:no_output"}


def test_learning_rate_edited_during_training_is_not_recorded(
    reference_project, glucose_project, pause_path
):
    project, command = glucose_project, ("hinting", "run", TRAIN_STAGE)
    remove_results(project, TRAIN_STAGE)
    original = (project.root / "params.yaml").read_bytes()
    with project.fork_process(*command, HINTING_CHECKPOINT_SECONDS=0) as (process, log_path):
        wait_for_checkpoint(project.root)
        project.replace_text("params.yaml", "learning_rate: 0.01", "learning_rate: 0.02")
        pause_path.unlink()
        process.join()
        assert process.exitcode == 1
        assert "glucose_t5.recipe.learning_rate in params.yaml changed" in log_path.read_text()

    expected_stages = {"check", "preflight@glucose_t5", TRAIN_STAGE}
    assert project.run_stages("repro", TRAIN_STAGE) == expected_stages
    assert read_weights(project) != read_weights(reference_project)
    (project.root / "params.yaml").write_bytes(original)
    project.run(*command)
    assert read_weights(project) == read_weights(reference_project)


def test_repro_resumes_after_a_kill(reference_project, glucose_project, pause_path):
    project, command = glucose_project, ("dvc", "repro", "-s", TRAIN_STAGE)
    remove_results(project, TRAIN_STAGE)
    with project.fork_process(*command, HINTING_CHECKPOINT_SECONDS=0):
        wait_for_checkpoint(project.root)
    pause_path.unlink()
    assert "resuming from" in project.run(*command)
    assert read_weights(project) == read_weights(reference_project)
    assert list(project.root.glob(".checkpoints/*")) == []


@pytest.mark.parametrize(
    ("command", "signal_number"),
    [
        (("hinting", "run"), signal.SIGINT),
        (("hinting", "run"), signal.SIGTERM),
        (("hinting", "run"), signal.SIGKILL),
        (("dvc", "repro"), signal.SIGKILL),
    ],
)
def test_stages_stop_with_their_parent(glucose_project, command, signal_number):
    """The stage never ends by itself. It needs no torch, whose import would take most time."""
    project, stage = glucose_project, "prepare_glucose"
    wait_forever = "lambda params: (open('started', 'w'), __import__('signal').pause())"
    project.replace_text(f"stages/{stage}.py", "run_stage(main)", f"run_stage({wait_forever})")
    with project.start_process(*command, stage) as process:
        wait_until((project.root / "started").exists)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal_number)
        wait_until(lambda: not any(map(is_alive, children)))
    assert TRAIN_STAGE in yaml.safe_load((project.root / "dvc.lock").read_bytes())["stages"]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize(("size", "is_committed"), [(0, True), (4096, False)])
def test_run_repairs_a_truncated_lock_file_without_training(
    reference_project, glucose_project, size, is_committed
):
    project = glucose_project
    if not is_committed:
        project.run("git", "reset", "HEAD^")
    os.truncate(project.root / "dvc.lock", size)
    os.truncate(project.root / ".dvc/tmp/rwlock", 0)
    assert "done   train" not in project.run("hinting", "run")
    assert project.get_status() == {}
    assert read_results(project) == read_results(reference_project)


@pytest.fixture
def cluster(tmp_path_factory):
    home, *nodes = map(tmp_path_factory.mktemp, ("home", "node", "node"))
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # Or Ray probes for cloud metadata.
    with TemporaryDirectory() as temporary_directory:  # Sockets' paths must be short.
        variables = RAY_LOOPBACK_VARIABLES | {
            "HOME": home,
            "RAY_TMPDIR": temporary_directory,
            "RAY_AUTH_MODE": "token",
        }
        command = ("python", ROOT / "tests/utils/ray_cluster.py", *nodes)
        with TemporaryProject(home).start_process(
            *command, **variables, HINTING_CHECKPOINT_SECONDS=0
        ) as process:
            yield process.stdout.readline().strip(), nodes, psutil.Process(process.pid), variables


def list_descendants(*processes):
    """Yield each descendant with its command line, working directory and network addresses."""
    for child in (child for process in processes for child in process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            endpoints = [
                end.ip for c in child.net_connections() for end in (c.laddr, c.raddr) if end
            ]
            yield child, " ".join(child.cmdline()), child.cwd(), endpoints


def test_ray_run_matches_repro_after_a_worker_is_killed(
    reference_project, glucose_project, pause_path, cluster
):
    project, (address, nodes, ray, variables) = glucose_project, cluster
    remove_results(project, *list_run_stages("train"), "predict@glucose_t5-hint-0")
    command = ("hinting", "run", "--jobs=2", f"--ray={address}")
    with project.fork_process(*command, **variables) as (run, log_path):
        for node in nodes:
            wait_for_checkpoint(node)
        processes = list(list_descendants(ray, psutil.Process(run.pid)))
        [worker] = [
            p
            for p, line, cwd, _ in processes
            if "ray::_run_remote_job" in line and cwd == str(nodes[0])
        ]
        worker.kill()
        pause_path.unlink()
        run.join()
        assert run.exitcode == 0, log_path.read_text()

    addresses = {
        ip_address(ip.removeprefix("::ffff:")) for *_, endpoints in processes for ip in endpoints
    }
    assert addresses
    assert [ip for ip in addresses if not ip.is_loopback] == []
    logs = "".join(log.read_text() for log in project.root.glob(".logs/train*"))
    assert "died" in logs or "resuming from" in logs
    assert not (project.root / ".checkpoints").exists()
    assert read_results(project) == read_results(reference_project)
    assert project.get_status() == {}

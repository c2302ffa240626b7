"""`hinting run`, here and on a Ray cluster, against plain `dvc repro`."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import ip_address
from tempfile import TemporaryDirectory

import psutil
import pytest
import yaml

from tests.utils.project import TemporaryProject, wait_until
from tests.utils.tiny_models import ROOT

pytestmark = pytest.mark.system
CONFIGS = ("none", "hint")
CORE_COUNT = len(os.sched_getaffinity(0))
# Ray then keeps to loopback and reports nothing.
RAY_LOOPBACK_VARIABLES = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0, "RAY_USAGE_STATS_ENABLED": 0}


@pytest.fixture(scope="module")
def make_project(tmp_path_factory, tiny_models):
    def make_project():
        root, experiments = tmp_path_factory.mktemp("run"), {"glucose_t5": "t5"}
        project = TemporaryProject.create_tiny(root, tiny_models, experiments, CONFIGS)
        with project.edit_params() as params:
            params["experiments"]["glucose_t5"]["examples"]["max_train"] = 400
            params["experiments"]["glucose_t5"]["recipe"]["dropout"] = 0.1
        return project

    return make_project


@pytest.fixture(scope="module")
def reference_project(make_project):
    project = make_project()
    project.run("dvc", "repro")
    return project


def read_results(project):
    models = (project.root / f"models/glucose_t5-{config}-0" for config in CONFIGS)
    return project.read_metric_files(), [
        (model / "model.safetensors").read_bytes() for model in models
    ]


def copy_without_models(reference_project, directory):
    """Copy a reproduced project without the results of `train` and the stages after it."""
    ignored = shutil.ignore_patterns("runs", "outputs", "report.md", "summary.json", "*-0")
    shutil.copytree(reference_project.root, directory, symlinks=True, ignore=ignored)
    lock = yaml.safe_load((directory / "dvc.lock").read_bytes())
    lock["stages"] = {
        n: s for n, s in lock["stages"].items() if not n.startswith(("train", "predi"))
    }
    (directory / "dvc.lock").write_text(yaml.safe_dump(lock))
    return TemporaryProject(directory)


def test_dry_run_lists_stages_missing_data_and_disk(make_project):
    project = make_project()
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


def test_run_matches_repro_and_isolates_a_failed_stage(reference_project, make_project):
    """With a job for each core, the runner itself chooses the reference's one thread."""
    project, command = make_project(), ("hinting", "run", f"--jobs={CORE_COUNT}")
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
def test_report_names_runs_that_trained_with_other_thread_counts(reference_project, tmp_path):
    project = reference_project.copy_to(tmp_path / "a")
    with project.edit_params() as params:
        params["hint"]["p"] = 0.4
    project.run("hinting", "run", "--jobs=1", preloaded=False, OMP_NUM_THREADS="")
    assert f"| glucose_t5/none | glucose_t5/hint | 1 and {CORE_COUNT} threads |" in project.report


def test_run_loses_no_finished_stage_to_a_kill(reference_project, tmp_path):
    """The kill precedes the first write of `dvc.lock`, so only the run cache has the stage."""
    project = copy_without_models(reference_project, tmp_path / "a")
    with project.start_process("sh", "-c", "exec hinting run --jobs=1 2>&1") as process:
        stage = next(line.split()[1] for line in process.stdout if line.startswith("done   train"))
    assert stage not in (project.root / "dvc.lock").read_text()
    assert f"cached {stage}" in project.run("hinting", "run")
    assert read_results(project) == read_results(reference_project)
    assert project.get_status() == {}


def test_run_handles_the_stages_that_users_add(reference_project, tmp_path):
    project = reference_project.copy_to(tmp_path / "a")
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


def test_learning_rate_edited_during_training_is_not_recorded(reference_project, tmp_path):
    project, stage = (
        copy_without_models(reference_project, tmp_path / "a"),
        "train@glucose_t5-hint-0",
    )
    original = (project.root / "params.yaml").read_bytes()
    with ThreadPoolExecutor(1) as executor:
        options = {"ok": False, "HINTING_CHECKPOINT_SECONDS": 0}
        output = executor.submit(project.run, "hinting", "run", stage, **options)
        wait_until(lambda: list(project.root.glob(".checkpoints/*/state.pt")))
        project.replace_text("params.yaml", "learning_rate: 0.01", "learning_rate: 0.02")
    assert "glucose_t5.recipe.learning_rate in params.yaml changed" in output.result()

    weights = project.root / "models/glucose_t5-hint-0/model.safetensors"
    assert project.run_stages("repro", stage) == {"check", stage}
    assert weights.read_bytes() != read_results(reference_project)[1][1]
    (project.root / "params.yaml").write_bytes(original)
    project.run("hinting", "run", stage)
    assert weights.read_bytes() == read_results(reference_project)[1][1]


def test_repro_resumes_after_a_kill(reference_project, tmp_path):
    project, command = (
        copy_without_models(reference_project, tmp_path / "a"),
        ("dvc", "repro", "-s", "train@glucose_t5-hint-0"),
    )
    with project.start_process(*command, HINTING_CHECKPOINT_SECONDS=0):
        wait_until(lambda: list(project.root.glob(".checkpoints/*/state.pt")))
    assert "resuming from" in project.run(*command)
    weights = project.root / "models/glucose_t5-hint-0/model.safetensors"
    assert weights.read_bytes() == read_results(reference_project)[1][1]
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
def test_stages_stop_with_their_parent(reference_project, tmp_path, command, signal_number):
    project = copy_without_models(reference_project, tmp_path / "a")
    with project.start_process(*command, HINTING_CHECKPOINT_SECONDS=0) as process:
        wait_until(lambda: list(project.root.glob(".checkpoints/*/state.pt")))
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal_number)
        wait_until(lambda: not any(map(is_alive, children)))
    assert list(project.root.glob("models/*/model.safetensors")) == []
    assert "prepare_glucose" in yaml.safe_load((project.root / "dvc.lock").read_bytes())["stages"]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("size", [0, 4096])
def test_run_repairs_a_truncated_lock_file_without_training(reference_project, tmp_path, size):
    project = reference_project.copy_to(tmp_path / "a")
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


def test_ray_run_matches_repro_after_a_worker_is_killed(reference_project, tmp_path, cluster):
    project, (address, nodes, ray, variables) = (
        copy_without_models(reference_project, tmp_path / "a"),
        cluster,
    )
    with project.start_process(
        "hinting", "run", "--jobs=2", f"--ray={address}", **variables
    ) as run:
        busy = wait_until(lambda: [node for node in nodes if any(node.glob(".checkpoints/*/*.pt"))])
        processes = list(list_descendants(ray, psutil.Process(run.pid)))
        [worker] = [
            p
            for p, line, cwd, _ in processes
            if "ray::_run_remote_job" in line and cwd == str(busy[0])
        ]
        worker.kill()
        assert run.wait() == 0

    addresses = {
        ip_address(ip.removeprefix("::ffff:")) for *_, endpoints in processes for ip in endpoints
    }
    assert addresses
    assert [ip for ip in addresses if not ip.is_loopback] == []
    logs = "".join(log.read_text() for log in project.root.glob(".logs/train*"))
    assert "died" in logs or "resuming from" in logs
    assert all((node / ".checkpoints").exists() for node in nodes)
    assert not (project.root / ".checkpoints").exists()
    assert read_results(project) == read_results(reference_project)
    assert project.get_status() == {}

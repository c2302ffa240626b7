"""An input that changes while a stage runs never enters DVC's record."""

import subprocess
from contextlib import contextmanager
from functools import cache

import pytest

from tests.utils.project import TemporaryProject, wait_until

pytestmark = pytest.mark.system
STAGE = "prepare_glucose"
COMMANDS = [("hinting", "run"), ("dvc", "repro")]
EDITS = {
    "glucose.validation_share": ("params.yaml", "share: 0.1\n  min_", "share: 0.3\n  min_"),
    "stages/prepare_glucose.py": ("stages/prepare_glucose.py", "= 'first'", "= 'second'"),
    "data/sample/glucose_train.csv": ("data/sample/glucose_train.csv", "Someone_A", "Someone_Z"),
}
"""By the name that the error must give."""
PAUSING_MAIN = """
def run_and_pause(params):
    import os, pathlib, time
    main(params)
    label = 'first'
    pathlib.Path("data/prepared/glucose/label").write_text(label)
    if marker := os.environ.get("PAUSE_MARKER"):
        pathlib.Path(marker).touch()
        while os.path.exists(marker):
            time.sleep(0.01)

run_stage(run_and_pause)
"""


@pytest.fixture(scope="module")
def template(tmp_path_factory, tiny_models):
    root = tmp_path_factory.mktemp("template")
    project = TemporaryProject.create_tiny(root, tiny_models, {"glucose_t5": "t5"}, ["hint"])
    project.replace_text(f"stages/{STAGE}.py", "    run_stage(main)", f"    pass{PAUSING_MAIN}")
    project.run("dvc", "repro", "check")
    project.commit_all()
    return project


@pytest.fixture(scope="module")
def get_clean_outputs(template, tmp_path_factory):
    @cache
    def get_clean_outputs(edit_name):
        project = template.copy_to(tmp_path_factory.mktemp("clean") / "project")
        if edit_name:
            project.replace_text(*EDITS[edit_name])
        project.run("dvc", "repro", STAGE)
        return read_outputs(project)

    return get_clean_outputs


def read_outputs(project):
    return {path.name: path.read_bytes() for path in project.root.glob("data/prepared/glucose/*")}


@contextmanager
def pause_stage(project, *command):
    """Yield the process while the stage is paused after its work, and then let it continue."""
    marker = project.root.with_name("paused")
    options = {"stderr": subprocess.STDOUT, "PAUSE_MARKER": marker}
    with project.start_process(*command, **options) as process:
        wait_until(lambda: marker.exists() or process.poll() is not None)
        assert marker.exists(), process.stdout.read()
        yield process
        marker.unlink()
        process.output = process.communicate()[0]


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
@pytest.mark.parametrize("edit_name", EDITS)
def test_edit_during_a_stage_is_not_recorded(
    template, get_clean_outputs, tmp_path, command, edit_name
):
    project, (path, old, new) = template.copy_to(tmp_path / "project"), EDITS[edit_name]
    assert get_clean_outputs(edit_name) != get_clean_outputs(None)
    original = (project.root / path).read_bytes()
    with pause_stage(project, *command, STAGE) as process:
        project.replace_text(path, old, new)
    assert process.returncode != 0
    assert f"error: {edit_name}" in process.output
    assert f"\n  {STAGE}:" not in (project.root / "dvc.lock").read_text()

    project.run(*command, STAGE)
    assert read_outputs(project) == get_clean_outputs(edit_name)
    (project.root / path).write_bytes(original)
    project.run(*command, STAGE)
    assert read_outputs(project) == get_clean_outputs(None)


def test_edit_during_an_experiment_fails_it(template, tmp_path):
    project = template.copy_to(tmp_path / "project")
    with pause_stage(project, "dvc", "exp", "run", STAGE) as process:
        project.replace_text(*EDITS["glucose.validation_share"])
    assert "glucose.validation_share in params.yaml changed" in process.output
    assert project.run("dvc", "exp", "list") == ""


def test_run_records_untouched_stages_and_guards_any_command(template, tmp_path):
    project = template.copy_to(tmp_path / "project")
    (project.root / "own").mkdir()
    (project.root / "own/notes").write_text("first")
    command = "cp notes copy && echo second > notes"
    (project.root / "own/dvc.yaml").write_text(
        f"stages: {{copy: {{cmd: {command}, deps: [notes], outs: [copy]}}}}"
    )
    with pause_stage(project, "hinting", "run", STAGE, "wordnet", "own/dvc.yaml:copy") as process:
        project.replace_text(*EDITS["glucose.validation_share"])
    assert "2 stage(s) failed" in process.output
    assert "own/notes changed" in process.output
    assert "\n  wordnet:" in (project.root / "dvc.lock").read_text()
    assert not (project.root / "own/dvc.lock").exists()


def test_run_refuses_a_second_run_and_a_write_to_its_inputs(template, tmp_path):
    project = template.copy_to(tmp_path / "project")
    with pause_stage(project, "hinting", "run", STAGE) as process:
        holder = f"hinting run {STAGE} (PID {process.pid})"
        assert holder in project.run("hinting", "run", ok=False)
        output = project.run("dvc", "repro", "--force", "--single-item", "check", ok=False)
        assert f"(PID {process.pid}): hinting run" in output
    assert process.returncode == 0


def test_manual_data_is_shared_through_dvc(template, tmp_path):
    project = template.copy_to(tmp_path / "project")
    (project.root / "data/manual/rules").mkdir()
    (project.root / "data/sample/glucose_train.csv").rename(
        project.root / "data/manual/rules/a.csv"
    )
    with project.edit_params() as params:
        params["data"]["glucose_train"] = "data/manual/rules/a.csv"
    clone = project.push_and_clone(tmp_path)
    assert "run `dvc add data/manual/rules` there" in clone.run("hinting", "run", ok=False)

    project.run("dvc", "add", "data/manual/rules")
    project.commit_all()
    project.run("dvc", "push")
    assert "a.csv" not in project.run("git", "ls-files", "data/manual")
    clone.run("git", "pull")
    assert "`dvc pull data/manual/rules.dvc`" in clone.run("hinting", "run", ok=False)
    clone.run("dvc", "pull", "data/manual/rules.dvc")
    clone.run("hinting", "run", STAGE)
    assert clone.get_status(STAGE) == {}

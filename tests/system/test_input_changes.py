"""An input that changes while a stage runs never enters DVC's record."""

import re
from functools import cache

import pytest

from tests.utils.project import TemporaryProject

pytestmark = pytest.mark.system
STAGE = "prepare_glucose"
COMMANDS = [("hinting", "run"), ("dvc", "repro")]
EDITS = {
    "glucose.validation_share": ("params.yaml", "share: 0.1\n  min_", "share: 0.3\n  min_"),
    "stages/prepare_glucose.py": ("stages/prepare_glucose.py", "= 'first'", "= 'second'"),
    "data/sample/glucose_train.csv": ("data/sample/glucose_train.csv", "Someone_A", "Someone_Z"),
}
"""By the name that the error must give."""
PATCHED_MAIN = """
def run_with_command(params):
    import os, pathlib
    main(params)
    label = 'first'
    pathlib.Path("data/prepared/glucose/label").write_text(label)
    os.system(os.environ.get("DURING_STAGE", "true"))

run_stage(run_with_command)
"""
"""Runs the shell command in DURING_STAGE, as a user in a second terminal would."""


@pytest.fixture(scope="module")
def template(tmp_path_factory, tiny_models):
    root = tmp_path_factory.mktemp("template")
    project = TemporaryProject.create_tiny(root, tiny_models, {"glucose_t5": "t5"}, ["hint"])
    project.replace_text(f"stages/{STAGE}.py", "    run_stage(main)", f"    pass{PATCHED_MAIN}")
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


def prepare_edit(project, edit_name):
    """Return a shell command that makes the edit."""
    path, old, new = EDITS[edit_name]
    text = (project.root / path).read_text(encoding="utf-8")
    project.root.with_name("edited").write_text(text.replace(old, new), encoding="utf-8")
    return f"cp ../edited {path}"


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
@pytest.mark.parametrize("edit_name", EDITS)
def test_edit_during_a_stage_is_not_recorded(
    template, get_clean_outputs, tmp_path, command, edit_name
):
    project, path = template.copy_to(tmp_path / "project"), EDITS[edit_name][0]
    assert get_clean_outputs(edit_name) != get_clean_outputs(None)
    original = (project.root / path).read_bytes()
    output = project.run(*command, STAGE, ok=False, DURING_STAGE=prepare_edit(project, edit_name))
    assert f"error: {edit_name}" in output
    assert f"\n  {STAGE}:" not in (project.root / "dvc.lock").read_text()

    project.run(*command, STAGE)
    assert read_outputs(project) == get_clean_outputs(edit_name)
    (project.root / path).write_bytes(original)
    project.run(*command, STAGE)
    assert read_outputs(project) == get_clean_outputs(None)


def test_edit_during_an_experiment_fails_it(template, tmp_path):
    project = template.copy_to(tmp_path / "project")
    edit = prepare_edit(project, "glucose.validation_share")
    output = project.run("dvc", "exp", "run", STAGE, ok=False, DURING_STAGE=edit)
    assert "glucose.validation_share in params.yaml changed" in output
    assert project.run("dvc", "exp", "list") == ""


def test_run_records_untouched_stages_and_guards_any_command(template, tmp_path):
    project = template.copy_to(tmp_path / "project")
    (project.root / "own").mkdir()
    (project.root / "own/notes").write_text("first")
    command = "cp notes copy && echo second > notes"
    (project.root / "own/dvc.yaml").write_text(
        f"stages: {{copy: {{cmd: {command}, deps: [notes], outs: [copy]}}}}"
    )
    edit, targets = prepare_edit(project, "glucose.validation_share"), ("wordnet", "own/dvc.yaml")
    output = project.run("hinting", "run", "--jobs=1", STAGE, *targets, ok=False, DURING_STAGE=edit)
    assert "2 stage(s) failed" in output
    assert "own/notes changed" in output
    assert "\n  wordnet:" in (project.root / "dvc.lock").read_text()
    assert not (project.root / "own/dvc.lock").exists()


def test_run_refuses_a_second_run_and_a_write_to_its_inputs(template, tmp_path):
    project = template.copy_to(tmp_path / "project")
    commands = "hinting run 2> ../second_run; dvc repro --force check 2> ../repro"
    project.run("hinting", "run", STAGE, DURING_STAGE=commands)
    pattern = rf"error: .* already running in this project: hinting run {STAGE} \(PID (\d+)\)\n"
    process_id = re.fullmatch(pattern, (tmp_path / "second_run").read_text())[1]
    assert f"(PID {process_id}): hinting run {STAGE}" in (tmp_path / "repro").read_text()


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

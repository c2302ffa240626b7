"""`hinting upgrade`, on projects that the release d9b902f made."""

import shutil

import pandas as pd
import pytest

from hinting.core.errors import HintingError
from hinting.project import upgrade
from tests.utils.released_project import create_released_project
from tests.utils.tiny_models import ROOT

pytestmark = pytest.mark.system
COMMENT = "# Agreed with the reading group on Friday."
LIBRARY_EDIT = ("_MAX_SENSES = 3", "_MAX_SENSES = 2")
OWN_FILES = {"profiles/own.yaml": "seeds: [7]\n", "notes.md": "An idea.\n"}


@pytest.fixture(scope="module")
def finished_project(tmp_path_factory, tiny_models):
    """It has its own profile, data, ratings, comment in params.yaml and edit to the library."""
    project = create_released_project(tmp_path_factory.mktemp("released"))
    project.use_tiny_models(tiny_models, {"glucose_t5": "flan"}, ["hint"])
    shutil.copy(
        project.root / "data/sample/glucose_train.csv", project.root / "data/manual/own.csv"
    )
    with project.edit_params() as params:
        params["data"]["glucose_train"] = "data/manual/own.csv"
        del params["align"]["batch_size"]
    project.replace_text("params.yaml", "\nhint:\n", f"\n{COMMENT}\nhint:\n")
    project.replace_text("hinting/hints/transforms.py", *LIBRARY_EDIT)
    for name, text in OWN_FILES.items():
        (project.root / name).write_text(text)
    project.run("dvc", "repro", "predict")
    project.run("hinting", "study", "draw", "--items=3")
    sheet = pd.read_csv(project.root / "study/batch.csv")
    sheet.assign(rating=4).to_csv(project.root / "study/test-rater.csv", index=False)
    project.run("hinting", "study", "add", "study/test-rater.csv")
    project.run("dvc", "repro")
    project.commit_all()
    return project


@pytest.fixture
def project(finished_project, tmp_path):
    return finished_project.copy_to(tmp_path / "project")


def read_files(project, *directories):
    paths = (path for name in directories or ["."] for path in (project.root / name).rglob("*"))
    return {
        path: path.read_bytes()
        for path in paths
        if path.is_file() and not {".git", "__pycache__"} & set(path.parts)
    }


def test_upgrade_keeps_the_users_work_and_the_project_runs(project):
    directories = ("data/manual", "data/ratings", "models", "outputs", "metrics", "study")
    expected_files, expected_params = read_files(project, *directories), project.params
    assert "Upgraded and committed" in project.run("hinting", "upgrade", preloaded=False)

    assert project.run("git", "status", "--porcelain") == ""
    actual_files = read_files(project, *directories)
    changed = {path.name for path in expected_files if actual_files[path] != expected_files[path]}
    assert changed <= {"README.md"}
    assert {name: (project.root / name).read_text() for name in OWN_FILES} == OWN_FILES
    assert f"{COMMENT}\nhint:\n" in (project.root / "params.yaml").read_text()
    expected_params["align"]["batch_size"] = 1
    assert project.params == expected_params
    for path in (ROOT / "hinting").rglob("*.py"):
        expected = path.read_text(encoding="utf-8").replace(*LIBRARY_EDIT)
        assert (project.root / path.relative_to(ROOT)).read_text(encoding="utf-8") == expected
    assert not (project.root / "hinting/pipeline/runner.py").exists()

    project.run("hinting", "run")
    assert "| glucose_t5 | hint | 4.00 | 100.0% | – | 3 | 3 |" in project.report
    assert project.get_status() == {}
    assert "already" in project.run("hinting", "upgrade")


def test_conflict_is_left_as_git_leaves_one(project):
    project.replace_text("hinting/tasks/registry.py", "Every task by name.", "The lab's tasks.")
    project.commit_all()
    expected = read_files(project)
    assert "CONFLICT: hinting/tasks/registry.py" in project.run("hinting", "upgrade", ok=False)
    assert "UU hinting/tasks/registry.py" in project.run("git", "status", "--porcelain")
    text = (project.root / "hinting/tasks/registry.py").read_text()
    assert '<<<<<<< HEAD\n"""The lab\'s tasks.' in text
    project.run("git", "merge", "--abort")
    assert read_files(project) == expected


def fill_disk(path, text):
    raise OSError("No space left on device")


@pytest.mark.parametrize("cause", ["uncommitted", "untracked", "invalid", "No space"])
def test_failed_upgrade_leaves_the_project_as_it_was(project, monkeypatch, cause):
    if cause == "uncommitted":
        (project.root / "notes.md").write_text("A better idea.\n")
    elif cause == "untracked":
        (project.root / "hinting/core/registry.py").write_text("OWN = 1\n")
    elif cause == "invalid":
        project.replace_text("params.yaml", "\nhint:\n", "\nhint: [\n")
        cause = "not valid YAML"
    else:
        monkeypatch.setattr(upgrade, "write_text", fill_disk)
    expected = read_files(project), project.run("git", "status", "--long")
    with pytest.raises((HintingError, OSError), match=cause):
        upgrade.upgrade_project(project.root)
    assert (read_files(project), project.run("git", "status", "--long")) == expected

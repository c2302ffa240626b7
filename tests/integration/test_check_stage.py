"""Pruning, fingerprints and version pins, through real DVC commands."""

import json
import re
import shutil

import pytest
import yaml

from tests.utils.project import TemporaryProject
from tests.utils.tiny_models import SAMPLE


@pytest.fixture
def project(tmp_path, tiny_models):
    shutil.copytree(tiny_models / "t5", tmp_path / "models/t5")
    (tmp_path / "models/gpt2").symlink_to(tiny_models / "gpt2")
    return TemporaryProject.create_tiny(
        tmp_path / "p", tmp_path / "models", {"glucose_t5": "t5"}, ["hint"]
    )


def read_fingerprints(project):
    directory = project.root / "data/fingerprints"
    files = filter(lambda path: path.is_file(), directory.rglob("*"))
    return {str(path.relative_to(directory)): path.read_text() for path in files}


def list_changed_fingerprints(project, modify):
    project.run("dvc", "repro", "check")
    before = read_fingerprints(project)
    modify()
    assert list(json.loads(project.run("dvc", "status", "--json", "check"))) == ["check"]
    project.run("dvc", "repro", "check")
    return [key for key, text in read_fingerprints(project).items() if before[key] != text]


@pytest.mark.system
def test_training_depends_on_the_files_of_a_local_model(project, tmp_path, tiny_models):
    def read_status():
        return json.loads(project.run("dvc", "status", "--json", "--with-deps", stage))

    stage = "train@glucose_t5-hint-0"
    project.run("dvc", "repro", stage)
    (tmp_path / "models/t5").rename(tmp_path / "moved")
    with project.edit_params() as params:
        params["experiments"]["glucose_t5"]["model"]["pretrained"] = "../moved"
    project.run("dvc", "repro", stage)
    assert read_status() == {}

    (tmp_path / "moved/model.safetensors").unlink()
    shutil.copy(tiny_models / "ascii/model.safetensors", tmp_path / "moved")
    assert {
        "changed deps": {"data/external/models/experiments.glucose_t5.model.pretrained": "modified"}
    } in read_status()[stage]


def test_check_invalidates_only_the_edited_manual_source(project):
    with project.edit_params() as params:
        params["fetch"] = ["rocstories", "glucose_test"]
    (directory := project.root / "data/manual/rocstories").mkdir()
    changed = list_changed_fingerprints(
        project, lambda: shutil.copy(SAMPLE / "rocstories.csv", directory)
    )
    assert changed == ["sources/rocstories"]


def test_stage_rejects_a_library_that_differs_from_its_pin(project):
    project.run("dvc", "repro", "check")
    path = project.root / "constraints.txt"
    path.write_text(re.sub("sacrebleu==.*", "sacrebleu==2.99.0", path.read_text()))
    assert "pins sacrebleu 2.99.0, but" in project.run("dvc", "repro", "check", ok=False)
    project.commit_all()
    output = project.run("hinting", "diff", "HEAD", ok=False, PIP_NO_INDEX=1)
    assert re.search(r"cannot install the libraries of \w+ \(.* pins sacrebleu 2.99.0", output)


def test_check_keeps_the_stages_and_files_of_users(project):
    command = "mkdir -p outputs/baselines && echo 1 > outputs/baselines/other.parquet"
    pipeline = yaml.safe_load((project.root / "dvc.yaml").read_bytes())
    pipeline["stages"]["rank"] = {
        "foreach": ["other"],
        "do": {"cmd": command, "outs": ["outputs/baselines/other.parquet"]},
    }
    (project.root / "dvc.yaml").write_text(yaml.safe_dump(pipeline))
    project.run("dvc", "repro", "rank@other")
    names = ("curves/notes.csv", "scores/mine/a.csv", "predictions/glucose_t5/hint-7.parquet")
    for path in (project.root / "outputs" / name for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("a user's file")
    before = (project.root / "dvc.lock").stat().st_mtime_ns, set(project.root.glob("outputs/**/*"))

    project.run("python", "-m", "stages.check")
    after = (project.root / "dvc.lock").stat().st_mtime_ns, set(project.root.glob("outputs/**/*"))
    assert after == before

"""A ParaCOMET project with fetched stories, a causal model, beams and saved epochs."""

import shutil

import pandas as pd
import pytest

from tests.utils.project import TemporaryProject, select_trained_runs
from tests.utils.tiny_models import SAMPLE

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def paracomet_project(tmp_path_factory, tiny_models):
    root, experiments = tmp_path_factory.mktemp("paracomet"), {"paracomet_gpt2": "gpt2"}
    project = TemporaryProject.create_tiny(root, tiny_models, experiments, ["hint_syn_ant"])
    (root / "data/manual/rocstories").mkdir()
    shutil.copy(SAMPLE / "rocstories.csv", root / "data/manual/rocstories")
    with project.edit_params() as params:
        params["fetch"] = ["rocstories"]
        params["data"]["stories"] = "data/raw/rocstories"
        params["experiments"]["paracomet_gpt2"]["examples"]["epochs"] = 2
        params["experiments"]["paracomet_gpt2"]["model"]["beams"] = 2
        params["train"]["keep_epochs"] = True
    project.run("dvc", "repro")
    project.commit_all()
    return project


def test_saved_epochs_are_scored_and_averaged(paracomet_project):
    scores = pd.read_parquet(
        paracomet_project.root / "outputs/scores/paracomet_gpt2/quality.parquet"
    )
    meteor = scores.query("config == 'hint_syn_ant' and metric == 'meteor'")
    assert list(meteor.epoch) == [1, 2]
    summary = paracomet_project.summary["paracomet_gpt2"]["hint_syn_ant"]
    assert summary["meteor"] == pytest.approx(meteor.value.mean(), abs=1e-3)
    assert "| ATOMIC aligned to stories |" in paracomet_project.report


def test_forced_rerun_gives_the_same_bytes(paracomet_project, tmp_path):
    project = paracomet_project.copy_to(tmp_path / "project")
    assert len(select_trained_runs(project.run_stages("repro", "--force"))) == 1
    # The lock file has the hash of every model, prediction and metric.
    assert project.run("git", "status", "--porcelain") == ""


def test_push_excludes_raw_data(paracomet_project, tmp_path):
    project = paracomet_project.copy_to(tmp_path / "project")
    clone = project.push_and_clone(tmp_path)
    pushed = [path.read_bytes() for path in (tmp_path / "remote").rglob("*") if path.is_file()]
    assert len(pushed) > 20
    assert (SAMPLE / "rocstories.csv").read_bytes() not in pushed

    shutil.copytree(project.root / "data/manual", clone.root / "data/manual", dirs_exist_ok=True)
    clone.run("dvc", "pull", "--allow-missing")
    assert clone.run_stages("repro") == {"check", "fetch@rocstories"}

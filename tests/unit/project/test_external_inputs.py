"""The `check` stage, called in this process."""

import json
import logging
from pathlib import Path

import pytest

from hinting.core.errors import HintingError
from hinting.core.params import ParamsFile
from hinting.core.stage_inputs import open_stage_params
from hinting.project.scaffold import create_project
from stages import check
from tests.utils.project import TemporaryProject

PROMPT = "{story} {sentence} {relation}\n{hint}"


@pytest.fixture
def project(tmp_path, monkeypatch):
    create_project(tmp_path, "demo")
    monkeypatch.chdir(tmp_path)
    return TemporaryProject(tmp_path)


def run_check():
    check.main(ParamsFile())


@pytest.mark.parametrize("path", ["models/paracomet_t5-hint-0", "./models", "exports/best"])
@pytest.mark.parametrize("role", ["pretrained", "checkpoint"])
def test_check_refuses_a_model_that_the_pipeline_writes(project, role, path):
    with project.edit_params() as params:
        params["export"] = {"best": "glucose_t5-hint-1"}
        if role == "pretrained":
            params["experiments"]["glucose_t5"]["model"]["pretrained"] = path
        else:
            params["systems"] = {"earlier": {"experiment": "glucose_t5", "checkpoint": path}}
    with pytest.raises(HintingError, match=f"{path} holds an output of the stage .* Copy it"):
        run_check()


def test_unpinned_model_is_fingerprinted_and_loaded_by_its_commit(project, monkeypatch):
    with project.edit_params() as params:
        params["experiments"]["glucose_t5"]["model"]["pretrained"] = "lab/base"
        params["systems"] = {
            "chat": {"experiment": "glucose_t5", "model": "lab/chat@v2", "prompt": PROMPT}
        }
        params["align"]["dense"]["encoder"] = "lab/unused"
    for commit in ("a" * 40, "b" * 40):
        monkeypatch.setattr(
            "hinting.project.external_inputs.resolve_revision",
            lambda name, commit=commit: f"{name.partition('@')[0]}@{commit}",
        )
        run_check()
        models = Path("data/external/models")
        hub_id = models / "experiments.glucose_t5.model.pretrained/hub_id"
        assert hub_id.read_text() == f"lab/base@{commit}\n"
        assert Path("data/links/systems/chat").read_text() == f"lab/chat@{commit}\n"
        assert (models / "align.dense.encoder/hub_id").read_text() == "unused\n"
        monkeypatch.setenv("DVC_STAGE", "train@glucose_t5-hint-0")
        with open_stage_params() as params:
            assert params.get("experiments.glucose_t5.model.pretrained") == f"lab/base@{commit}"
            assert params.get("systems.chat.model") == f"lab/chat@{commit}"


def test_data_of_an_unused_task_need_not_be_in_fetch(project):
    with project.edit_params() as params:
        params["data"].update(atomic="data/raw/atomic", gold="data/raw/paracomet_gold/gold.jsonl")
    with pytest.raises(HintingError, match="nothing in `fetch` provides"):
        run_check()
    with project.edit_params() as params:
        params["experiments"] = {"glucose_t5": params["experiments"]["glucose_t5"]}
    run_check()
    stages = json.loads(Path("data/fingerprints/stages.json").read_bytes())["stages"]
    missing = [path for path in stages["align_heuristic"]["deps"] if not Path(path).exists()]
    assert missing == ["data/wordnet.zip"]


def test_check_names_the_parts_that_an_experiment_hints_instead(project, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("hinting"), "propagate", True)
    project.replace_text("params.yaml", "  parts: null", "  parts: [general]")
    run_check()
    assert "the experiment paracomet_t5 hints subject, relation, object" in caplog.text
    assert "glucose_t5" not in caplog.text


@pytest.fixture
def checked_project(project, monkeypatch):
    run_check()
    monkeypatch.setenv("DVC_STAGE", "prepare_glucose")
    return project


@pytest.mark.parametrize(
    ("path", "old", "new", "name"),
    [
        ("params.yaml", "min_quality: null", "min_quality: 2", "glucose.min_quality in params"),
        (
            "hinting/data/readers/glucose.py",
            '"""',
            '"""Edited. ',
            "hinting/data/readers/glucose.py",
        ),
    ],
)
def test_stage_does_not_start_after_an_edit_that_check_missed(
    checked_project, path, old, new, name
):
    checked_project.replace_text(path, old, new)
    with pytest.raises(HintingError, match=f"^{name}.* changed"), open_stage_params():
        pytest.fail("the stage started")


def test_stage_ignores_edits_to_the_inputs_of_other_stages(checked_project):
    with open_stage_params() as params:
        checked_project.replace_text("params.yaml", "  p: 0.5", "  p: 0.1")
        checked_project.replace_text("hinting/training/trainer.py", '"""', '"""Edited. ')
        checked_project.replace_text("data/sample/atomic.csv", "PersonX", "PersonZ")
    assert params.get("hint.p") == 0.5


def test_stage_fails_after_a_reverted_edit_to_its_data(checked_project):
    path = Path("data/sample/glucose_train.csv")
    content = path.read_bytes()
    with pytest.raises(HintingError, match=f"^{path} changed"), open_stage_params():
        path.write_bytes(b"")
        path.write_bytes(content)

import json

import pytest

import hinting
from tests.utils.project import TemporaryProject
from tests.utils.tiny_verifier import build_tiny_verifier, write_labeled_data


@pytest.mark.system
def test_verifier_is_fitted_scored_and_removed_with_its_entry(tiny_models, tmp_path):
    encoder = build_tiny_verifier(tiny_models, tmp_path / "verifier") / "encoder"
    root = tmp_path / "project"
    project = TemporaryProject.create_tiny(root, tiny_models, {"glucose_t5": "t5"}, ["none"])
    write_labeled_data(root / "labels")
    with project.edit_params() as params:
        paths = {"pasta": "labels/pasta", "ckbp": "labels/ckbp.csv"}
        glucose = params["data"]["glucose_train"]
        params["verifiers"] = {"own": {"encoder": str(encoder), "glucose": glucose, **paths}}
    assert "train@" not in project.run("hinting", "run", "evaluate_verifier")

    scores = json.loads((root / "metrics/verifiers/own/test.json").read_bytes())
    assert [scores[name]["statements"] for name in ("pasta", "ckbp")] == [40, 32]
    assert scores["ckbp"]["relation_auc"] > 90
    assert (root / "metrics/verifiers/own/calibration.png").exists()
    verifier = hinting.load_verifier(root / "verifiers/own")
    true, false = (
        verifier.verify("Alex run 3 lap.", f"As a result, Alex is {text}.")
        for text in ("tired", "a fish")
    )
    assert true > false
    assert project.get_status("evaluate_verifier") == {}

    with project.edit_params() as params:
        del params["verifiers"]
    project.run("hinting", "run", "check")
    assert "verifier@" not in (root / "dvc.lock").read_text()

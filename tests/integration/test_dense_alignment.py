"""Dense alignment beside the heuristic in one project, and on its own."""

import json
from copy import deepcopy

import pytest

from tests.utils.project import TemporaryProject, select_trained_runs

pytestmark = pytest.mark.system


def read_alignment_metrics(project):
    return json.loads((project.root / "metrics/alignment.json").read_bytes())


@pytest.fixture
def project(tmp_path, tiny_models):
    project = TemporaryProject.create_tiny(tmp_path, tiny_models, {"paracomet_t5": "t5"}, ["none"])
    with project.edit_params() as params:
        params["align"].update(validation_events=10, test_events=12)
    return project


def test_dense_experiment_joins_a_project_and_is_compared(project):
    project.run("hinting", "run", "--jobs=1")
    heuristic_metrics = read_alignment_metrics(project)
    with project.edit_params() as params:
        experiments = params["experiments"]
        experiments["dense"] = deepcopy(experiments["paracomet_t5"]) | {"align_method": "dense"}
    stages = project.run_stages("repro")
    assert select_trained_runs(stages) == {"dense-none-0"}
    assert "align_dense" in stages
    assert not stages & {"align_heuristic", "augment@paracomet_t5-none-0"}

    metrics = read_alignment_metrics(project)
    dense_metrics = metrics.pop("dense")
    assert metrics == heuristic_metrics
    assert metrics["label_items"] == dense_metrics["label_items"] == 10
    assert dense_metrics["label_meteor"] != metrics["label_meteor"]
    assert "| ATOMIC aligned to stories (dense) |" in project.report
    assert "### atomic_events" in project.report
    output = project.run("hinting", "compare", "paracomet_t5/none", "dense/none", "--json")
    assert "test_atomic_events_meteor" in output

    with project.edit_params() as params:
        params["align"]["method"] = "dense"
        params["experiments"]["paracomet_t5"]["align_method"] = "heuristic"
        params["align"]["dense"]["story_weight"] = 5
    stages = project.run_stages("repro", "augment")
    assert {name for name in stages if name.startswith(("align_", "augment"))} == {
        "align_dense",
        "augment@dense-none-0",
    }
    assert read_alignment_metrics(project)["heuristic"] == heuristic_metrics


def test_dense_project_loads_no_reranker_and_repeats(project):
    with project.edit_params() as params:
        params["align"].update(method="dense", reranker="nobody/nothing")
    project.run("dvc", "repro", "splits")
    assert read_alignment_metrics(project)["label_coverage"] > 0
    project.commit_all()
    project.run("dvc", "repro", "--force", "splits")
    assert project.run("git", "status", "--porcelain") == ""

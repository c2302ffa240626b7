"""Which edits retrain which runs."""

import io

import pandas as pd
import pytest

from tests.utils.project import select_trained_runs

HINTED_RUN, UNHINTED_RUN = "glucose_t5-hint-0", "glucose_t5-none-0"


def test_editing_the_model_card_or_an_error_message_reruns_no_model_stage(glucose_project):
    glucose_project.replace_text("hinting/modeling/model_card.py", "## Limits", "## Limitations")
    glucose_project.replace_text("hinting/core/errors.py", "error: ", "Error: ")
    glucose_project.replace_text("hinting/reporting/report.py", "take a hint?", "take hints?")
    assert glucose_project.run_stages("repro") == {"check", "report"}
    assert glucose_project.report.startswith("# Can language models take hints?")


def test_editing_another_task_retrains_nothing(glucose_project):
    glucose_project.replace_text("hinting/tasks/paracomet.py", '"source: "', '"story: "')
    stages = glucose_project.run_stages("repro", "train")
    assert f"augment@{HINTED_RUN}" in stages
    assert select_trained_runs(stages) == set()


def test_editing_the_trainer_invalidates_every_run(glucose_project):
    glucose_project.replace_text("hinting/training/step.py", "fused=True", "fused=False")
    glucose_project.run("dvc", "repro", "check")
    assert set(glucose_project.get_status()) == {f"train@{HINTED_RUN}", f"train@{UNHINTED_RUN}"}


def test_editing_the_hint_sampler_invalidates_hinted_runs(glucose_project):
    glucose_project.replace_text("hinting/hints/selectors.py", '"hints"', '"other hints"')
    glucose_project.run_stages("repro", "augment")
    assert select_trained_runs(glucose_project.get_status()) == {HINTED_RUN}


@pytest.mark.system
def test_ablation_retrains_only_hinted_runs(glucose_project):
    stages = glucose_project.run_stages("exp", "run", "-S", "hint.p=0.3", "aggregate")
    assert select_trained_runs(stages) == {HINTED_RUN}
    table = pd.read_csv(io.StringIO(glucose_project.run("dvc", "exp", "show", "--csv")))
    assert set(table["hint.p"]) == {0.5, 0.3}
    assert "glucose_t5.hint.meteor" in table


@pytest.mark.system
def test_seed_is_added_and_dropped_without_touching_other_runs(glucose_project, tmp_path):
    project = glucose_project
    with project.edit_params() as params:
        params["seeds"] = [0, 1]
    new_runs = {"glucose_t5-none-1", "glucose_t5-hint-1"}
    assert select_trained_runs(project.run_stages("repro")) == new_runs
    assert set(pd.read_csv(project.root / "metrics/runs.csv").seed) == {0, 1}

    with project.edit_params() as params:
        params["seeds"] = [0]
    assert select_trained_runs(project.run_stages("repro")) == set()
    assert list(project.root.glob("outputs/**/*-1.*")) == []
    assert "hint-1" not in (project.root / "dvc.lock").read_text()

    clone = project.push_and_clone(tmp_path)
    clone.run("dvc", "pull", "--allow-missing")
    # `check` links the local base model, and raw data is never pushed.
    assert clone.run_stages("repro") == {"check", "fetch@rocstories"}
    assert clone.get_status() == {}
    weights = f"models/{HINTED_RUN}/model.safetensors"
    assert (clone.root / weights).read_bytes() == (project.root / weights).read_bytes()
    assert clone.read_metric_files() == project.read_metric_files()

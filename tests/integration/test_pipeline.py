"""Real DVC commands on a reproduced GLUCOSE project."""

import json
import re
import shutil

import pandas as pd
import pytest

import hinting
from hinting.data.io.parquet import read_rows
from tests.utils.project import parse_executed_stages, select_trained_runs


def test_repro_runs_every_stage_to_the_report(reference_project):
    log = reference_project.root.with_suffix(".log").read_text()
    stages = parse_executed_stages(log)

    assert select_trained_runs(stages) == {"glucose_t5-none-0", "glucose_t5-hint-0"}
    assert {stage.partition("@")[0] for stage in stages} >= {
        *("check", "wordnet", "prepare_glucose", "augment", "queries", "preflight", "train"),
        *("predict", "baselines", "evaluate", "control", "aggregate", "report"),
    }
    assert log.count("device: cpu, precision: fp32") == 5  # preflight, train and predict.
    expected = {"bleu", "meteor", "rougeL", "control_bleu", "validation_bleu", "validation_loss"}
    assert expected <= set(reference_project.summary["glucose_t5"]["hint"])
    for text in (
        "not results",
        "Not tested: one seed",
        "| *baseline* | copy | 100.0 | 100.0 |",
        "| *the paper's T5-base* | none | 76.0 | 80.7 |",
        "| glucose_t5 | none, constrained | 100.0 | 100.0 |",
    ):
        assert text in reference_project.report


def test_compare_reads_a_commit_from_the_cache(glucose_project):
    (glucose_project.root / "outputs/scores/glucose_t5/quality.parquet").unlink()
    command = ("hinting", "compare", "HEAD:glucose_t5/none", "HEAD:glucose_t5/hint")
    result = json.loads(glucose_project.run(*command, "--json", "--examples=1"))
    means = glucose_project.summary["glucose_t5"]
    for metric in ("meteor", "control_bleu"):
        expected = means["hint"][metric] - means["none"][metric]
        assert result[metric]["difference"] == pytest.approx(expected, abs=0.002)

    shutil.rmtree(glucose_project.root / ".dvc/cache")
    for side, message in (
        ("HEAD:glucose_t5/none", "is not in DVC's cache"),
        ("HEAD^:glucose_t5/none", "HEAD^ has no scores"),
        ("nowhere:glucose_t5/none", "unknown Git revision 'nowhere'"),
    ):
        (line,) = glucose_project.run("hinting", "compare", side, side, ok=False).splitlines()
        assert message in line


def test_glucose_project_never_aligns(glucose_project):
    assert json.loads((glucose_project.root / "metrics/alignment.json").read_bytes()) == {}
    graph = glucose_project.run("dvc", "dag", "--dot", "report")
    assert "prepare_glucose" in graph
    assert not re.search("align|prepare_assertions|fetch", graph)


def test_training_set_holds_the_models_exact_inputs(reference_project):
    model = hinting.load(reference_project.root / "models/glucose_t5-hint-0", "fp32")
    rows = list(read_rows(reference_project.root / "data/augmented/glucose_t5/hint-0.parquet"))
    assert [row["input"] for row in rows] == [model.format_prompt(to_question(row)) for row in rows]
    assert 0 < sum("hint:" in row["input"] for row in rows) < len(rows)


def to_question(row):
    hint = dict(zip(row["hint_parts"], row["hint_texts"], strict=True))
    return hinting.Question(row["sentences"], row["index"] + 1, row["relation"], hint)


def test_library_gives_the_pipelines_outputs(reference_project):
    directory = reference_project.root / "models/glucose_t5-hint-0"
    model = hinting.load(directory, "fp32")
    rows = read_rows(reference_project.root / "outputs/predictions/glucose_t5/hint-0.parquet")
    untagged_rows = [row for row in rows if not row["hint_rewording"]]
    for row in untagged_rows:
        [[answer]] = model.infer_batch([to_question(row)], free=not row["constrained"])
        assert (model.format_prompt(to_question(row)), answer.text) == (row["input"], row["output"])
    assert {row["constrained"] for row in untagged_rows} == {False, True}
    assert reference_project.summary["glucose_t5"]["none"]["constrained_control_exact"] == 100
    assert "model-written sample" in (directory / "README.md").read_text()


def test_ratings_reach_the_report_and_stay_out_of_git(glucose_project):
    project = glucose_project
    assert "There are no ratings" in project.report
    project.run("hinting", "study", "draw", "--items=3")
    sheet = pd.read_csv(project.root / "study/batch.csv")
    sheet.assign(rating=4).to_csv(project.root / "study/test-rater.csv", index=False)
    assert "added: 6" in project.run("hinting", "study", "add", "study/test-rater.csv")

    assert project.run_stages("repro") == {"report"}
    assert "| glucose_t5 | hint | 4.00 | 100.0% | – | 3 | 3 |" in project.report
    untracked = project.run("git", "status", "--porcelain", "data/ratings", "study").split()
    assert untracked[1::2] == ["data/ratings/key.json.dvc", "data/ratings/ratings.json.dvc"]


def test_second_repro_runs_nothing(glucose_project):
    assert glucose_project.run_stages("repro") == set()


def test_model_is_a_hard_link_into_the_cache(reference_project):
    weights = reference_project.root / "models/glucose_t5-hint-0/model.safetensors"
    assert weights.stat().st_nlink > 1


def test_plots_show_loss_curves(glucose_project):
    plots = glucose_project.run("dvc", "plots", "show", "--json")
    assert "metrics/curves/plots/custom/glucose_t5-hint.json" in plots
    assert '"split": "validation"' in plots


def test_check_rejects_a_bad_parameter_before_training(glucose_project):
    output = glucose_project.run("dvc", "exp", "run", "-S", "hint.p=1.5", ok=False)
    assert "params.yaml: hint.p: Input should be less than or equal to 1, not 1.5" in output
    assert "Traceback" not in output
    assert parse_executed_stages(output) == {"check"}


@pytest.mark.system
def test_preflight_stops_a_run_whose_targets_would_be_cut(glucose_project):
    lengths = json.loads((glucose_project.root / "metrics/lengths/glucose_t5.json").read_bytes())
    assert lengths["truncated_test_targets"] == 40
    setting = "experiments.glucose_t5.examples.truncate_targets=false"
    output = glucose_project.run("dvc", "exp", "run", "--temp", "-S", setting, ok=False)
    assert re.search(r"max_target_tokens, which is 6\. The longest, .* needs \d+", output)
    assert select_trained_runs(parse_executed_stages(output)) == set()

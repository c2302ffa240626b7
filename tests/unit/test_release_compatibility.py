"""Files written by the releases 0.1.0 and d9b902f still load, and reproduce their results."""

import csv
import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import yaml
from dvc.repo import Repo
from typer.testing import CliRunner

import hinting
from hinting.cli import app
from hinting.core.datatypes import Hint
from hinting.core.params import ParamsFile
from hinting.core.paths import Run
from hinting.experiments.compare import StoredSystem
from hinting.human_eval.ratings import Rating, RatingItem, load_records
from hinting.human_eval.summary import summarize_ratings
from hinting.modeling.config import ModelConfig
from hinting.modeling.metadata import ModelMetadata
from hinting.project.migration import migrate_params
from hinting.project.schema import PipelineConfig
from hinting.tasks.registry import TASKS
from hinting.training.config import TrainConfig
from hinting.training.job import TrainingJob
from tests.utils.project import TemporaryProject
from tests.utils.released_project import RELEASE_COMMIT, create_released_project
from tests.utils.tiny_models import (
    OPTIMIZATION_CONFIG,
    RELEASE_FIXTURES,
    ROOT,
    write_training_files,
)

D9B902F_FIXTURES = RELEASE_FIXTURES.with_name("release_d9b902f")
for_each_release = pytest.mark.parametrize(
    "directory", [RELEASE_FIXTURES, D9B902F_FIXTURES], ids=lambda path: path.name
)


def read_fixture(name, directory=RELEASE_FIXTURES):
    return json.loads((directory / name).read_bytes())


def assert_contains(actual, expected):
    """Assert that `actual` has every key of `expected` at every depth, with the same value."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    else:
        assert actual == expected


@for_each_release
@pytest.mark.parametrize("name", ["glucose_t5", "paracomet_gpt2"])
def test_released_model_matches_pinned_outputs(directory, name):
    model = hinting.load(directory / name, "fp32")
    cases = read_fixture("outputs.json", directory)[name]
    assert len(cases) == 6
    for case in cases:
        assert model.format_prompt(hinting.Question(**case["question"])) == case["prompt"]
        answers, expected = model.infer(**case["question"], **case["options"]), case["answers"]
        if name == "glucose_t5" and "top" in case["options"]:
            # The releases could return one inference several times, with other general rules.
            assert len({answer.parts["specific.object"] for answer in answers}) == len(answers)
            answers, expected = answers[:1], expected[:1]
        assert [(answer.text, answer.score) for answer in answers] == [
            (answer["text"], pytest.approx(answer["score"], abs=1e-3)) for answer in expected
        ]


@for_each_release
@pytest.mark.parametrize("name", ["glucose_t5", "paracomet_gpt2"])
def test_released_metadata_is_read_whole(directory, name, tmp_path):
    metadata = ModelMetadata.read(directory / name)
    metadata.write(tmp_path)
    expected = read_fixture("hinting.json", directory / name)
    assert_contains(read_fixture("hinting.json", tmp_path), expected)
    assert (metadata.train_threads, metadata.train_device) == (None, None)


def test_released_verifier_matches_pinned_plausibilities(monkeypatch):
    monkeypatch.chdir(ROOT)  # Its encoder's path is relative.
    cases = read_fixture("plausibilities.json", D9B902F_FIXTURES)
    verifier = hinting.load_verifier(D9B902F_FIXTURES / "verifier")
    actual = verifier.verify_batch((case["story"], case["statement"]) for case in cases)
    assert len(actual) == 4
    assert actual == pytest.approx([case["plausibility"] for case in cases], abs=1e-3)


def test_released_scores_give_the_pinned_means_and_examples(tmp_path, monkeypatch):
    shutil.copytree(D9B902F_FIXTURES / "scores", tmp_path / "outputs/scores")
    shutil.copy(ROOT / "dvc.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)
    arguments = ["compare", "glucose_t5/none", "glucose_t5/hint", "--json", "--examples=2"]
    actual = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)

    expected = read_fixture("comparison.json", D9B902F_FIXTURES)
    assert actual.pop("examples") == expected.pop("examples")
    assert {"bleu", "control_bleu", "probe_exact_foreign"} <= expected.keys() == actual.keys()
    for metric, statistics in expected.items():
        for key in ("a", "b", "difference"):
            assert actual[metric][key] == pytest.approx(statistics[key], abs=1e-4), metric
    assert actual["bleu"]["p_t_test"] == pytest.approx(expected["bleu"]["p_t_test"], abs=1e-4)

    # The release's interval was a percentile interval, which the resamples must still give.
    a_resamples, b_resamples = (
        StoredSystem.from_name(Path(), name).read_side().runs.query("metric == 'bleu'").resamples
        for name in arguments[1:3]
    )
    differences = np.mean(list(b_resamples), axis=0) - np.mean(list(a_resamples), axis=0)
    assert np.quantile(differences, [0.025, 0.975]).tolist() == pytest.approx(
        expected["bleu"]["interval_bootstrap"], abs=1e-4
    )


def test_released_params_with_every_section_are_read_whole(monkeypatch):
    monkeypatch.chdir(ROOT)
    path = D9B902F_FIXTURES / "params.yaml"
    actual = json.dumps(asdict(ParamsFile(path).load("", PipelineConfig)), default=str)
    expected = yaml.safe_load(path.read_bytes())
    assert len(expected) == 18
    assert all(expected.values())
    assert_contains(json.loads(actual), expected)


def test_released_project_has_the_released_files(tmp_path):
    project = create_released_project(tmp_path)
    assert project.run("git", "status", "--porcelain") == ""
    assert project.params["configs"] == ["none", "hint", "hint_syn_ant"]
    for name in ("dvc.yaml", "hinting/training/trainer.py"):
        expected = TemporaryProject(ROOT).run("git", "show", f"{RELEASE_COMMIT}:{name}")
        assert (project.root / name).read_text(encoding="utf-8") == expected


@pytest.mark.parametrize(
    ("name", "task_name", "max_target_tokens"),
    [("glucose_t5", "paracomet", 32), ("paracomet_gpt2", "glucose", 128)],
)
def test_training_matches_pinned_losses(
    glucose_examples, paracomet_examples, tmp_path, monkeypatch, name, task_name, max_target_tokens
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HINTING_DEVICE", "cpu")
    task, examples = (
        TASKS[task_name],
        {"glucose": glucose_examples, "paracomet": paracomet_examples}[task_name][:16],
    )
    validation = examples[:4]
    examples[1::2] = [
        example.with_hint(
            Hint.from_assertion(task.parse_reference(example), [task.get_inferred_part(example)])
        )
        for example in examples[1::2]
    ]
    model_config = ModelConfig(str(RELEASE_FIXTURES / name), 256, max_target_tokens, 2)
    write_training_files(tmp_path, task_name, model_config, examples, validation, epochs=2)
    train_config = TrainConfig("fp32", "fp32", False, 1)
    job = TrainingJob(Run("e", "hint", 0), 2, model_config, OPTIMIZATION_CONFIG, train_config)
    job(*map(Path, ("train_set", "validation_set", "dataset_metadata", "model", "curve")))

    _, *loss_rows = csv.reader(Path("curve").read_text().splitlines())
    assert [(int(step), split, float(loss)) for step, split, loss in loss_rows] == [
        (step, split, pytest.approx(loss, abs=2e-3))
        for step, split, loss in read_fixture("loss_curves.json")[name]
    ]


def test_released_ratings_match_pinned_summary():
    key = load_records(RELEASE_FIXTURES / "key.json", RatingItem)
    ratings = load_records(RELEASE_FIXTURES / "ratings.json", Rating)
    assert [item._asdict() for item in key] == read_fixture("key.json")["rows"]
    assert [rating._asdict() for rating in ratings] == read_fixture("ratings.json")["rows"]
    assert {
        run.variant: (summary.ratings, round(summary.rating, 3), round(summary.alpha, 3))
        for run, summary in summarize_ratings(key, ratings).items()
    } == {"none": (6, 4.0, 0.167), "hint": (6, 2.333, -0.087), "hint_syn_ant": (6, 3.667, 1.0)}


def test_released_params_are_valid(monkeypatch):
    monkeypatch.chdir(ROOT)
    pipeline_config = ParamsFile(RELEASE_FIXTURES / "params.yaml").load("", PipelineConfig)
    assert len(pipeline_config.runs) == 18
    assert pipeline_config.hint.p == 0.5
    assert pipeline_config.experiments["glucose_t5"].model.max_target_tokens == 96
    assert pipeline_config.watch == {"bleu": 10, "meteor": 10, "control_bleu": 15}


@pytest.mark.parametrize(
    ("directory", "run_count"), [(RELEASE_FIXTURES, 18), (D9B902F_FIXTURES, 12)]
)
def test_released_params_expand_the_pipeline(tmp_path, directory, run_count):
    shutil.copy(ROOT / "dvc.yaml", tmp_path)
    path = Path(shutil.copy(directory / "params.yaml", tmp_path))
    path.write_text(migrate_params(path) or path.read_text())
    with Repo.init(str(tmp_path), no_scm=True) as repo:
        stages = repo.index.stages
        assert sum(stage.name.startswith("train@") for stage in stages) == run_count
        for dependency in (dependency for stage in stages for dependency in stage.params):
            dependency.get_hash()  # Raises for a missing key.

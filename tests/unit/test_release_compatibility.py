"""Files written by release 0.1.0 still load, and reproduce that release's results."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from dvc.repo import Repo

import hinting
from hinting.core.datatypes import Hint
from hinting.core.params import ParamsFile
from hinting.core.paths import Run
from hinting.human_eval.ratings import Rating, RatingItem, load_records
from hinting.human_eval.summary import summarize_ratings
from hinting.modeling.config import ModelConfig
from hinting.pipeline.schema import PipelineConfig
from hinting.tasks.registry import TASKS
from hinting.training.config import TrainConfig
from hinting.training.job import TrainingJob
from tests.utils.tiny_models import (
    OPTIMIZATION_CONFIG,
    RELEASE_FIXTURES,
    ROOT,
    write_training_files,
)


def read_fixture(name):
    return json.loads((RELEASE_FIXTURES / name).read_bytes())


@pytest.mark.parametrize("name", ["glucose_t5", "paracomet_gpt2"])
def test_released_model_matches_pinned_outputs(name):
    model = hinting.load(RELEASE_FIXTURES / name, "fp32")
    cases = read_fixture("outputs.json")[name]
    assert len(cases) == 6
    for case in cases:
        assert model.format_prompt(hinting.Question(**case["question"])) == case["prompt"]
        answers = model.infer(**case["question"], **case["options"])
        assert [(answer.text, answer.score) for answer in answers] == [
            (answer["text"], pytest.approx(answer["score"], abs=1e-3)) for answer in case["answers"]
        ]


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
        run.config: (summary.ratings, round(summary.rating, 3), round(summary.alpha, 3))
        for run, summary in summarize_ratings(key, ratings).items()
    } == {"none": (6, 4.0, 0.167), "hint": (6, 2.333, -0.087), "hint_syn_ant": (6, 3.667, 1.0)}


def test_released_params_are_valid(monkeypatch):
    monkeypatch.chdir(ROOT)
    pipeline_config = ParamsFile(RELEASE_FIXTURES / "params.yaml").load("", PipelineConfig)
    assert len(pipeline_config.runs) == 18
    assert pipeline_config.hint.p == 0.5
    assert pipeline_config.experiments["glucose_t5"].model.max_target_tokens == 96
    assert pipeline_config.watch == {"bleu": 10, "meteor": 10, "control_bleu": 15}


def test_released_params_expand_the_pipeline(tmp_path):
    shutil.copy(ROOT / "dvc.yaml", tmp_path)
    shutil.copy(RELEASE_FIXTURES / "params.yaml", tmp_path)
    with Repo.init(str(tmp_path), no_scm=True) as repo:
        stages = repo.index.stages
        assert sum(stage.name.startswith("train@") for stage in stages) == 18
        for dependency in (dependency for stage in stages for dependency in stage.params):
            dependency.get_hash()  # Raises for a missing key.

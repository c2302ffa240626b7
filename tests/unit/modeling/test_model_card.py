"""The card's hub metadata, and what a model inherits from the one that it continues."""

import json
from pathlib import Path

import pytest
from huggingface_hub import ModelCard

from hinting.core.paths import Run
from hinting.modeling.config import ModelConfig
from hinting.modeling.lineage import inherit_metadata
from hinting.modeling.metadata import ModelMetadata
from hinting.modeling.model_card import EvaluationResult, render_model_card, write_model_card
from hinting.training.config import TrainConfig
from hinting.training.job import TrainingJob
from tests.utils.tiny_models import (
    OPTIMIZATION_CONFIG,
    RELEASE_FIXTURES,
    TRAINING_METADATA,
    write_training_files,
)

HUB_MODEL = f"owner/base@{'a' * 40}"


def build_metadata(pretrained=HUB_MODEL, **training):
    training = TRAINING_METADATA | {"config": "hint"} | training
    return ModelMetadata("glucose", ModelConfig(pretrained, 256, 8, 1), training)


@pytest.mark.parametrize(
    ("licenses", "expected"),
    [
        (["CC BY-NC 4.0", "cc-by-nc-4.0"], "cc-by-nc-4.0"),
        (["mit", "cc-by-4.0"], "other"),
        (["mit", "unknown"], "other"),
        (["ask: the authors"], "other"),
        (["unknown"], "unknown"),
        ([], "unknown"),
    ],
)
def test_card_has_hub_metadata(licenses, expected):
    results = [EvaluationResult("pasta", 9, {"bleu": 12.5})]
    card = ModelCard(render_model_card(build_metadata(licenses=licenses), True, results))
    assert (card.data.base_model, card.data.language) == ("owner/base", "en")
    assert card.data.license == expected
    (result,) = card.data.eval_results
    assert (result.dataset_name, result.metric_type, result.metric_value) == ("pasta", "bleu", 12.5)
    assert "| `pasta` (9 items) | `bleu` | 12.5 |" in card.text


def test_metadata_is_inherited_over_generations():
    dataset = {"task": "glucose", "data": ["B"], "licenses": ["mit"], "relations": ["2"]}
    child = inherit_metadata(dataset, build_metadata(licenses=["cc-by-nc-4.0"]))
    assert child["relations"] == ["2", "1"]
    other_task = dataset | {"task": "assertions", "data": ["C"], "relations": ["because"]}
    grandchild = inherit_metadata(other_task, build_metadata("models/first", **child))
    assert grandchild["data"] == ["C", "B", "a test"]
    assert grandchild["licenses"] == ["mit", "cc-by-nc-4.0"]
    assert grandchild["relations"] == ["because"]
    assert [step["pretrained"] for step in grandchild["lineage"]] == [HUB_MODEL, "models/first"]
    card = ModelCard(render_model_card(build_metadata("models/second", **child), True))
    assert card.data.base_model == "owner/base"


def test_model_trained_from_a_released_model_keeps_its_history(
    glucose_examples, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    parent = RELEASE_FIXTURES / "glucose_t5"
    config, examples = ModelConfig(str(parent), 256, 8, 1), glucose_examples[:1]
    write_training_files(tmp_path, "glucose", config, examples, examples, epochs=1)
    train_config = TrainConfig("fp32", "fp32", False, 1)
    job = TrainingJob(Run("e", "none", 0), 1, config, OPTIMIZATION_CONFIG, train_config)
    job(*map(Path, ("train_set", "validation_set", "dataset_metadata", "model", "curve")))
    write_model_card(Path("model"))

    inherited = json.loads((parent / "hinting.json").read_bytes())["training"]
    training = ModelMetadata.read("model").training
    assert set(training["relations"]) == {*inherited["relations"], examples[0].relation}
    assert (training["data"], training["licenses"]) == (inherited["data"], ["unknown"])
    card = Path("model/README.md").read_text()
    assert "## Lineage" in card
    assert inherited["data"][0] in card

"""Tests of a model's exported copy, on a project with simulated predictions."""

from huggingface_hub import ModelCard

from hinting.core.fileio import write_json
from hinting.core.paths import Run
from hinting.modeling.config import ModelConfig
from hinting.modeling.metadata import ModelMetadata
from hinting.reporting.export import export_model


def test_export_model_counts_the_items_of_each_test_set(
    simulated_project, own_items, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "outputs").symlink_to(simulated_project.root / "outputs")
    run = Run("own", "hint", 1)
    training = {"epoch": 2, "dataset": "own", "config": "hint", "hint_position": "end"}
    training |= {"data": [], "recipe": {}, "relations": ["feels"]}
    write_json(run.model_directory / "config.json", {})
    config = ModelConfig("owner/base", 64, 16, 1)
    ModelMetadata("assertions", config, training).write(run.model_directory)

    export_model(run, tmp_path / "exported")

    card = ModelCard.load(tmp_path / "exported/README.md")
    assert "| `own` (40 items) | `meteor` |" in card.text
    assert f"| `other` ({len(own_items) - 40} items) | `meteor` |" in card.text
    assert {result.dataset_name for result in card.data.eval_results} == {"own", "other"}

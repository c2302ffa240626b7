"""A copy of a model with its scores. They are computed from `models/`, so they cannot be in it."""

import shutil
from pathlib import Path

from hinting.core.fileio import atomic_write
from hinting.core.paths import Run
from hinting.evaluation.run_scores import read_score_tables
from hinting.modeling.metadata import ModelMetadata
from hinting.modeling.model_card import EvaluationResult, write_model_card

_CARD_METRICS = (
    *("bleu", "meteor", "rouge1", "rouge2", "rougeL"),
    *("control_bleu", "probe_exact_own", "probe_exact_foreign"),
)


def export_model(run: Run, output_directory: Path) -> None:
    """Copy the last epoch of `run`, and write a card with its scores on each test set."""
    with atomic_write(output_directory) as directory:
        directory.mkdir()
        for path in filter(Path.is_file, run.model_directory.iterdir()):
            shutil.copyfile(path, directory / path.name)
        write_model_card(directory, _read_test_results(run))


def _read_test_results(run: Run) -> list[EvaluationResult]:
    metadata = ModelMetadata.read(run.model_directory)
    epoch, scores = metadata.training["epoch"], read_score_tables([run.experiment])
    scores = scores[
        scores["config"].eq(run.variant)
        & scores["seed"].eq(run.seed)
        & scores["epoch"].eq(epoch)
        & scores["dimension"].isna()
        & ~scores["constrained"]
        & scores["value"].notna()
    ]
    results = []
    for split, rows in scores[scores["split"].str.startswith("test")].groupby("split"):
        values = dict(zip(rows["name"], rows["value"], strict=True))
        results.append(
            EvaluationResult(
                split.partition("_")[2] or metadata.training["dataset"],
                rows["item_count"][rows["name"] == "meteor"].item(),
                {name: round(values[name], 2) for name in _CARD_METRICS if name in values},
            )
        )
    return results

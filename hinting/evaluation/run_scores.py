"""Reading the scores of every run and baseline from a project's outputs."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hinting.core.paths import ExperimentPaths, Run
from hinting.data.io.parquet import count_rows
from hinting.evaluation.statistics.significance import average_over_epochs

SCORE_FILES = ("quality.parquet", "control.parquet")
VALIDATION_LOSS = "validation_loss"
TRAINING_METRICS = (VALIDATION_LOSS, "train_examples")
"""Metrics of a run's training rather than its predictions. They have no bootstrap resamples."""
Summary = dict[str, dict[str, dict[str, float | None]]]
"""Means over seeds by experiment, configuration and metric. None marks an undefined score."""


def read_score_tables(
    experiments: Iterable[str], locate_file: Callable[[Path], Path] = Path
) -> pd.DataFrame:
    """Return the rows of `write_scores` for all `experiments`, with an `experiment` column."""
    return pd.concat(
        pd.read_parquet(locate_file(path)).assign(experiment=name)
        for name in experiments
        for path in map(ExperimentPaths(name).scores_directory.joinpath, SCORE_FILES)
    )


def get_item_scores_path(experiment: str) -> Path:
    return ExperimentPaths(experiment).scores_directory / "items.parquet"


def summarize_runs(runs: pd.DataFrame) -> Summary:
    """Average `runs` over seeds. It needs the columns experiment, config, metric and value."""
    summary: Summary = {}
    means = runs.groupby(["experiment", "config", "metric"], sort=False)["value"].mean(skipna=False)
    for (experiment, variant, metric), mean in means.items():
        value = None if math.isnan(mean) else round(mean, 3)
        summary.setdefault(experiment, {}).setdefault(variant, {})[metric] = value
    return summary


def collect_run_scores(root: Path, scores: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each run and metric, with the columns of `average_over_epochs`.

    It adds `TRAINING_METRICS` to the metrics in `scores`.
    """
    runs = average_over_epochs(scores[scores["seed"].notna()].astype({"seed": int}))
    keys = runs[["experiment", "config", "seed"]].drop_duplicates()
    rows = [
        key | {"metric": metric, "value": value, "resamples": np.empty(0)}
        for key in keys.to_dict("records")
        for metric, value in _read_training_metrics(root, Run(*key.values())).items()
    ]
    # Nullable dtypes keep integer columns from becoming floats where the new rows lack them.
    runs = runs.astype(dict.fromkeys(runs.select_dtypes("int64"), "Int64"))
    return pd.concat([runs, pd.DataFrame(rows)], ignore_index=True)


def tabulate_means(runs: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """Return a row for each system, named `EXPERIMENT/CONFIG`, with its means of `metrics`."""
    rows = [
        {"system": f"{experiment}/{system}", **means}
        for experiment, systems in summarize_runs(runs[runs["metric"].isin(metrics)]).items()
        for system, means in systems.items()
    ]
    return pd.DataFrame(rows, columns=["system", *metrics])


def _read_training_metrics(root: Path, run: Run) -> dict[str, float]:
    curve = pd.read_csv(root / run.loss_curve_path)
    final_loss = curve["loss"][curve["split"] == "validation"].iloc[-1]
    example_count = count_rows(root / run.train_set_path)
    return dict(zip(TRAINING_METRICS, (final_loss, example_count), strict=True))

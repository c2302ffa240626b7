"""The discrimination and calibration of plausibilities, against labels."""

import numpy as np
import pandas as pd
from scipy import stats

_BIN_COUNT = 10


def score_predictions(predictions: pd.DataFrame) -> dict[str, float]:
    """Return percentages, and the number of statements.

    `relation_auc` is the mean of each relation's AUC, weighted by its statements, which is CKBP's
    official metric. Unlike `auc`, it gains nothing from knowing how often a relation is true.
    """
    bins = bin_predictions(predictions)
    gaps = (bins["plausibility"] - bins["label"]).abs()
    scores = {
        "auc": _compute_auc(predictions),
        "accuracy": 100 * ((predictions["plausibility"] >= 0.5) == predictions["label"]).mean(),
        "calibration_error": 100 * np.average(gaps, weights=bins["count"]),
    }
    groups = [rows for _, rows in predictions.groupby("relation") if rows["label"].nunique() > 1]
    if len(groups) > 1:
        aucs = list(map(_compute_auc, groups))
        scores["relation_auc"] = np.average(aucs, weights=list(map(len, groups)))
    return {"statements": len(predictions)} | {k: round(float(v), 2) for k, v in scores.items()}


def bin_predictions(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the mean `plausibility`, mean `label` and `count` in each of ten equal intervals."""
    indices = (predictions["plausibility"] * _BIN_COUNT).astype(int).clip(upper=_BIN_COUNT - 1)
    return predictions.groupby(indices.to_numpy()).agg(
        plausibility=("plausibility", "mean"), label=("label", "mean"), count=("label", "size")
    )


def _compute_auc(predictions: pd.DataFrame) -> float:
    true, false = (predictions["plausibility"][predictions["label"] == v] for v in (True, False))
    return float(100 * stats.mannwhitneyu(true, false).statistic / (len(true) * len(false)))

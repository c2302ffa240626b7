"""Fitting the head: ridge regression, and Platt scaling on its cross-validated scores."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize, special

from hinting.core.datatypes import compute_stable_hash
from hinting.core.errors import HintingError
from hinting.verification.linear_head import LinearHead

Vector = NDArray[np.float64]

_FOLD_COUNT = 5
_PENALTIES = (100.0, 300.0, 1000.0, 3000.0, 10_000.0)
"""For standardized features. The one with the lowest cross-validated log loss is used."""


def fit_head(
    encoder: str, features: NDArray[np.float32], labels: Sequence[bool], groups: Sequence[str]
) -> tuple[LinearHead, Vector]:
    """Return the head, and each statement's probability from the folds that exclude its group.

    Args:
        encoder: The name to record in the head.
        features: Shape [count, feature_count].
        labels: Whether each statement is plausible.
        groups: The story of each statement. A story is in one fold only.
    """
    folds = np.array([int(compute_stable_hash(group), 16) % _FOLD_COUNT for group in groups])
    if len(set(folds)) < 2 or len(set(labels)) < 2:
        raise HintingError("the verifier needs more stories, with statements of both labels")
    mean, scale = features.mean(0, dtype=np.float64), features.std(0, dtype=np.float64) + 1e-6
    inputs, targets = (features - mean) / scale, np.array(labels) - np.mean(labels)
    gram, moments = inputs.T @ inputs, inputs.T @ targets
    scores = np.empty((len(_PENALTIES), len(targets)))
    for is_held_out in (folds == fold for fold in set(folds)):
        rows = inputs[is_held_out]
        fold_gram, fold_moments = gram - rows.T @ rows, moments - rows.T @ targets[is_held_out]
        for index, penalty in enumerate(_PENALTIES):
            scores[index, is_held_out] = rows @ _solve_ridge(fold_gram, fold_moments, penalty)
    scalings = [_fit_platt_scaling(row, np.array(labels)) for row in scores]
    best_index = min(range(len(_PENALTIES)), key=lambda index: scalings[index].fun)
    slope, intercept = scalings[best_index].x
    weights = slope * _solve_ridge(gram, moments, _PENALTIES[best_index]) / scale
    weights = weights.round(7)
    head = LinearHead(encoder, round(float(intercept - weights @ mean), 7), weights.tolist())
    return head, special.expit(slope * scores[best_index] + intercept)


def _solve_ridge(gram: Vector, moments: Vector, penalty: float) -> Vector:
    factor = linalg.cho_factor(gram + penalty * np.eye(len(gram)))
    return np.asarray(linalg.cho_solve(factor, moments))


def _fit_platt_scaling(scores: Vector, labels: NDArray[np.bool_]) -> optimize.OptimizeResult:
    """Return the slope and intercept as `x`, and their mean log loss as `fun`."""
    signs = np.where(labels, 1, -1)
    return optimize.minimize(
        lambda line: np.logaddexp(0, -signs * (line[0] * scores + line[1])).mean(), [1.0, 0.0]
    )

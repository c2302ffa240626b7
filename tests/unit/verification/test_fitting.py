import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from hinting.verification.fitting import fit_head
from hinting.verification.scoring import score_predictions


def test_fit_head_recovers_calibrated_probabilities():
    rng = np.random.default_rng(0)
    features = (3 + 5 * rng.standard_normal((8000, 4))).astype(np.float32)
    expected = expit((features[:, 0] - features[:, 1]) / 5 - 1)
    labels = rng.random(8000) < expected
    head, held_out = fit_head("e", features, labels.tolist(), list(map(str, range(8000))))
    for actual in (held_out, head.compute_probabilities(features)):
        assert np.abs(actual - expected).mean() < 0.02


def test_fit_head_holds_out_whole_stories():
    """Each story's statements are copies with a random label, so only a leak could predict it."""
    rng = np.random.default_rng(0)
    features = rng.standard_normal((200, 300)).astype(np.float32).repeat(8, 0)
    labels, groups = (rng.random(200) < 0.5).repeat(8), np.arange(200).repeat(8).astype(str)
    _, held_out = fit_head("e", features, labels.tolist(), groups.tolist())
    assert ((held_out > 0.5) == labels).mean() < 0.65


def test_score_predictions_matches_values_computed_by_hand():
    table = pd.DataFrame(
        {
            "plausibility": [0.9, 0.8, 0.7, 0.2, 0.2],
            "label": [True, False, True, True, False],
            "relation": list("aaabb"),
        }
    )
    assert score_predictions(table) == pytest.approx(
        {"statements": 5, "auc": 58.33, "accuracy": 60, "calibration_error": 36, "relation_auc": 50}
    )

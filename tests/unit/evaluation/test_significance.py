"""Tests of the t-test, the story bootstrap and the Holm correction."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import NormalIndPower, TTestPower

from hinting.core.datatypes import Example, Story
from hinting.evaluation.bootstrap import BootstrapSampler
from hinting.evaluation.contrasts import compare_with_other_systems, compare_with_unhinted
from hinting.evaluation.predictions import Prediction
from hinting.evaluation.significance import (
    SystemScores,
    apply_holm_correction,
    run_bootstrap_test,
    run_paired_tests,
)
from hinting.hints.config import HINT_VARIANTS

COLUMNS = ["experiment", "config", "seed", "metric", "value", "resamples"]


def make_runs(values):
    """Return a runs table for `values`, which has shape [variant_count, seed_count]."""
    rows = [
        ("experiment", variant, seed, "bleu", value, np.array([]))
        for variant, row in zip(HINT_VARIANTS, values, strict=False)
        for seed, value in enumerate(row)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


@pytest.mark.parametrize("seed_count", [2, 4, 9])
def test_paired_t_test_matches_scipy(seed_count):
    values = np.random.default_rng(seed_count).normal(50, 2, (5, seed_count))
    # Runs must be paired by seed, not by row order.
    shuffled = make_runs(values).sample(frac=1, random_state=0)
    tests = compare_with_unhinted(shuffled).set_index("config")
    for variant, row in zip(list(HINT_VARIANTS)[1:], values[1:], strict=True):
        expected, test = stats.ttest_rel(row, values[0]), tests.loc[variant]
        assert test.seeds_p == pytest.approx(expected.pvalue)
        assert (test.seeds_low, test.seeds_high) == pytest.approx(
            tuple(expected.confidence_interval())
        )
        assert test.difference == pytest.approx((row - values[0]).mean())
    assert list(tests.seeds_holm) == pytest.approx(multipletests(tests.seeds_p, method="holm")[1])


def test_holm_correction_ignores_nan_p_values():
    corrected = apply_holm_correction([0.01, math.nan, 0.04, 0.03])
    assert corrected == pytest.approx([0.03, math.nan, 0.06, 0.06], nan_ok=True)


@pytest.mark.parametrize(
    ("values", "note"), [([[1], [2]], "one seed"), ([[0.1, 0.2], [0.3, 0.4]], "no variance")]
)
def test_t_test_is_skipped_without_variance(values, note):
    (test,) = compare_with_unhinted(make_runs(values)).itertuples()
    assert test.note == note
    assert math.isnan(test.seeds_p)
    assert math.isnan(test.seeds_holm)
    assert not test.holds


def make_predictions(story_ids):
    return [
        Prediction(Example(str(index), Story(str(story_id), ()), 0, ""), "")
        for index, story_id in enumerate(story_ids)
    ]


def test_bootstrap_interval_matches_scipy():
    values = np.random.default_rng(0).normal(0.02, 0.1, 80)
    score = BootstrapSampler(20_000, seed=0).resample_mean_percent(
        make_predictions(range(80)), values
    )
    expected = stats.bootstrap([100 * values], np.mean, method="percentile", rng=0)
    test = run_bootstrap_test(score[0], score[1:])
    assert (test.low, test.high) == pytest.approx(tuple(expected.confidence_interval), abs=0.1)
    assert test.p == pytest.approx(stats.ttest_1samp(values, 0).pvalue, abs=0.01)


def test_bootstrap_is_invariant_to_duplicate_items_within_stories():
    values, bootstrap = np.random.default_rng(0).random(20), BootstrapSampler(50, seed=0)
    predictions = make_predictions(range(20))
    expected = bootstrap.resample_mean_percent(predictions, values)
    actual = bootstrap.resample_mean_percent(make_predictions([*range(20)] * 5), [*values] * 5)
    assert actual == pytest.approx(expected)
    other_seed_score = BootstrapSampler(50, seed=1).resample_mean_percent(predictions, values)
    assert other_seed_score != pytest.approx(expected)


def test_bootstrap_is_skipped_below_min_stories():
    score = BootstrapSampler(50, seed=0).resample_mean_percent(
        make_predictions([0, 1, 2] * 10), [0.5] * 30
    )
    assert score[0] == 50
    assert math.isnan(run_bootstrap_test(score[0], score[1:]).p)


def simulate_grids(
    grid_count, seed_noise, story_noise, effect=0.0, story_count=60, resample_count=400
):
    """Return the significance tests of simulated grids of five variants and four seeds.

    Args:
        grid_count: The number of independent grids, each of which is one experiment.
        seed_noise: The standard deviation of an offset that applies to a whole run.
        story_noise: The standard deviation of a zero-mean offset per variant and story, which is
            the same for every seed.
        effect: The true effect, which is added to the scores of the `hint` variant.
        story_count: The number of test stories.
        resample_count: The number of bootstrap resamples.
    """
    rng, rows = np.random.default_rng(0), []
    weights = (
        rng.multinomial(story_count, [1 / story_count] * story_count, resample_count) / story_count
    )
    for grid_index in range(grid_count):
        scores = rng.normal(50, 10, story_count) + rng.normal(0, 4, (5, 4, story_count))
        scores += rng.normal(0, seed_noise, (5, 4, 1))
        scores += rng.normal(0, story_noise, (5, 1, story_count))
        scores[1] += effect
        rows += [
            (grid_index, variant, seed, "bleu", run.mean(), weights @ run)
            for variant, runs in zip(HINT_VARIANTS, scores, strict=True)
            for seed, run in enumerate(runs)
        ]
    return compare_with_unhinted(pd.DataFrame(rows, columns=COLUMNS))


@pytest.mark.parametrize(("seed_noise", "story_noise"), [(0, 0), (1, 0), (0, 4), (0.5, 2)])
def test_familywise_false_positive_rate_is_at_most_alpha(seed_noise, story_noise):
    tests = simulate_grids(1000, seed_noise, story_noise)
    assert tests.groupby("experiment").holds.any().mean() <= 0.05


def test_compare_with_unhinted_detects_simulated_effect():
    detection_rates = simulate_grids(200, 0.5, 2, effect=5).groupby("config").holds.mean()
    assert detection_rates["hint"] > 0.9
    assert detection_rates.drop("hint").max() < 0.05


@pytest.mark.parametrize(("seed_noise", "story_noise"), [(2, 0), (0, 8)])
def test_detectable_difference_is_detected_at_about_the_stated_power(seed_noise, story_noise):
    null_tests = simulate_grids(200, seed_noise, story_noise)
    detectable = np.sqrt((null_tests.detectable**2).mean())
    rates = [
        simulate_grids(200, seed_noise, story_noise, effect).query("config == 'hint'").holds.mean()
        for effect in (detectable, detectable / 2)
    ]
    assert 0.7 < rates[0] < 0.9
    assert rates[1] < 0.4


def test_detectable_difference_matches_statsmodels():
    rng = np.random.default_rng(0)
    values, resamples = rng.normal(0, 2, 4), rng.normal(0, 0.1, 500)
    reference = SystemScores({None: 0}, np.zeros(500))
    tests = run_paired_tests(reference, SystemScores(dict(enumerate(values)), resamples))
    effect_size = tests.estimate_detectable_difference(4) / values.std(ddof=1)
    assert TTestPower().power(effect_size, 4, 0.05 / 4) == pytest.approx(0.8, abs=1e-3)
    tests = run_paired_tests(reference, SystemScores({None: 1}, resamples))
    effect_size = tests.estimate_detectable_difference() / resamples.std()
    assert NormalIndPower().power(effect_size, 1, 0.05, ratio=0) == pytest.approx(0.8, abs=1e-3)
    tests = run_paired_tests(reference, SystemScores({0: 1}, resamples))
    assert math.isnan(tests.estimate_detectable_difference())


def test_compare_with_other_systems_pairs_baselines_and_alignment_methods():
    values = np.random.default_rng(0).normal(50, 2, (3, 2, 4))
    experiments = {
        "heuristic": {"epochs": 1},
        "dense": {"epochs": 1, "align_method": "dense"},
        "longer": {"epochs": 2, "align_method": "dense"},
    }
    runs = pd.concat(
        make_runs(v).assign(experiment=n) for n, v in zip(experiments, values, strict=True)
    )
    baseline = pd.DataFrame([("dense", "copy", None, "bleu", 40, np.array([]))], columns=COLUMNS)
    tests = compare_with_other_systems(runs, baseline, experiments, "heuristic")

    assert tests[
        ["experiment", "config", "reference_experiment", "reference"]
    ].to_numpy().tolist() == [
        ["dense", "none", "dense", "copy"],
        ["dense", "hint", "dense", "copy"],
        ["dense", "none", "heuristic", "none"],
        ["dense", "hint", "heuristic", "hint"],
    ]
    expected = [
        *stats.ttest_1samp(values[1], 40, axis=1).pvalue,
        *stats.ttest_rel(values[1], values[0], axis=1).pvalue,
    ]
    assert list(tests.seeds_p) == pytest.approx(expected)
    tests = compare_with_other_systems(runs, baseline, experiments, "dense")
    assert set(tests.reference) == {"copy"}


def test_bootstrap_chunking_bounds_memory_and_preserves_scores(monkeypatch):
    values, bootstrap = np.random.default_rng(0).random(400), BootstrapSampler(5000, seed=0)
    expected = bootstrap.resample_mean_percent(make_predictions(range(400)), values)
    monkeypatch.setattr("hinting.evaluation.bootstrap._CHUNK_ELEMENTS", 10_000)
    tracemalloc.start()
    actual = bootstrap.resample_mean_percent(make_predictions(range(400)), values)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert actual == pytest.approx(expected)
    assert peak_bytes < 400 * 5000  # Unchunked float64 weights would take 8 bytes each.

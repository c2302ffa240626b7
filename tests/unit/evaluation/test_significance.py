"""Tests of the paired test, the story bootstrap and the Holm correction."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower

from benchmarks.significance import NOISE_MODELS, simulate_differences, simulate_rejection_rate
from hinting.core.datatypes import Example, Story
from hinting.evaluation.predictions import Prediction
from hinting.evaluation.statistics.bootstrap import BootstrapSampler
from hinting.evaluation.statistics.contrasts import list_families, tabulate_tests
from hinting.evaluation.statistics.pairing import RunScore, index_runs, pair_runs
from hinting.evaluation.statistics.significance import apply_holm_correction, run_paired_tests
from hinting.hints.selectors import VARIANTS

COLUMNS = ["experiment", "config", "seed", "metric", "value", "resamples"]


def run_report_tests(runs, table="significance", experiments=None, default_method="heuristic"):
    scores = index_runs(runs)
    return tabulate_tests(scores, list_families(scores, experiments or {}, default_method))[table]


def pair_with_zero(values, resamples, story_count, seeded=True):
    """Pair runs with an untrained reference whose scores are all 0."""
    reference = {None: RunScore(0, np.zeros(len(resamples[0])))}
    seeds = range(len(values)) if seeded else [None]
    runs = zip(seeds, values, resamples, strict=True)
    return pair_runs(reference, {s: RunScore(v, r, story_count=story_count) for s, v, r in runs})


def make_runs(values):
    """Return a runs table for `values`, which has shape [variant_count, seed_count]."""
    rows = [
        ("experiment", variant, seed, "bleu", value, np.full(20, value))
        for variant, row in zip(VARIANTS, values, strict=False)
        for seed, value in enumerate(row)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


@pytest.mark.parametrize("seed_count", [2, 4, 9])
def test_paired_t_test_matches_scipy(seed_count):
    values = np.random.default_rng(seed_count).normal(50, 2, (5, seed_count))
    # Runs must be paired by seed, not by row order.
    shuffled = make_runs(values).sample(frac=1, random_state=0)
    tests = run_report_tests(shuffled).set_index("config")
    for variant, row in zip(list(VARIANTS)[1:], values[1:], strict=True):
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
    (test,) = run_report_tests(make_runs(values)).itertuples()
    assert test.note == note
    assert math.isnan(test.seeds_p)
    assert math.isnan(test.seeds_holm)
    assert not test.holds


def make_predictions(story_ids):
    return [
        Prediction(Example(str(index), Story(str(story_id), ()), 0, ""), "")
        for index, story_id in enumerate(story_ids)
    ]


@pytest.mark.parametrize("story_count", [10, 80])
def test_story_interval_matches_scipy(story_count):
    values = np.random.default_rng(0).normal(0.02, 0.1, story_count)
    predictions = make_predictions(range(story_count))
    score = BootstrapSampler(20_000, seed=0).resample_mean(predictions, values, scale=100)
    (test,) = run_paired_tests([pair_with_zero(score[:1], [score[1:]], story_count, seeded=False)])
    expected = stats.ttest_1samp(100 * values, 0)
    assert (test.low, test.high) == pytest.approx(tuple(expected.confidence_interval()), abs=0.1)
    assert test.p == test.stories_p == pytest.approx(expected.pvalue, abs=0.01)


def test_interval_adds_both_variances_and_counts_shared_noise_once():
    rng = np.random.default_rng(0)
    scores = rng.normal(4, 3, (5, 1)) + rng.normal(0, 9, 30) + rng.normal(0, 12, (5, 30))
    bootstrap, predictions = BootstrapSampler(20_000, seed=0), make_predictions(range(30))
    runs = np.array([bootstrap.resample_mean(predictions, row / 100, scale=100) for row in scores])
    (test,) = run_paired_tests([pair_with_zero(runs[:, 0], runs[:, 1:], 30)])

    # The mean squares of a two-way analysis of variance, each divided by the cell count.
    seed_variance, story_variance = (stats.sem(scores.mean(axis)) ** 2 for axis in (1, 0))
    residuals = scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean()
    shared_variance = (residuals**2).sum() / (4 * 29) / scores.size
    for alpha, expected in ((0.05, test.high - test.difference), (test.p, abs(test.difference))):
        seed_t, story_t = stats.t.isf(alpha / 2, [4, 29])
        squared = seed_t**2 * seed_variance + story_t**2 * (story_variance - shared_variance)
        assert math.sqrt(squared) == pytest.approx(expected, rel=0.01)


def test_tied_seeds_keep_the_variance_of_their_outputs():
    resamples = np.random.default_rng(0).normal(5, 1, (2, 500))
    (test,) = run_paired_tests([pair_with_zero([5, 5], resamples, 50)])
    assert test.stories_p < 0.001
    assert test.p > 0.05


def test_bootstrap_is_invariant_to_duplicate_items_within_stories():
    values, bootstrap = np.random.default_rng(0).random(20), BootstrapSampler(50, seed=0)
    predictions = make_predictions(range(20))
    expected = bootstrap.resample_mean(predictions, values, scale=100)
    actual = bootstrap.resample_mean(make_predictions([*range(20)] * 5), [*values] * 5, scale=100)
    assert actual == pytest.approx(expected)
    other_seed_score = BootstrapSampler(50, seed=1).resample_mean(predictions, values, scale=100)
    assert other_seed_score != pytest.approx(expected)


@pytest.mark.parametrize("story_count", [1, 3])
def test_bootstrap_is_skipped_below_min_stories(story_count):
    score = BootstrapSampler(50, seed=0).resample_mean(
        make_predictions([*range(story_count)] * (30 // story_count)), [0.5] * 30, scale=100
    )
    assert score[0] == 50
    (test,) = run_paired_tests([pair_with_zero([50, 51], [score[1:]] * 2, story_count)])
    assert (test.note, test.holds) == ("too few stories or resamples", False)


@pytest.mark.parametrize("seed_count", [2, 4, 8, 20])
@pytest.mark.parametrize("noise", NOISE_MODELS)
def test_false_positive_rate_is_at_most_alpha(seed_count, noise):
    rate = simulate_rejection_rate(NOISE_MODELS[noise], seed_count, trial_count=1000)
    assert rate <= stats.binom.ppf(0.999, 1000, 0.05) / 1000


@pytest.mark.parametrize("seed_count", [2, 8])
def test_run_paired_tests_agrees_with_the_vectorized_simulation(seed_count):
    noise, options = NOISE_MODELS["both, and items"], {"trial_count": 50, "effect": 3}
    values, resamples = simulate_differences(np.random.default_rng(0), noise, (50, seed_count))
    pairs = (pair_with_zero(v + 3, r + 3, 60) for v, r in zip(values, resamples, strict=True))
    rate = np.mean([run_paired_tests([pair])[0].holds for pair in pairs])
    assert 0 < rate == simulate_rejection_rate(noise, seed_count, **options)


@pytest.mark.parametrize("noise", ["seeds", "stories", "both, and items"])
def test_detectable_difference_is_detected_at_about_the_stated_power(noise):
    samples = simulate_differences(np.random.default_rng(1), NOISE_MODELS[noise], (100, 4))
    tests = [run_paired_tests([pair_with_zero(v, r, 60)])[0] for v, r in zip(*samples, strict=True)]
    detectable = np.sqrt(np.mean([test.detectable**2 for test in tests]))
    rates = [
        simulate_rejection_rate(NOISE_MODELS[noise], 4, trial_count=1000, effect=effect)
        for effect in (detectable, detectable / 2)
    ]
    assert 0.7 < rates[0] < 0.9
    assert rates[1] < 0.4


def test_detectable_difference_matches_statsmodels():
    values = np.random.default_rng(0).normal(0, 2, 4)
    test, *_ = run_paired_tests([pair_with_zero(values, np.zeros((4, 500)), 50)] * 4)
    effect_size = test.detectable / values.std(ddof=1)
    assert TTestPower().power(effect_size, 4, 0.05 / 4) == pytest.approx(0.8, abs=1e-3)
    resamples = np.random.default_rng(0).normal(0, 1, (1, 50_000))
    (test,) = run_paired_tests([pair_with_zero([1], resamples, 50, seeded=False)])
    effect_size = test.detectable / (resamples.std() * 50 / 7)
    assert TTestPower().power(effect_size, 50, 0.05) == pytest.approx(0.8, abs=1e-3)
    (test,) = run_paired_tests([pair_with_zero([1], resamples, 50)])
    assert math.isnan(test.detectable)


def test_list_families_pairs_baselines_and_alignment_methods():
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
    runs = pd.concat([runs, baseline])
    tests = run_report_tests(runs, "comparisons", experiments)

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
    tests = run_report_tests(runs, "comparisons", experiments, "dense")
    assert set(tests.reference) == {"copy"}


def test_bootstrap_chunking_bounds_memory_and_preserves_scores(monkeypatch):
    values, bootstrap = np.random.default_rng(0).random(400), BootstrapSampler(5000, seed=0)
    expected = bootstrap.resample_mean(make_predictions(range(400)), values, scale=100)
    monkeypatch.setattr("hinting.evaluation.statistics.bootstrap._CHUNK_ELEMENTS", 10_000)
    tracemalloc.start()
    actual = bootstrap.resample_mean(make_predictions(range(400)), values, scale=100)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert actual == pytest.approx(expected)
    assert peak_bytes < 400 * 5000  # Unchunked float64 weights would take 8 bytes each.

"""The paired test behind the report, `hinting compare` and `hinting diff`."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import nctdtrinc, stdtrit
from statsmodels.stats.weightstats import DescrStatsW

from hinting.evaluation.statistics.pairing import PairedRuns

ALPHA = 0.05
POWER = 0.8
_MIN_LOG_P = -20
_ZERO_VARIANCE = 1e-10  # Scores have 4 decimals, so anything less is floating-point error.


class MeanVariance(NamedTuple):
    """The variance of a mean score by source. Each variance may be an array over a batch."""

    seeds: Any = 0.0
    seed_degrees: float = 1
    stories: Any = 0.0
    story_degrees: float = 1
    shared: Any = 0.0
    """The noise of each story in each run, which both `seeds` and `stories` include."""

    @classmethod
    def from_samples(cls, values: np.ndarray, resamples: np.ndarray, story_count: int) -> Self:
        """Estimate from `values` [..., seed_count] and `resamples` [..., seed_count, count]."""
        seed_count, resample_count = resamples.shape[-2:]
        seed_degrees = max(seed_count - 1, 1)
        seeds = values.var(-1) / seed_degrees
        if min(resample_count, story_count) < 2:
            return cls(seeds, seed_degrees, math.nan)
        means, correction = resamples.mean(-2), story_count / (story_count - 1)
        stories = correction * means.var(-1, ddof=1)
        residuals = resamples - means[..., None, :]
        shared = correction * residuals.var(-1, ddof=1).mean(-1) / seed_degrees
        story_degrees = 1 / (1 / (story_count - 1) + 1 / (resample_count - 1))
        # Seeds can tie on a discrete metric, although their outputs differ.
        seeds = np.where(seeds < _ZERO_VARIANCE, shared, seeds)
        return cls(seeds, seed_degrees, stories, story_degrees, shared)

    def compute_margin(self, alpha: float) -> Any:
        """Return the half-width of the two-sided interval with confidence `1 - alpha`."""
        return self._combine_errors(lambda degrees: stdtrit(degrees, alpha / 2))

    def compute_detectable_difference(self, alpha: float) -> Any:
        """Return the smallest true difference that is significant with probability `POWER`."""
        return self._combine_errors(lambda df: nctdtrinc(df, 1 - POWER, -stdtrit(df, alpha / 2)))

    def _combine_errors(self, get_multiplier: Callable[[float], float]) -> Any:
        # Each source has its own t quantile (Banerjee, 1961). Satterthwaite's pooled degrees of
        # freedom exceed the false positive rate with few seeds.
        seed_term = get_multiplier(self.seed_degrees) ** 2 * self.seeds
        story_weight = get_multiplier(self.story_degrees) ** 2
        overlap = np.minimum(seed_term, story_weight * np.minimum(self.shared, self.stories))
        return np.sqrt(seed_term + story_weight * self.stories - overlap)


class MeanEstimate(NamedTuple):
    """A mean, its 95% interval and its two-sided p-value, which are NaN without variance."""

    mean: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan


class PairedTest(NamedTuple):
    """`seeds_*` and `stories_*` use one source of variance each, and the other fields use both."""

    differences: Sequence[float]
    """One for each seed. The other fields are the columns of `significance.csv`."""
    difference: float
    low: float
    high: float
    p: float
    holm: float
    seeds_low: float
    seeds_high: float
    seeds_p: float
    seeds_holm: float
    stories_low: float
    stories_high: float
    stories_p: float
    stories_holm: float
    holds: bool
    """Whether the difference is significant."""
    note: str
    """Why `p` is NaN, or an empty string."""
    detectable: float
    runtime_difference: str


def run_paired_tests(family: Sequence[PairedRuns]) -> list[PairedTest]:
    """Test each difference in `family`, with Holm's correction over all of them."""
    rows = list(map(_test_pair, family))
    for prefix in ("", "seeds_", "stories_"):
        corrected = apply_holm_correction([row[f"{prefix}p"] for row in rows])
        rows = [row | {f"{prefix}holm": p} for row, p in zip(rows, corrected, strict=True)]
    strictest_alpha = ALPHA / max(sum(not row["note"] for row in rows), 1)
    for row in rows:
        row["detectable"] = row.pop("variance").compute_detectable_difference(strictest_alpha)
    return [PairedTest(**row, holds=bool(row["holm"] < ALPHA)) for row in rows]


def run_t_test(mean: float, variance: MeanVariance) -> MeanEstimate:
    """Return the interval of `mean`, and as p the alpha at which the interval ends at 0."""
    if math.isnan(mean) or not variance.seeds + variance.stories > _ZERO_VARIANCE:
        return MeanEstimate(mean)
    margin = float(variance.compute_margin(ALPHA))
    distance = np.clip(abs(mean), *map(variance.compute_margin, (1.0, 10.0**_MIN_LOG_P)))
    log_p = brentq(lambda x: variance.compute_margin(10.0**x) - distance, _MIN_LOG_P, 0)
    return MeanEstimate(mean, mean - margin, mean + margin, 10.0**log_p)


def estimate_mean(values: Sequence[float]) -> MeanEstimate:
    """Run a one-sample t-test on `values`, which has one value per seed."""
    sample = DescrStatsW(np.asarray(values, dtype=float))
    if not sample.var > _ZERO_VARIANCE:
        return MeanEstimate(sample.mean)
    low, high = sample.tconfint_mean(ALPHA)
    return MeanEstimate(sample.mean, low, high, sample.ttest_mean(0)[1])


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Return Holm-adjusted `p_values`. A NaN stays NaN and does not count as a comparison."""
    # statsmodels' `multipletests` is avoided, as it runs a full garbage collection on every call.
    corrected = np.array(p_values, dtype=float)
    sorted_indices = np.argsort(corrected)[: np.count_nonzero(~np.isnan(corrected))]
    scaled = corrected[sorted_indices] * np.arange(len(sorted_indices), 0, -1)
    corrected[sorted_indices] = np.maximum.accumulate(scaled).clip(max=1)
    return list(corrected)


def average_over_epochs(scores: pd.DataFrame) -> pd.DataFrame:
    """Average `value` and `resamples` over each run's epochs, which are not independent samples."""
    keys = ["experiment", "config", "seed", "metric"]
    groups = scores.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    epoch_indices = pd.Series(groups).groupby(groups, sort=False).indices.values()
    values, resamples = scores["value"].to_numpy(), scores["resamples"].to_numpy()
    return scores.iloc[[indices[0] for indices in epoch_indices]].assign(
        value=[values[indices].mean().round(4) for indices in epoch_indices],
        resamples=[np.mean(list(resamples[indices]), axis=0) for indices in epoch_indices],
    )


def estimate_story_intervals(runs: pd.DataFrame) -> pd.DataFrame:
    """Return `stories_low` and `stories_high`, the percentile interval of each mean over seeds."""
    keys, rows = ["experiment", "config", "metric"], []
    for key, group in runs.groupby(keys, sort=False):
        means = pd.Series(np.mean(list(group["resamples"]), axis=0), dtype=float)
        rows.append((*key, *means.quantile([ALPHA / 2, 1 - ALPHA / 2]).round(4)))
    return pd.DataFrame(rows, columns=[*keys, "stories_low", "stories_high"])


def _test_pair(pair: PairedRuns) -> dict[str, Any]:
    variance = MeanVariance.from_samples(pair.differences, pair.resamples, pair.story_count)
    mean = pair.differences.mean()
    reasons = {
        "undefined": math.isnan(mean),
        "different items": pair.item_mismatch,
        "one seed": pair.has_seeds and len(pair.differences) == 1,
        "too few stories or resamples": np.isnan(variance.stories),
        "no variance": variance.seeds + variance.stories <= _ZERO_VARIANCE,
    }
    note = next((reason for reason, applies in reasons.items() if applies), "")
    row = {"differences": pair.differences.tolist(), "difference": mean, "note": note}
    row["variance"] = MeanVariance(math.nan) if note else variance
    for prefix, estimate in (
        ("", run_t_test(mean, row["variance"])),
        ("seeds_", estimate_mean(row["differences"])),
        ("stories_", run_t_test(mean, variance._replace(seeds=0))),
    ):
        row |= {prefix + field: getattr(estimate, field) for field in ("low", "high", "p")}
    return row | {"runtime_difference": pair.runtime_difference}

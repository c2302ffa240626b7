"""Detection of statistically significant regressions in watched metrics between two revisions."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from hinting.core.markdown import format_code_span
from hinting.evaluation.run_scores import VALIDATION_LOSS
from hinting.evaluation.significance import run_bootstrap_test

ALPHA = 0.01
"""The significance level of both one-sided tests."""
_TASK_SPECIFIC_PREFIXES = (
    "control_",
    "constrained_control_",
    "specific_bleu",
    "general_bleu",
    "inferred_",
    "paper_",
)


@dataclass(frozen=True)
class RevisionSnapshot:
    """The results of a reproduced commit. Mapping keys are dotted, as in `glucose_t5.hint.bleu`."""

    commit: str
    params: Mapping[str, Any]
    metrics: Mapping[str, float | None]
    runs: pd.DataFrame
    """One row per run and metric: experiment, config, seed, metric, value and resamples."""


def find_regressions(
    base: RevisionSnapshot, head: RevisionSnapshot, tolerances: Mapping[str, float]
) -> Iterator[str]:
    """Yield a message for each watched metric that is missing or significantly worse in `head`."""
    all_names = list({**base.metrics, **head.metrics})
    for metric, tolerance in tolerances.items():
        names = [name for name in all_names if name.endswith(f".{metric}")]
        if not names and not _belongs_to_absent_task(metric, all_names):
            yield f"{format_code_span(metric)} is in `watch`, but neither revision has it"
        sign, verb = (-1, "rose") if metric.endswith((VALIDATION_LOSS, "circular")) else (1, "fell")
        for name in filter(base.metrics.__contains__, names):
            if name not in head.metrics:
                yield f"{format_code_span(name)} has vanished"
                continue
            before, after = base.metrics[name], head.metrics[name]
            if before is None or after is None:
                continue
            degradation = round(sign * (before - after), 3)
            if degradation > tolerance and _is_significant(base.runs, head.runs, name, sign):
                change = f"{format_code_span(name)} {verb} by {degradation:g}"
                yield f"{change}, and its tolerance is {tolerance:g}"


def _belongs_to_absent_task(metric: str, all_names: list[str]) -> bool:
    return any(
        metric.startswith(prefix) and not any(f".{prefix}" in name for name in all_names)
        for prefix in _TASK_SPECIFIC_PREFIXES
    )


def _is_significant(base: pd.DataFrame, head: pd.DataFrame, name: str, sign: int) -> bool:
    """Return whether `sign * (base - head)` is significantly positive in every applicable test."""
    if name.count(".") != 2:  # A count from data preparation, which has no seed.
        return True
    experiment, variant, metric = name.split(".")
    pairs = _pair_runs(base, head, experiment, metric)
    runs = pairs[pairs["config"] == variant]
    p_values = [_compute_bootstrap_p(runs, sign)]
    # Skip the t-test if the score dropped to 0: with two seeds it lacks the power to detect that.
    if not ((runs["value_base"] > 0).all() and (runs["value_head"] == 0).all()):
        p_values.append(_compute_t_test_p(pairs, variant, sign))
    return all(p < ALPHA for p in p_values if not math.isnan(p))


def _pair_runs(
    base: pd.DataFrame, head: pd.DataFrame, experiment: str, metric: str
) -> pd.DataFrame:
    """Join runs on variant and seed. Seeds unique to one revision are paired in sorted order."""
    shared_seeds, tables = set(base["seed"]) & set(head["seed"]), []
    for runs in (base, head):
        seeds = sorted(set(runs["seed"]), key=lambda seed: (seed not in shared_seeds, seed))
        selected = runs[(runs["experiment"] == experiment) & (runs["metric"] == metric)]
        tables.append(selected.assign(pair=selected["seed"].map(seeds.index)))
    return tables[0].merge(tables[1], on=["config", "pair"], suffixes=("_base", "_head"))


def _compute_t_test_p(pairs: pd.DataFrame, variant: str, sign: int) -> float:
    """Return the p-value of a paired t-test with variance pooled over variants; NaN for 1 seed."""
    degradations = (sign * (pairs["value_base"] - pairs["value_head"])).dropna()
    groups = degradations.groupby(pairs["config"])
    if (degrees_of_freedom := len(degradations) - groups.ngroups) == 0:
        return math.nan
    variance = ((degradations - groups.transform("mean")) ** 2).sum() / degrees_of_freedom
    sample = groups.get_group(variant)
    standard_error = max(math.sqrt(variance / len(sample)), 1e-12)
    return float(stats.t.sf(sample.mean() / standard_error, degrees_of_freedom))


def _compute_bootstrap_p(runs: pd.DataFrame, sign: int) -> float:
    """Return the one-sided story bootstrap p-value; NaN if resamples are too few or mismatched."""
    before, after = (np.mean(list(runs[f"resamples_{side}"]), axis=0) for side in ("base", "head"))
    if before.shape != after.shape or before.size < 1 / ALPHA:
        return math.nan
    degradation = sign * (runs["value_base"] - runs["value_head"]).mean()
    return run_bootstrap_test(degradation, sign * (before - after)).p / 2

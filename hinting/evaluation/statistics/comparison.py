"""Paired tests and per-item differences between any two systems, from their stored scores."""

from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hinting.core.datatypes import Example
from hinting.core.errors import HintingError
from hinting.data.io.parquet import from_row
from hinting.evaluation.predictions import is_test_split
from hinting.evaluation.statistics.pairing import index_runs, pair_runs
from hinting.evaluation.statistics.significance import PairedTest, run_paired_tests


class Side(NamedTuple):
    name: str
    """As the user typed it, for messages."""
    runs: pd.DataFrame
    """The rows of `average_over_epochs` for one system."""


class MetricComparison(NamedTuple):
    a: float
    b: float
    test: PairedTest
    in_report: bool


class Comparison(NamedTuple):
    metrics: dict[str, MetricComparison]
    """By the metric's name on side B."""
    unpaired_metrics: list[str]
    """Those that both sides have, but on different items or hints."""
    splits: tuple[str, str]
    """The name, on each side, of the first test set that they share."""


class ItemResult(NamedTuple):
    score: float
    """The mean over seeds and epochs."""
    outputs: dict[int | None, str]
    """The last epoch's, by seed."""


class ItemDifference(NamedTuple):
    example: Example
    a: ItemResult
    b: ItemResult

    @property
    def difference(self) -> float:
        return self.b.score - self.a.score


def compare_sides(a: Side, b: Side, report_tests: Mapping[str, PairedTest]) -> Comparison:
    """Test B minus A for each metric with the same items. `report_tests` take precedence.

    Raises:
        HintingError: If the sides differ in their test items, seeds or bootstrap resamples.
    """
    (a_scores,), (b_scores,) = (index_runs(side.runs).values() for side in (a, b))
    a_metrics, b_metrics = (side.runs.drop_duplicates("metric") for side in (a, b))
    # Items pair the metrics, as one side's `test` split may be the other's `test_NAME`.
    pairs = b_metrics.merge(
        a_metrics, on=["name", "constrained", "items_hash"], suffixes=("", "_a")
    )
    pairs = pairs.drop_duplicates("metric")
    test_pairs = pairs[pairs["split"].map(is_test_split).astype(bool) & (pairs["name"] == "meteor")]
    if test_pairs.empty:
        cause = pair_runs(a_scores["meteor"], b_scores["meteor"]).item_mismatch
        raise HintingError(f"{a.name} and {b.name} were scored on different test items: {cause}")
    _check_resampling(a, b)
    metrics = {}
    for a_name, name in zip(pairs["metric_a"], pairs["metric"], strict=True):
        sides = a_scores[a_name], b_scores[name]
        a_mean, b_mean = (fmean(run.value for run in runs.values()) for runs in sides)
        test = report_tests.get(name) or run_paired_tests([pair_runs(*sides)])[0]
        metrics[name] = MetricComparison(a_mean, b_mean, test, name in report_tests)
    unpaired = [name for name in b_scores if name in a_scores and name not in metrics]
    return Comparison(metrics, unpaired, tuple(test_pairs[["split_a", "split"]].iloc[0]))


def find_largest_differences(
    a_items: pa.Table, b_items: pa.Table, metric: str, count: int
) -> list[ItemDifference]:
    """Return up to `count` items whose `metric` differs, by descending absolute difference.

    Args:
        a_items: Side A's unhinted rows of `items.parquet` in one split, ordered by epoch.
        b_items: The same for side B.
        metric: A column of both, with each item's score.
        count: The maximum number of items.
    """
    names = [f.name for f in a_items.schema if f.type == pa.float64() and f in b_items.schema]
    if metric not in names:
        raise HintingError(f"--by must be one of {', '.join(names)}, got {metric!r}")
    a_means, b_means = (
        items.select(["id", metric]).to_pandas().groupby("id")[metric].mean()
        for items in (a_items, b_items)
    )
    distances = (b_means - a_means).abs().round(6)
    ranking = distances[distances > 0].sort_values(ascending=False, kind="stable")
    differences = []
    for item_id in ranking.index[:count]:
        results = []
        for items, means in ((a_items, a_means), (b_items, b_means)):
            rows = items.filter(pc.field("id") == item_id).to_pylist()
            results.append(ItemResult(means[item_id], {row["seed"]: row["output"] for row in rows}))
        differences.append(ItemDifference(from_row(rows[0]), *results))
    return differences


def _check_resampling(a: Side, b: Side) -> None:
    a_seeds, b_seeds = (sorted(set(side.runs["seed"].dropna().tolist())) for side in (a, b))
    if a_seeds and b_seeds and a_seeds != b_seeds:
        raise HintingError(
            f"the seeds are not paired: {a.name} has {a_seeds} and {b.name} has {b_seeds}"
        )
    a_config, b_config = (
        f"{{resamples: {len(row['resamples'])}, seed: {row['bootstrap_seed']}}}"
        for row in (a.runs.iloc[0], b.runs.iloc[0])
    )
    if a_config != b_config:
        raise HintingError(
            f"the resamples are not paired: `bootstrap` is {a_config} for {a.name} "
            f"and {b_config} for {b.name}"
        )

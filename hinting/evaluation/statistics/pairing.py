"""The pairing of two systems' stored scores, by seed and by bootstrap resample."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from hinting.evaluation.statistics.bootstrap import MIN_STORIES


class SystemId(NamedTuple):
    experiment: str
    name: str
    """A configuration, a baseline or an outside system."""


class RunScore(NamedTuple):
    """A row of `average_over_epochs`. Earlier versions did not store every column."""

    value: float
    resamples: np.ndarray
    items_hash: str | None = None
    item_count: int = 0
    story_count: int = MIN_STORIES  # The lowest possible count gives the widest interval.
    bootstrap_seed: int | None = None
    train_device: str | None = None
    train_threads: int | None = None


Runs = Mapping[int | None, RunScore]
"""One system's scores in one metric, by seed. An untrained system has the one key None."""


class PairedRuns(NamedTuple):
    differences: np.ndarray
    """Shape [seed_count]."""
    resamples: np.ndarray
    """Shape [seed_count, resample_count], with no columns if the resamples are not paired."""
    story_count: int
    has_seeds: bool
    item_mismatch: str
    runtime_difference: str


def index_runs(runs: pd.DataFrame) -> dict[SystemId, dict[str, dict[int | None, RunScore]]]:
    """Group the rows of `average_over_epochs` by system, metric and seed."""
    index: dict[SystemId, dict[str, dict[int | None, RunScore]]] = defaultdict(dict)
    for row in runs.to_dict("records"):
        optional = {key: row[key] for key in RunScore._field_defaults if pd.notna(row.get(key))}
        by_seed = index[SystemId(row["experiment"], row["config"])].setdefault(row["metric"], {})
        seed = None if pd.isna(row["seed"]) else int(row["seed"])
        by_seed[seed] = RunScore(row["value"], row["resamples"], **optional)
    return index


def pair_runs(reference: Runs, system: Runs) -> PairedRuns:
    """Return `system` minus `reference`. Seeds that only one side has are paired in order."""
    shared_seeds, seed_count = reference.keys() & system.keys(), max(len(reference), len(system))
    a_runs, b_runs = (
        [runs[seed] for seed in sorted(runs, key=lambda seed: (seed not in shared_seeds, seed))]
        * (seed_count if None in runs else 1)
        for runs in (reference, system)
    )
    pairs = list(zip(a_runs, b_runs, strict=False))
    a, b = pairs[0]
    item_mismatch = f"{a.item_count} items and {b.item_count}"
    if a.item_count == b.item_count:
        item_mismatch = f"{a.item_count} each, with different stories, questions or references"
    is_paired = (len(a.resamples), a.bootstrap_seed) == (len(b.resamples), b.bootstrap_seed)
    resamples = [y.resamples - x.resamples if is_paired else () for x, y in pairs]
    runtime_differences = dict.fromkeys(
        text
        for x, y in pairs
        for before, after, text in (
            (x.train_device, y.train_device, f"{x.train_device} and {y.train_device}"),
            (x.train_threads, y.train_threads, f"{x.train_threads} and {y.train_threads} threads"),
        )
        if before and after and before != after
    )
    return PairedRuns(
        np.array([y.value - x.value for x, y in pairs]),
        np.array(resamples, dtype=float),
        max(a.story_count, b.story_count),
        shared_seeds != {None},
        item_mismatch if len({a.items_hash, b.items_hash} - {None}) == 2 else "",
        ", ".join(runtime_differences),
    )

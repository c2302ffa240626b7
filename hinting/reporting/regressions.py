"""Detection of statistically significant regressions in watched metrics between two revisions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hinting.core.markdown import format_code_span
from hinting.evaluation.control import list_control_score_names
from hinting.evaluation.metrics.registry import METRICS
from hinting.evaluation.run_scores import VALIDATION_LOSS
from hinting.evaluation.statistics.pairing import PairedRuns, Runs, index_runs, pair_runs
from hinting.evaluation.statistics.significance import run_paired_tests
from hinting.tasks.registry import TASKS

ALPHA = 0.01
"""The one-sided significance level, for the configurations of one experiment and metric."""


@dataclass(frozen=True)
class RevisionSnapshot:
    """The results of a reproduced commit. Mapping keys are dotted, as in `glucose_t5.hint.bleu`."""

    commit: str
    params: Mapping[str, Any]
    metrics: Mapping[str, float | None]
    runs: pd.DataFrame
    """The rows of `collect_run_scores`."""

    @cached_property
    def scores(self) -> dict[str, Runs]:
        systems = index_runs(self.runs).items()
        return {".".join([*s, name]): runs[name] for s, runs in systems for name in runs}


def check_watched_metrics(
    base: RevisionSnapshot, head: RevisionSnapshot, tolerances: Mapping[str, float]
) -> Iterator[tuple[str, bool]]:
    """Yield a message for each watched metric that is worse, and whether it fails the gate."""
    all_names = list({**base.metrics, **head.metrics})
    for metric, tolerance in tolerances.items():
        names = [name for name in all_names if name.endswith(f".{metric}")]
        if not names and not _is_task_specific(metric):
            yield f"{format_code_span(metric)} is in `watch`, but neither revision has it", True
        sign, verb = (1, "fell") if _is_higher_better(metric) else (-1, "rose")
        pairs = {
            name: pair_runs(base.scores[name], head.scores[name])
            for name in names
            if name in base.scores and name in head.scores
        }
        for name in filter(base.metrics.__contains__, names):
            before, after = base.metrics[name], head.metrics.get(name)
            degradation = (
                0 if before is None or after is None else round(sign * (before - after), 3)
            )
            label = format_code_span(name)
            if name not in head.metrics:
                yield f"{label} has vanished", True
            elif name in pairs and (cause := pairs[name].item_mismatch):
                yield f"{label} was scored on different items: {cause}", True
            elif degradation > tolerance:
                message = f"{label} {verb} by {degradation:g}, and its tolerance is {tolerance:g}"
                # A count from data preparation has no runs, and no noise.
                yield message, name not in pairs or _is_significant(name, pairs, after == 0)


def _is_higher_better(flat_name: str) -> bool:
    names = [name for name in METRICS if f"_{flat_name}".endswith(f"_{name}")]
    return METRICS[max(names, key=len)].higher_is_better if names else flat_name != VALIDATION_LOSS


def _is_task_specific(flat_name: str) -> bool:
    """Whether only some tasks have the metric, so that a project may lack it."""
    name = flat_name.removeprefix("constrained_")
    if name in METRICS:
        return not all(map(METRICS[name].applies_to, TASKS.values()))
    return {name in list_control_score_names(task) for task in TASKS.values()} == {False, True}


def _is_significant(name: str, pairs: Mapping[str, PairedRuns], is_zero: bool) -> bool:
    """Whether the change in `name` exceeds each source of variance that can be estimated."""
    family = [other for other in pairs if other.partition(".")[0] == name.partition(".")[0]]
    test = run_paired_tests([pairs[other] for other in family])[family.index(name)]
    p = np.fmax(test.seeds_holm, test.stories_holm) if test.note else test.holm
    if is_zero and max(test.differences) < 0:  # Two seeds lack the power to detect even this.
        p = test.stories_holm
    return bool(np.isnan(p) or p / 2 < ALPHA)

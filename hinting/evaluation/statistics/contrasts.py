"""The pairs of systems that the report tests, in the families of Holm's correction."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations, repeat
from typing import Any, NamedTuple

import pandas as pd

from hinting.alignment.config import AlignmentMethod, get_align_method
from hinting.evaluation.metrics.registry import METRICS
from hinting.evaluation.predictions import ONE_REFERENCE
from hinting.evaluation.statistics.pairing import PairedRuns, Runs, SystemId, pair_runs
from hinting.evaluation.statistics.significance import PairedTest, run_paired_tests
from hinting.hints.config import BASELINE_VARIANT, PLAIN_HINT_VARIANT

TEST_TABLES = ("significance", "rewording", "comparisons")
ScoreIndex = Mapping[SystemId, Mapping[str, Runs]]
SystemPair = tuple[SystemId, SystemId]
"""A system and its reference."""


class Family(NamedTuple):
    table: str
    pairs: list[SystemPair]

    def run_tests(self, scores: ScoreIndex) -> Iterator[tuple[SystemPair, str, PairedTest]]:
        """Yield each pair's test in each metric of `table` that both of its sides have."""
        paired: dict[str, dict[SystemPair, PairedRuns]] = defaultdict(dict)
        for system, reference in self.pairs:
            for metric, runs in scores[system].items():
                is_tested = self.table != "comparisons" or _is_compared(metric)
                if is_tested and metric in scores[reference]:
                    paired[metric][system, reference] = pair_runs(scores[reference][metric], runs)
        for metric, pairs in paired.items():
            yield from zip(pairs, repeat(metric), run_paired_tests(list(pairs.values())))


def _is_compared(name: str) -> bool:
    """Whether `comparisons.csv` has the metric. The `copy` baseline is circular by design."""
    return name in METRICS and METRICS[name].headline and name != "circular"


def list_families(
    scores: ScoreIndex, experiments: Mapping[str, Any], default_method: AlignmentMethod
) -> list[Family]:
    """Pair the configurations with `none`, `hint`, untrained systems and other alignment methods.

    Of two `experiments` that differ only in their alignment method, the earlier is the reference.
    """
    trained, families = defaultdict(list), []
    untrained = [system for system, runs in scores.items() if None in next(iter(runs.values()))]
    for system in (system for system in scores if system not in untrained):
        trained[system.experiment].append(system)

    def add_family(table: str, systems: Iterable[SystemId], **changes: str) -> None:
        pairs = ((system, system._replace(**changes)) for system in systems)
        families.append(Family(table, [(a, b) for a, b in pairs if a != b and b in scores]))

    for systems in trained.values():
        add_family("significance", systems, name=BASELINE_VARIANT)
        hinted = (system for system in systems if system.name != BASELINE_VARIANT)
        add_family("rewording", hinted, name=PLAIN_HINT_VARIANT)
    for experiment, name in untrained:
        if name != ONE_REFERENCE:  # It is scored against other references than a model is.
            add_family("comparisons", trained[experiment], name=name)
    ignored = {"align_method": None}
    for (earlier, a), (later, b) in combinations(experiments.items(), 2):
        methods = {get_align_method(config, default_method) for config in (a, b)}
        if len(methods) == 2 and {**a, **ignored} == {**b, **ignored}:
            add_family("comparisons", trained[later], experiment=earlier)
    return families


def tabulate_tests(scores: ScoreIndex, families: Iterable[Family]) -> dict[str, pd.DataFrame]:
    """Return each of `TEST_TABLES`, with one row per pair and metric."""
    rows: dict[str, list[tuple[object, ...]]] = {table: [] for table in TEST_TABLES}
    for family in families:
        rows[family.table] += [
            (system.experiment, metric, system.name, *test[1:], *reference)
            for (system, reference), metric, test in family.run_tests(scores)
        ]
    columns = ["experiment", "metric", "config", *PairedTest._fields[1:]]
    columns += ["reference_experiment", "reference"]
    return {table: pd.DataFrame(rows[table], columns=columns) for table in rows}

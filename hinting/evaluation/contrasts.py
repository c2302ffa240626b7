"""The pairs of systems that the report tests, in the families of Holm's correction."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import pandas as pd

from hinting.alignment.config import AlignmentMethod, get_align_method
from hinting.evaluation.pairing import Runs, SystemId, pair_runs
from hinting.evaluation.predictions import ONE_REFERENCE
from hinting.evaluation.significance import PairedTest, run_paired_tests
from hinting.hints.config import BASELINE_VARIANT, HINT_VARIANTS

PLAIN_HINT_VARIANT = "hint"
COMPARED_METRICS = ("bleu", "meteor", "rougeL", "inferred_bleu", "inferred_meteor")
"""The metrics of `comparisons.csv`. The main test set is the same for both alignment methods."""
TEST_TABLES = ("significance", "rewording", "comparisons")
ScoreIndex = Mapping[SystemId, Mapping[str, Runs]]


class Family(NamedTuple):
    """The configurations of one experiment, each with its reference."""

    table: str
    references: Mapping[SystemId, SystemId]

    def run_tests(
        self, scores: ScoreIndex, reverse: bool = False
    ) -> Iterator[tuple[SystemId, str, PairedTest]]:
        """Yield each system minus its reference, or the `reverse`, in each metric of `table`."""
        step = -1 if reverse else 1
        for metric in dict.fromkeys(name for system in self.references for name in scores[system]):
            if self.table != "comparisons" or metric in COMPARED_METRICS:
                pairs = {
                    system: pair_runs(
                        *(scores[side][metric] for side in (reference, system)[::step])
                    )
                    for system, reference in self.references.items()
                    if metric in scores[system] and metric in scores.get(reference, ())
                }
                for system, test in zip(pairs, run_paired_tests([*pairs.values()]), strict=True):
                    yield system, metric, test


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
        pairs = {system: system._replace(**changes) for system in systems}
        families.append(Family(table, {a: b for a, b in pairs.items() if a != b}))

    for systems in trained.values():
        add_family("significance", systems, name=BASELINE_VARIANT)
        add_family(
            "rewording", (s for s in systems if HINT_VARIANTS.get(s.name)), name=PLAIN_HINT_VARIANT
        )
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
            (system.experiment, metric, system.name, *test[1:], *family.references[system])
            for system, metric, test in family.run_tests(scores)
        ]
    columns = ["experiment", "metric", "config", *PairedTest._fields[1:]]
    columns += ["reference_experiment", "reference"]
    return {table: pd.DataFrame(rows[table], columns=columns) for table in rows}

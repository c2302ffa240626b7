"""Tables of paired tests between the systems of a project, with Holm's correction.

Each function takes `runs`, with one row per run and metric and the columns that
`average_over_epochs` returns. It returns one row per comparison, with `COLUMNS`. A family of the
correction consists of the configurations of one experiment, against one reference in one metric.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import pandas as pd

from hinting.alignment.config import AlignmentMethod, get_align_method
from hinting.evaluation.significance import SystemScores, apply_holm_correction, run_paired_tests
from hinting.hints.config import BASELINE_VARIANT, HINT_VARIANTS

PLAIN_HINT_VARIANT = "hint"
COLUMNS = [
    *("experiment", "metric", "config", "difference"),
    *("seeds_low", "seeds_high", "seeds_p", "seeds_holm"),
    *("stories_low", "stories_high", "stories_p", "stories_holm"),
    *("holds", "note", "detectable", "reference_experiment", "reference"),
]


class SystemId(NamedTuple):
    experiment: str
    name: str
    """A configuration, a baseline or an outside system."""


_Family = Mapping[SystemId, SystemId]
"""The reference of each tested system."""


def compare_with_unhinted(runs: pd.DataFrame) -> pd.DataFrame:
    """Test each hint variant against the unhinted one."""
    families = (
        _pair_with_reference(systems, SystemId(experiment, BASELINE_VARIANT))
        for experiment, systems in _list_systems(runs).items()
    )
    return _test_families(runs, families)


def compare_with_plain_hints(runs: pd.DataFrame) -> pd.DataFrame:
    """Test each variant with reworded hints against `hint`."""
    reworded = [variant for variant, substitutions in HINT_VARIANTS.items() if substitutions]
    families = (
        _pair_with_reference(systems, SystemId(experiment, PLAIN_HINT_VARIANT))
        for experiment, systems in _list_systems(runs[runs["config"].isin(reworded)]).items()
    )
    return _test_families(runs, families)


def compare_with_other_systems(
    runs: pd.DataFrame,
    untrained: pd.DataFrame,
    experiments: Mapping[str, Mapping[str, Any]],
    default_align_method: AlignmentMethod,
) -> pd.DataFrame:
    """Test each configuration against each untrained system, and across alignment methods.

    Args:
        runs: The scores of the trained systems.
        untrained: The same columns, for baselines and outside systems.
        experiments: The section of `params.yaml`. If two of them differ only in their alignment
            method, each configuration of the later one is tested against that of the earlier one.
        default_align_method: The method of the experiments that have no `align_method`.
    """
    systems = _list_systems(runs)
    families = [
        _pair_with_reference(systems[experiment], reference)
        for experiment, references in _list_systems(untrained).items()
        for reference in references
    ]
    methods = {n: get_align_method(c, default_align_method) for n, c in experiments.items()}
    ignored = {"align_method": None}
    families += [
        {system: system._replace(experiment=earlier) for system in systems[later]}
        for (earlier, a), (later, b) in combinations(experiments.items(), 2)
        if methods[earlier] != methods[later] and {**a, **ignored} == {**b, **ignored}
    ]
    return _test_families(pd.concat([runs, untrained]), families)


def _list_systems(runs: pd.DataFrame) -> dict[str, list[SystemId]]:
    systems = defaultdict(list)
    for experiment, name in runs[["experiment", "config"]].drop_duplicates().to_numpy():
        systems[experiment].append(SystemId(experiment, name))
    return systems


def _pair_with_reference(systems: Iterable[SystemId], reference: SystemId) -> _Family:
    return {system: reference for system in systems if system != reference}


def _test_families(runs: pd.DataFrame, families: Iterable[_Family]) -> pd.DataFrame:
    """Test each family in every metric that its systems and their references have."""
    rows: dict[SystemId, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for run in runs.itertuples():
        rows[SystemId(run.experiment, run.config)][run.metric].append(run)
    scores = {
        system: {metric: SystemScores.from_runs(group) for metric, group in groups.items()}
        for system, groups in rows.items()
    }
    results = [
        result
        for family in families
        for metric in dict.fromkeys(metric for system in family for metric in scores[system])
        for result in _test_family(family, metric, scores)
    ]
    return pd.DataFrame(results, columns=COLUMNS)


def _test_family(
    family: _Family, metric: str, scores: Mapping[SystemId, Mapping[str, SystemScores]]
) -> Iterator[tuple[object, ...]]:
    all_tests = {
        system: run_paired_tests(scores[reference][metric], scores[system][metric])
        for system, reference in family.items()
        if metric in scores[system] and metric in scores.get(reference, ())
    }
    seed_p_values = apply_holm_correction([tests.seeds.p for tests in all_tests.values()])
    story_p_values = apply_holm_correction([tests.stories.p for tests in all_tests.values()])
    for (system, tests), seed_p, story_p in zip(
        all_tests.items(), seed_p_values, story_p_values, strict=True
    ):
        yield (
            *(system.experiment, metric, system.name),
            *(*tests.seeds[:4], seed_p, *tests.stories[1:4], story_p),
            *(tests.is_significant((seed_p, story_p)), tests.note),
            tests.estimate_detectable_difference(len(all_tests)),
            *family[system],
        )

"""The report's tables of significance tests."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from hinting.evaluation.statistics.contrasts import SystemPair
from hinting.evaluation.statistics.pairing import SystemId
from hinting.evaluation.statistics.significance import POWER
from hinting.reporting.blocks import Block, Table
from hinting.reporting.cells import format_test, list_test_headings
from hinting.reporting.results import TEST_FILES, ReportData
from hinting.reporting.tables import get_headline_headings


def render_significance(data: ReportData) -> Iterator[Block]:
    yield "## Significance"
    yield (
        "The interval, p and verdict come from one two-sided paired test, over both seeds and "
        "stories. The columns over seeds and over stories show each source alone. Holm's "
        "correction is within a table, experiment and metric. *Detectable* is the smallest true "
        f"difference that the test would find with {POWER:.0%} power. "
        "`hinting compare` tests other pairs."
    )
    for reference, name in TEST_FILES.items():
        if pairs := data.list_tested_pairs(name):
            yield f"### Against `{reference}`"
            yield f"`{name}.csv` has every metric."
            yield _build_table(data, name, reference, pairs)
    baselines = {name: data.find_best_baseline(name) for name in data.experiments}
    yield "### Against the best baseline"
    names = ", ".join(f"`{best.name}` for {name}" for name, best in baselines.items())
    yield f"By METEOR, that is {names}. `comparisons.csv` has every baseline and outside system."
    pairs = [(SystemId(n, v), best) for n, best in baselines.items() for v in data.variants]
    yield _build_table(data, "baseline_tests", "the best baseline", pairs)
    if pairs := data.list_alignment_pairs():
        yield "### Against the other alignment method"
        names = ", ".join(dict.fromkeys(f"{a.experiment} minus {b.experiment}" for a, b in pairs))
        yield f"Each difference is {names}, in the same configuration."
        yield _build_table(data, "alignment_tests", "the other alignment method", pairs)


def _build_table(
    data: ReportData, name: str, reference_title: str, pairs: Iterable[SystemPair]
) -> Table:
    header = ["experiment", "metric", "configuration", *list_test_headings(len(data.seeds))]
    groups = [
        list(_iter_rows(data, list(group)))
        for _, group in groupby(pairs, key=lambda pair: pair[0].experiment)
    ]
    caption = f"Paired tests against {reference_title}, over seeds and stories."
    return Table(name, caption, header, groups, label_count=3).drop_empty_columns()


def _iter_rows(data: ReportData, pairs: Sequence[SystemPair]) -> Iterator[list[str]]:
    for metric, heading in get_headline_headings().items():
        for system, reference in pairs:
            if test := data.get_test(system, reference, metric):
                yield [system.experiment, heading, system.name, *format_test(test)]

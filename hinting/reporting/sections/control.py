"""The report's sections on hinted outputs."""

from collections.abc import Iterator

from hinting.evaluation.conditions import CONDITIONS, MEASURES
from hinting.evaluation.metrics.keys import MetricKey
from hinting.evaluation.predictions import GOLD_HINT, MISMATCHED_HINT
from hinting.reporting.blocks import Block
from hinting.reporting.results import ReportData
from hinting.reporting.tables import Columns, build_score_table


def render_conditions(data: ReportData) -> Iterator[Block]:
    yield "## Control beyond copying"
    inferred_part = "the object"
    if "glucose" in data.group_experiments_by_task():
        inferred_part += (
            ", or in GLUCOSE the side of the specific rule that is not the target sentence"
        )
    yield (
        f"These hints give the part that is inferred: {inferred_part}. A hint is the item's own "
        "answer, or a foreign one from another story, and the output's part is compared with it."
    )
    experiments = list(data.experiments)
    verbatim = [GOLD_HINT, MISMATCHED_HINT]
    transformed = [name for name, condition in CONDITIONS.items() if condition.recovers_reference]
    caption = "Agreement with a hint that is the item's own answer, or another story's."
    yield build_score_table(data, "probes", caption, experiments, _get_columns(verbatim))
    caption = "Recovery of the answer from a reworded hint, or from two keywords."
    table = build_score_table(
        data, "probes_reworded", caption, experiments, _get_columns(transformed), show_spread=False
    )
    if table.rows:
        yield (
            "A reworded hint, or two keywords, should lead back to the answer's own words: BLEU "
            "and exact compare the output's part with those. Copied is the share that repeat the "
            "hint."
        )
        yield table
    for name in (name for name in CONDITIONS if name not in (*verbatim, *transformed)):
        caption, columns = f"Test condition: {CONDITIONS[name].heading}.", _get_columns([name])
        table = build_score_table(data, f"condition_{name}", caption, experiments, columns)
        if table.rows:
            yield from (f"### The test condition `{name}`", table)


def _get_columns(conditions: list[str]) -> Columns:
    return {
        MetricKey(f"probe_{measure}_{name}"): f"{CONDITIONS[name].heading}: {MEASURES[measure]}"
        for name in conditions
        for measure in CONDITIONS[name].measures
    }

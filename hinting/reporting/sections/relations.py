"""The report's scores by relation, which are means of the per-item scores."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from hinting.core.markdown import MISSING_VALUE
from hinting.evaluation.predictions import MISMATCHED_HINT, UNHINTED
from hinting.evaluation.run_scores import get_item_scores_path
from hinting.reporting.blocks import Block, Table
from hinting.reporting.results import ReportData

MAX_RELATIONS = 30


class _Measure(NamedTuple):
    column: str
    condition: str
    heading: str
    scale: int


_MEASURES = (
    _Measure("meteor", UNHINTED, "METEOR without hints", 1),
    _Measure("hint_followed", MISMATCHED_HINT, "foreign hints followed", 100),
)


def render_relations(data: ReportData) -> Iterator[Block]:
    tables = [
        table
        for experiment in data.experiments
        for measure in _MEASURES
        if len((table := _build_table(data, experiment, measure)).rows) > 1
    ]
    if tables:
        yield "## Scores by relation"
        yield "Means over test items and seeds. `outputs/scores/*/items.parquet` has every item."
    for table in tables:
        yield f"### {table.caption.removesuffix('.')}"
        yield table


def _build_table(data: ReportData, experiment: str, measure: _Measure) -> Table:
    items = pd.read_parquet(
        get_item_scores_path(experiment),
        columns=["config", "id", "relation", measure.column],
        filters=[("split", "==", "test"), ("condition", "==", measure.condition)],
    )
    values = measure.scale * items[measure.column].astype(float)
    means = values.groupby([items["relation"], items["config"]]).mean().to_dict()
    counts = items.groupby("relation")["id"].nunique().sort_values(ascending=False, kind="stable")
    systems, relations = list(items["config"].unique()), data.get_task(experiment).relations
    # A task's own relations keep their order and names. A user's are in order of frequency.
    names = {code: relation.name for code, relation in relations.items() if code in counts.index}
    names = names or {name: name for name in counts.index[:MAX_RELATIONS]}
    rows = [
        [
            *(name, f"{counts[code]:,}"),
            *(f"{means[code, s]:.1f}" if (code, s) in means else MISSING_VALUE for s in systems),
        ]
        for code, name in names.items()
    ]
    scope = f", for the {len(rows)} most frequent of {len(counts):,}" * (len(rows) < len(counts))
    caption = f"{experiment}: {measure.heading}, by relation{scope}."
    name = f"relations_{measure.column}_{experiment}"
    return Table(name, caption, ["relation", "items", *systems], [rows], label_count=1)

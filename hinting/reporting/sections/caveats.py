"""What limits the report's scores: truncated or empty texts, and runs on different hardware."""

import json
import re
from collections.abc import Iterator

import pandas as pd

from hinting.core.markdown import MISSING_VALUE
from hinting.core.paths import ExperimentPaths
from hinting.data.io.parquet import read_rows
from hinting.evaluation.run_scores import get_item_scores_path
from hinting.reporting.blocks import Block, Table
from hinting.reporting.cells import RUNTIME_CAVEAT
from hinting.reporting.results import ReportData

_LENGTH_KEY = re.compile(r"(?:truncated|cropped)_(.+)_(?:targets|inputs)")


def render_caveats(data: ReportData) -> Iterator[Block]:
    """Yield each table that has a row, after its caption."""
    length_rows = [row for name in data.experiments for row in _iter_length_rows(name)]
    output_rows = [row for name in data.experiments for row in _iter_output_rows(name)]
    empty_rows = [row for name in data.experiments for row in _iter_empty_rows(name)]
    runtime_rows = [
        ["/".join(reference), "/".join(system), difference]
        for (system, reference), difference in data.list_runtime_differences().items()
    ]
    tables = (
        Table(
            "truncated_items",
            "Items whose target is over max_target_tokens, or whose input loses sentences.",
            ["experiment", "split", "truncated targets", "inputs that lose sentences"],
            [length_rows],
            label_count=2,
        ),
        Table(
            "truncated_outputs",
            "Freely decoded outputs that had other text cut from the answer, or that reached "
            "max_target_tokens, over all seeds, splits and hints.",
            ["experiment", "system", "outputs", "cut", "hit the limit"],
            [output_rows],
            label_count=2,
        ),
        Table(
            "empty_outputs",
            "Outputs of outside systems that have no answer, or that the server filtered or the "
            "model refused, over all splits and hints. They are scored like any other.",
            ["experiment", "system", "outputs", "empty", "filtered"],
            [empty_rows],
            label_count=2,
        ),
        Table(
            "runtime_differences",
            f"Paired runs that differ in device or thread count. {RUNTIME_CAVEAT}",
            ["reference", "system", "trained with"],
            [runtime_rows],
            label_count=3,
        ),
    )
    if tables_with_rows := [table for table in tables if table.rows]:
        yield "### Caveats"
    for table in tables_with_rows:
        yield from (table.caption, table)


def _iter_length_rows(experiment: str) -> Iterator[list[str]]:
    counts = json.loads(ExperimentPaths(experiment).length_metrics.read_bytes())
    matches = (_LENGTH_KEY.fullmatch(key) for key, count in counts.items() if count)
    for split in dict.fromkeys(match[1] for match in matches if match):
        keys = f"truncated_{split}_targets", f"cropped_{split}_inputs"
        yield [
            experiment,
            split,
            *(f"{counts[k]:,}" if k in counts else MISSING_VALUE for k in keys),
        ]


def _iter_output_rows(experiment: str) -> Iterator[list[str]]:
    flags = ["is_cut", "hit_limit"]
    items = pd.read_parquet(get_item_scores_path(experiment), columns=["config", *flags])
    for system, outputs in items.groupby("config", sort=False):
        if any(counts := outputs[flags].eq(True).sum().tolist()):
            output_count = outputs[flags].notna().any(axis=1).sum()
            yield [experiment, system, *(f"{count:,}" for count in (output_count, *counts))]


def _iter_empty_rows(experiment: str) -> Iterator[list[str]]:
    for path in sorted(ExperimentPaths(experiment).systems_directory.glob("*.parquet")):
        rows = [r for r in read_rows(path) if r["split"] != "showcase" and not r["constrained"]]
        counts = sum(not r["output"] for r in rows), sum(r.get("is_filtered", 0) for r in rows)
        if any(counts):
            yield [experiment, path.stem, *(f"{count:,}" for count in (len(rows), *counts))]

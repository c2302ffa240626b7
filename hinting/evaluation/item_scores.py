"""`items.parquet`: each output of each system, with its scores or whether it followed its hint."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hinting.data.io.parquet import to_row, write_rows
from hinting.evaluation.control import ControlScorer
from hinting.evaluation.metrics.registry import ITEM_COLUMNS, MetricContext
from hinting.evaluation.predictions import UNHINTED, SystemPredictions

_COPIED_COLUMNS = ("raw_output", "is_cut", "hit_limit")


def write_item_scores(
    path: Path, systems: Iterable[SystemPredictions], context: MetricContext
) -> None:
    """Write a row for each prediction. A hinted one has `hint_followed`, and others have scores."""
    task = context.task
    control_scorer = ControlScorer(task, context.overlap_scorer.bootstrap)
    names = [name for name, metric in context.metrics.items() if metric.score_items]

    def iter_rows() -> Iterator[dict[str, Any]]:
        for kind, system_name, seed, epoch, predictions, stored_rows in systems:
            system = {"kind": kind, "config": system_name, "seed": seed, "epoch": epoch}
            for group in (group for group in predictions if group.split != "showcase"):
                items = predictions[group]
                columns: dict[str, list[Any]] = {
                    name: [row.get(name) for row in stored_rows[group]] for name in _COPIED_COLUMNS
                }
                if group.condition == UNHINTED:
                    columns |= {name: context.score_items(name, items) for name in names}
                else:
                    columns["hint_followed"] = list(map(control_scorer.is_hint_followed, items))
                for index, (example, output) in enumerate(items):
                    is_parsed = task.parse_output(example, output) is not None
                    row = to_row(example, output=output, parsed=is_parsed, **group._asdict())
                    yield system | row | {name: values[index] for name, values in columns.items()}

    write_rows(path, iter_rows(), **ITEM_COLUMNS, **dict.fromkeys(names, "float64"))

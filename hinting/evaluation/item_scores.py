"""`items.parquet`: each output of each system, with its scores or whether it followed its hint."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hinting.data.parquet import to_row, write_rows
from hinting.evaluation.control import ControlScorer
from hinting.evaluation.metric_keys import ITEM_METRICS
from hinting.evaluation.metrics import QualityScorer
from hinting.evaluation.predictions import QUERY_COLUMNS, SystemPredictions
from hinting.tasks.base import Task

_COPIED_TYPES = {"raw_output": "string", "is_cut": "bool", "hit_limit": "bool"}
_COLUMN_TYPES = {
    **{"kind": "string", "config": "string", "seed": "int64", "epoch": "int64"},
    **QUERY_COLUMNS,
    **{"output": "string", "parsed": "bool", "hint_followed": "bool"},
    **_COPIED_TYPES,
    **dict.fromkeys(ITEM_METRICS, "float64"),
}


def write_item_scores(
    path: Path, systems: Iterable[SystemPredictions], task: Task, scorer: QualityScorer
) -> None:
    """Write a row for each prediction. A hinted one has `hint_followed`, and others have scores."""
    control_scorer = ControlScorer(task, scorer.bootstrap)

    def iter_rows() -> Iterator[dict[str, Any]]:
        for kind, config, seed, epoch, predictions, stored_rows in systems:
            system = {"kind": kind, "config": config, "seed": seed, "epoch": epoch}
            for group in (group for group in predictions if group.split != "showcase"):
                for prediction, stored in zip(predictions[group], stored_rows[group], strict=True):
                    example, output = prediction
                    is_parsed = task.parse_output(example, output) is not None
                    row = to_row(example, output=output, parsed=is_parsed, **group._asdict())
                    if example.hint:
                        row["hint_followed"] = control_scorer.is_hint_followed(prediction)
                    else:
                        row |= scorer.compute_item_scores(prediction)
                    yield system | row | {column: stored.get(column) for column in _COPIED_TYPES}

    write_rows(path, iter_rows(), **_COLUMN_TYPES)

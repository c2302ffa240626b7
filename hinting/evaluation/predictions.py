"""Model and baseline outputs, grouped by the conditions under which they were decoded."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from hinting.core.datatypes import Example
from hinting.core.paths import ExperimentPaths, Run
from hinting.data.io.parquet import from_row, read_rows

ONE_REFERENCE = "one_reference"
"""The baseline that is an upper bound, not a competitor."""
UNHINTED = "unhinted"
GOLD_HINT, MISMATCHED_HINT = "own", "foreign"
QUERY_COLUMNS = {"split": "string", "condition": "string", "constrained": "bool"}
"""The Parquet types of the fields of `QueryGroup`."""
PREDICTION_COLUMNS = {
    "input": "string",
    "output": "string",
    "raw_output": "string",
    "is_cut": "bool",
    "hit_limit": "bool",
    **QUERY_COLUMNS,
}
"""The Parquet types of a predictions file's columns, besides those of an example. `raw_output`,
`is_cut` and `hit_limit` are null for constrained queries and for outputs that were read from a
file. The first two are also null for a trained model."""
SystemKind = Literal["run", "outside", "baseline"]


def is_test_split(split: str) -> bool:
    """Whether `split` is an experiment's own test set, or `test_NAME` for another data set's."""
    return split.partition("_")[0] == "test"


class QueryGroup(NamedTuple):
    split: str
    condition: str = UNHINTED
    """Also a key of `CONDITIONS`, or of a task's `control_conditions`."""
    constrained: bool = False

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        return cls(*(row[column] for column in cls._fields))


class Prediction(NamedTuple):
    example: Example
    output: str

    def replace_texts(self, output: str, references: Iterable[str]) -> "Prediction":
        return Prediction(replace(self.example, references=tuple(references)), output)


Predictions = Mapping[QueryGroup, Sequence[Prediction]]
_Rows = Mapping[QueryGroup, Sequence[Mapping[str, Any]]]


class SystemPredictions(NamedTuple):
    """One epoch of a run, or an outside system or baseline, whose `seed` and `epoch` are None."""

    kind: SystemKind
    name: str
    """A variant, an outside system or a baseline. It is stored in the column `config`."""
    seed: int | None
    epoch: int | None
    predictions: Predictions
    rows: _Rows
    """The stored row of each prediction, for its optional columns."""


def read_predictions(path: Path) -> dict[int, Predictions]:
    """Return the predictions in a run's file at `path`, by epoch."""
    return {epoch: predictions for epoch, predictions, _ in _iter_groups(path, "epoch")}


def read_systems(experiment: str, runs: Iterable[Run]) -> Iterator[SystemPredictions]:
    """Yield every saved epoch of `runs`, then the outside systems and baselines of `experiment`."""
    paths = ExperimentPaths(experiment)
    for run in runs:
        for epoch, predictions, rows in _iter_groups(run.predictions_path, "epoch"):
            yield SystemPredictions("run", run.variant, run.seed, epoch, predictions, rows)
    for path in sorted(paths.systems_directory.glob("*.parquet")):
        for _, predictions, rows in _iter_groups(path, "epoch"):
            yield SystemPredictions("outside", path.stem, None, None, predictions, rows)
    for name, predictions, rows in _iter_groups(paths.baselines, "baseline"):
        yield SystemPredictions("baseline", name, None, None, predictions, rows)


def _iter_groups(path: Path, key_column: str) -> Iterator[tuple[Any, Predictions, _Rows]]:
    groups: dict[Any, dict[QueryGroup, list[dict[str, Any]]]] = defaultdict(dict)
    for row in read_rows(path):
        groups[row.get(key_column)].setdefault(QueryGroup.from_row(row), []).append(row)
    for key, rows in groups.items():
        yield key, {g: [Prediction(from_row(r), r["output"]) for r in rows[g]] for g in rows}, rows

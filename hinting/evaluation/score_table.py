"""An experiment's scores in Parquet: one row for each system and metric."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from hinting.core.datatypes import Example, compute_stable_hash
from hinting.core.fileio import atomic_write
from hinting.evaluation.conditions import CONDITIONS
from hinting.evaluation.metrics.keys import MetricKey
from hinting.evaluation.predictions import (
    UNHINTED,
    Prediction,
    Predictions,
    QueryGroup,
    SystemPredictions,
)
from hinting.evaluation.statistics.bootstrap import BootstrapSampler, Score

ScoreFunction = Callable[[Predictions], Mapping[MetricKey, Score]]
_RUNTIME_TYPES = {"train_device": "string", "train_threads": "Int64"}


def write_scores(
    path: Path,
    systems: Iterable[SystemPredictions],
    compute_scores: ScoreFunction,
    bootstrap: BootstrapSampler,
) -> None:
    """Write each score with its flat name in `metric`, and the fields of its key as columns.

    Two scores are paired if they have the same `items_hash`, `bootstrap_seed` and resample count.
    """
    rows = []
    for kind, system_name, seed, epoch, predictions, stored_rows in systems:
        first_row = next(iter(stored_rows.values()))[0]
        system = {"kind": kind, "config": system_name, "seed": seed, "epoch": epoch}
        runtime = {column: first_row.get(column) for column in _RUNTIME_TYPES}
        rows += [system | row | runtime for row in _iter_score_rows(predictions, compute_scores)]
    table = pd.DataFrame(rows).assign(bootstrap_seed=bootstrap.seed)
    types = {"seed": "Int64", "epoch": "Int64", "dimension": "string", **_RUNTIME_TYPES}
    with atomic_write(path) as temporary_path:
        table.astype(types).to_parquet(temporary_path, index=False)


def _iter_score_rows(
    predictions: Predictions, compute_scores: ScoreFunction
) -> Iterator[dict[str, object]]:
    for partition in _partition_groups(predictions):
        if scores := compute_scores(partition):
            examples = [example for group in partition.values() for example, _ in group]
            items = {"item_count": len(examples), "items_hash": _hash_examples(examples)}
            items["story_count"] = len({example.story.id for example in examples})
            for key, score in scores.items():
                values = {"value": round(score[0], 4), "resamples": score[1:].astype("float32")}
                yield {"metric": key.flat_name, **values, **key._asdict(), **items}


def _partition_groups(predictions: Predictions) -> list[Predictions]:
    """Return the smallest sets of groups that are scored together, the test split's first."""
    partitions: dict[tuple[str, int, bool], dict[QueryGroup, Sequence[Prediction]]]
    partitions = defaultdict(dict)
    order = {UNHINTED: -2} | {name: index for index, name in enumerate(CONDITIONS)}
    for group, items in predictions.items():
        # A task's control conditions form one partition, as some scores are means over them.
        partitions[group.split, order.get(group.condition, -1), group.constrained][group] = items
    return [partitions[key] for key in sorted(partitions)]


def _hash_examples(examples: Iterable[Example]) -> str:
    """Hash the ids, stories, questions, references and hints of `examples`, in any order."""
    fields = (
        (e.id, e.story, e.sentence_index, e.relation, e.references, e.hint and e.hint.parts)
        for e in examples
    )
    return compute_stable_hash("".join(sorted(map(repr, fields))))

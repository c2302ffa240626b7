"""Every metric of unhinted outputs, declared once, and the scorer that computes them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from hinting.core.datatypes import Example
from hinting.core.errors import HintingError
from hinting.core.registry import Registry
from hinting.data.io.parquet import EXAMPLE_COLUMNS
from hinting.evaluation.metrics import dimensions, inferred_part, paper_protocol
from hinting.evaluation.metrics.keys import MetricKey
from hinting.evaluation.metrics.overlap import OverlapScorer
from hinting.evaluation.predictions import UNHINTED, Prediction, Predictions, is_test_split
from hinting.evaluation.statistics.bootstrap import Score
from hinting.tasks.base import Task
from hinting.tasks.glucose import RULE_TYPES

ItemFunction = Callable[[Sequence[Prediction], "MetricContext"], Sequence[float | None]]
"""Returns a value for each prediction of a batch, or None where the metric is undefined."""
CorpusFunction = Callable[[Task, OverlapScorer, Sequence[Prediction]], Score | Mapping[Any, Score]]
"""Returns a bootstrapped score, or one for each relation, with the overall one under None."""


@dataclass(frozen=True)
class Metric:
    heading: str
    score_items: ItemFunction | None = None
    """Its values are a column of `items.parquet`."""
    score_corpus: CorpusFunction | None = None
    """By default, the mean of the items' values."""
    higher_is_better: bool = True
    tasks: Sequence[str] | Callable[[Task], bool] = ()
    """The tasks that it applies to, by default all."""
    headline: bool = True
    """Whether it is in the report's main tables."""
    test_only: bool = False
    """Whether the validation set is left out."""

    def applies_to(self, task: Task) -> bool:
        if callable(self.tasks):
            return self.tasks(task)
        return not self.tasks or task.name in self.tasks


ITEM_COLUMNS = {
    **{"kind": "string", "config": "string", "seed": "int64", "epoch": "int64"},
    **{"split": "string", "condition": "string", "constrained": "bool"},
    **{"output": "string", "parsed": "bool", "hint_followed": "bool"},
    **{"raw_output": "string", "is_cut": "bool", "hit_limit": "bool"},
}
"""The Parquet types of the columns of `items.parquet` that are neither metrics nor examples."""
METRICS = Registry[Metric](
    "metric", __name__, tuple({*ITEM_COLUMNS, *EXAMPLE_COLUMNS} - {"parsed"})
)


def register_metric(
    name: str, *, heading: str | None = None, model: str | None = None, **options: Any
) -> Callable[[ItemFunction], ItemFunction]:
    """Return a decorator that adds a metric.

    Args:
        heading: Its label in the report, by default `name`.
        model: A directory or `ID@COMMIT` that it loads.
        **options: The other fields of `Metric`.
    """

    def register(function: ItemFunction) -> ItemFunction:
        if name.startswith(
            ("test_", "validation_", "train_", "constrained_", "control_", "probe_")
        ):
            raise HintingError(f"the prefix of the metric name {name!r} is in use by the library")
        METRICS.add_entry(name, Metric(heading or name, function, **options), model)
        return function

    return register


class MetricContext:
    """Computes the metrics of `task`. An output that several systems share is scored once."""

    def __init__(self, task: Task, overlap_scorer: OverlapScorer) -> None:
        self.task, self.overlap_scorer = task, overlap_scorer
        self.metrics = {name: metric for name, metric in METRICS.items() if metric.applies_to(task)}
        self._values: dict[str, dict[tuple[Example, str], float | None]] = {}

    def score_predictions(self, predictions: Predictions) -> dict[MetricKey, Score]:
        scores: dict[MetricKey, Score] = {}
        for (split, condition, _), group in predictions.items():
            if condition == UNHINTED and (is_test_split(split) or split == "validation"):
                scores |= self.score_split(group, split)
        return scores

    def score_split(
        self, group: Sequence[Prediction], split: str = "test"
    ) -> dict[MetricKey, Score]:
        scores = {}
        for name, metric in self.metrics.items():
            if metric.test_only and not is_test_split(split):
                continue
            if metric.score_corpus:
                result = metric.score_corpus(self.task, self.overlap_scorer, group)
            else:
                result = self.overlap_scorer.bootstrap.resample_mean(
                    group, self.score_items(name, group)
                )
            for relation, score in (
                result if isinstance(result, Mapping) else {None: result}
            ).items():
                scores[MetricKey(name, split, dimension=relation)] = score
        return scores

    def score_items(self, name: str, predictions: Sequence[Prediction]) -> list[float | None]:
        values, function = self._values.setdefault(name, {}), self.metrics[name].score_items
        assert function is not None
        if batch := [item for item in dict.fromkeys(predictions) if item not in values]:
            results = list(function(batch, self))
            if len(results) != len(batch):
                raise HintingError(
                    f"{METRICS.describe_entry(name)} returned {len(results)} values "
                    f"for {len(batch)} predictions"
                )
            for prediction, value in zip(batch, results, strict=True):
                values[prediction] = None if value is None or math.isnan(value) else float(value)
        return [values[prediction] for prediction in predictions]


def _register_builtin_metrics() -> None:
    def add_metric(name: str, heading: str, score_corpus: CorpusFunction, **options: Any) -> None:
        METRICS.add_entry(name, Metric(heading, score_corpus=score_corpus, **options))

    def score_overlap(
        name: str, _: Task, scorer: OverlapScorer, group: Sequence[Prediction]
    ) -> Score:
        return scorer.compute_score(name, group)

    def score_item_overlap(
        name: str, group: Sequence[Prediction], context: MetricContext
    ) -> list[float]:
        return [context.overlap_scorer.compute_item_score(name, item) for item in group]

    overlap_headings = {
        **{"bleu1": "BLEU-1", "bleu2": "BLEU-2", "bleu": "BLEU", "meteor": "METEOR"},
        **{f"rouge{variant}": f"ROUGE-{variant}" for variant in ("1", "2", "L", "Lsum")},
    }
    for name, heading in overlap_headings.items():
        add_metric(
            name,
            heading,
            partial(score_overlap, name),
            score_items=None if name in ("bleu1", "bleu2") else partial(score_item_overlap, name),
            headline=name in ("bleu", "meteor", "rougeL"),
        )
    add_metric("circular", "circular", inferred_part.score_circular, higher_is_better=False)
    for name in ("bleu", "meteor"):
        add_metric(
            f"inferred_{name}",
            f"inferred {overlap_headings[name]}",
            partial(inferred_part.score_inferred_part, name),
            tasks=lambda task: len(task.generated_parts) > 1,
        )
    minor = {"headline": False, "test_only": True}
    add_metric("parsed", "parsed without a hint", inferred_part.score_parsed, **minor)
    for rule_type in RULE_TYPES:
        function = partial(dimensions.score_by_dimension, rule_type)
        add_metric(f"{rule_type}_bleu", f"{rule_type} BLEU", function, tasks=["glucose"], **minor)
    for name, heading in overlap_headings.items():
        paper_function = partial(paper_protocol.score_with_paper_protocol, name)
        add_metric(f"paper_{name}", heading, paper_function, tasks=["paracomet"], **minor)


_register_builtin_metrics()

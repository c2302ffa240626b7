"""Controllability: whether hinted parts appear in the output, and how good the other parts are."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from hinting.core.datatypes import Assertion
from hinting.evaluation.conditions import Condition, list_conditions
from hinting.evaluation.metrics.bleu import compute_bleu
from hinting.evaluation.metrics.keys import MetricKey, add_keys
from hinting.evaluation.predictions import (
    Prediction,
    Predictions,
    QueryGroup,
    is_test_split,
)
from hinting.evaluation.statistics.bootstrap import BootstrapSampler, Score, Scores
from hinting.tasks.base import Task

_CONTROL_MEASURES = ("bleu", "exact", "rest_bleu", "parsed")


@dataclass(frozen=True)
class ControlScorer:
    task: Task
    bootstrap: BootstrapSampler

    def score_predictions(self, predictions: Predictions) -> dict[MetricKey, Score]:
        scores: dict[MetricKey, Score] = {}
        for split in dict.fromkeys(group.split for group in predictions):
            if not is_test_split(split) and split != "validation":
                continue
            for constrained in (False, True):
                scores |= self._score_conditions(predictions, split, constrained)
            for name, condition in list_conditions(self.task).items():
                if group := predictions.get(QueryGroup(split, name)):
                    measures = self.score_condition(group, condition).items()
                    scores |= add_keys({f"probe_{m}_{name}": score for m, score in measures}, split)
        return scores

    def is_hint_followed(self, prediction: Prediction) -> bool:
        """Whether the output parses and has every hinted part word for word."""
        return _is_exact_match(self._pair_with_hint(prediction))

    def _score_conditions(
        self, predictions: Predictions, split: str, constrained: bool
    ) -> dict[MetricKey, Score]:
        """Return the paper's Table 4, and each measure's mean over its conditions."""
        by_condition = {
            name: self.score_condition(group)
            for name in self.task.control_conditions
            if (group := predictions.get(QueryGroup(split, name, constrained)))
        }
        means = {
            f"control_{measure}": np.mean([scores[measure] for scores in by_condition.values()], 0)
            for measure in _CONTROL_MEASURES
            if by_condition and all(measure in scores for scores in by_condition.values())
        }
        bleus = {f"control_bleu_{name}": scores["bleu"] for name, scores in by_condition.items()}
        return add_keys(means | bleus, split, constrained)

    def score_condition(self, group: Sequence[Prediction], test: Condition | None = None) -> Scores:
        """Return the measures of `test` or of Table 4, except `rest_bleu` if no part is left."""
        pairs = hint_pairs = list(map(self._pair_with_hint, group))
        if test and test.recovers_reference:
            pairs = [self._pair_with_reference(p, _get_hinted_parts(p)) for p in group]
        rest_pairs = [pair for pair in map(self._pair_rest, group) if pair.example.references[0]]
        is_parsed = (self.task.parse_output(*prediction) is not None for prediction in group)
        measures: dict[str, Callable[[], Score]] = {
            "bleu": lambda: compute_bleu(pairs, self.bootstrap),
            "exact": lambda: self._score_exact_match(pairs),
            "copied": lambda: self._score_exact_match(hint_pairs),
            "contains": lambda: self.bootstrap.resample_mean(
                group, list(map(self._contains_hint, group)), scale=100
            ),
            "rest_bleu": lambda: compute_bleu(rest_pairs, self.bootstrap),
            "parsed": lambda: self.bootstrap.resample_mean(group, list(is_parsed), scale=100),
        }
        names = test.measures if test else _CONTROL_MEASURES
        return {m: measures[m]() for m in names if rest_pairs or m != "rest_bleu"}

    def _contains_hint(self, prediction: Prediction) -> bool:
        assertion = self.task.parse_output(*prediction)
        return assertion is not None and all(
            re.search(rf"(?<!\w){re.escape(text)}(?!\w)", assertion[name], re.IGNORECASE)
            for name, text in _get_hinted_parts(prediction).items()
        )

    def _pair_rest(self, prediction: Prediction) -> Prediction:
        """Pair the generated parts that the hint does not give as the reference has them."""
        reference, hint = (
            self.task.parse_reference(prediction.example),
            _get_hinted_parts(prediction),
        )
        parts = [part for part in self.task.generated_parts if hint.get(part) != reference[part]]
        return self._pair_with_reference(prediction, parts)

    def _pair_with_reference(self, prediction: Prediction, parts: Iterable[str]) -> Prediction:
        reference = self.task.parse_reference(prediction.example)
        return self._extract_parts(prediction, {name: reference[name] for name in parts})

    def _pair_with_hint(self, prediction: Prediction) -> Prediction:
        return self._extract_parts(prediction, _get_hinted_parts(prediction))

    def _extract_parts(self, prediction: Prediction, expected: Assertion) -> Prediction:
        """Pair the parts in `expected` with the output's, which are empty if it does not parse."""
        assertion = self.task.parse_output(*prediction)
        actual = " ".join(assertion[name] for name in expected) if assertion else ""
        return prediction.replace_texts(actual, [" ".join(expected.values())])

    def _score_exact_match(self, pairs: Sequence[Prediction]) -> Score:
        return self.bootstrap.resample_mean(pairs, list(map(_is_exact_match, pairs)), scale=100)


def list_control_score_names(task: Task) -> list[str]:
    """Return the name of each score that `ControlScorer` may compute for `task`."""
    conditions = list_conditions(task).items()
    names = [f"probe_{m}_{name}" for name, condition in conditions for m in condition.measures]
    if task.control_conditions:
        names += (f"control_{measure}" for measure in _CONTROL_MEASURES)
    return names + [f"control_bleu_{name}" for name in task.control_conditions]


def _get_hinted_parts(prediction: Prediction) -> dict[str, str]:
    assert prediction.example.hint is not None
    return dict(prediction.example.hint.parts)


def _is_exact_match(pair: Prediction) -> bool:
    return pair.output == pair.example.references[0]

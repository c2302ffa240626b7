"""Controllability: whether hinted parts appear in the output, and how good the other parts are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hinting.core.datatypes import Assertion, Example
from hinting.evaluation.bleu import compute_bleu
from hinting.evaluation.bootstrap import BootstrapSampler, Score, Scores
from hinting.evaluation.metric_keys import MetricKey, add_keys
from hinting.evaluation.predictions import (
    GOLD_HINT,
    MISMATCHED_HINT,
    PROBES,
    Prediction,
    Predictions,
    QueryGroup,
    is_test_split,
)
from hinting.tasks.base import Task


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
            for probe in PROBES:
                if group := predictions.get(QueryGroup(split, probe)):
                    scores |= add_keys(self._score_probe(probe, group), split)
        return scores

    def is_hint_followed(self, prediction: Prediction) -> bool:
        """Whether the output parses and has every hinted part word for word."""
        return _is_exact_match(self._pair_with_hint(prediction))

    def score_condition(self, group: Sequence[Prediction]) -> Scores:
        """Score outputs whose hints are parts of their first reference."""
        hinted = [self._pair_with_hint(prediction) for prediction in group]
        unhinted = [
            self._pair_with_reference(p, self._list_unhinted_parts(p.example)) for p in group
        ]
        is_parsed = [self.task.parse_output(*prediction) is not None for prediction in group]
        return {
            "bleu": compute_bleu(hinted, self.bootstrap),
            "exact": self._score_exact_match(hinted),
            "rest_bleu": compute_bleu(unhinted, self.bootstrap),
            "parsed": self.bootstrap.resample_mean_percent(group, is_parsed),
        }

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
            for measure in next(iter(by_condition.values()), ())
        }
        bleus = {f"control_bleu_{name}": scores["bleu"] for name, scores in by_condition.items()}
        return add_keys(means | bleus, split, constrained)

    def _score_probe(self, probe: str, group: Sequence[Prediction]) -> Scores:
        """Compare the inferred part with the hint or, for a transformed hint, the reference."""
        pairs = hint_pairs = [self._pair_with_hint(prediction) for prediction in group]
        copy_scores = {}
        if probe not in (GOLD_HINT, MISMATCHED_HINT):
            pairs = [
                self._pair_with_reference(p, [self.task.get_inferred_part(p.example)])
                for p in group
            ]
            copy_scores = {f"probe_copied_{probe}": self._score_exact_match(hint_pairs)}
        return {
            f"probe_bleu_{probe}": compute_bleu(pairs, self.bootstrap),
            f"probe_exact_{probe}": self._score_exact_match(pairs),
            **copy_scores,
        }

    def _list_unhinted_parts(self, example: Example) -> list[str]:
        hinted = dict(example.hint.parts if example.hint else ())
        return [part for part in self.task.generated_parts if part not in hinted]

    def _pair_with_reference(self, prediction: Prediction, parts: Sequence[str]) -> Prediction:
        reference = self.task.parse_reference(prediction.example)
        return self._extract_parts(prediction, {name: reference[name] for name in parts})

    def _pair_with_hint(self, prediction: Prediction) -> Prediction:
        assert prediction.example.hint is not None
        return self._extract_parts(prediction, dict(prediction.example.hint.parts))

    def _extract_parts(self, prediction: Prediction, expected: Assertion) -> Prediction:
        """Pair the parts in `expected` with the output's, which are empty if it does not parse."""
        assertion = self.task.parse_output(*prediction)
        actual = " ".join(assertion[name] for name in expected) if assertion else ""
        return prediction.replace_texts(actual, [" ".join(expected.values())])

    def _score_exact_match(self, pairs: Sequence[Prediction]) -> Score:
        return self.bootstrap.resample_mean_percent(pairs, list(map(_is_exact_match, pairs)))


def _is_exact_match(pair: Prediction) -> bool:
    return pair.output == pair.example.references[0]

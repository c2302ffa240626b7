"""GLUCOSE's own evaluation, which scores the specific and the general rule by dimension."""

from collections.abc import Sequence

import numpy as np

from hinting.evaluation.metrics.overlap import OverlapScorer
from hinting.evaluation.predictions import Prediction
from hinting.evaluation.statistics.bootstrap import Score
from hinting.tasks.base import Task
from hinting.tasks.glucose import CONNECTIVES, RULE_TYPES, SEPARATOR


def score_by_dimension(
    rule_type: str, task: Task, scorer: OverlapScorer, predictions: Sequence[Prediction]
) -> dict[str | None, Score]:
    """Return the BLEU of `rule_type` in each dimension, after its mean over the dimensions."""
    rules = [_extract_rule(prediction, RULE_TYPES.index(rule_type)) for prediction in predictions]
    by_dimension: dict[str | None, Score] = {
        dimension: scorer.compute_score("bleu", group)
        for dimension in CONNECTIVES
        if (group := [rule for rule in rules if rule.example.relation == dimension])
    }
    return {None: np.mean(list(by_dimension.values()), axis=0), **by_dimension}


def _extract_rule(prediction: Prediction, rule_index: int) -> Prediction:
    texts = (prediction.output, *prediction.example.references)
    output, *references = (text.partition(SEPARATOR)[2 * rule_index] for text in texts)
    return prediction.replace_texts(output, references)

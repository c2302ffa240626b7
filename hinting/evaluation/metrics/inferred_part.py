"""Scores of the inferred part alone, which copying the sentence cannot raise."""

from collections.abc import Sequence

from hinting.evaluation.metrics.overlap import OverlapScorer
from hinting.evaluation.predictions import Prediction
from hinting.evaluation.statistics.bootstrap import Score
from hinting.generation.circularity import CircularityChecker
from hinting.tasks.base import Task


def score_parsed(task: Task, scorer: OverlapScorer, predictions: Sequence[Prediction]) -> Score:
    is_parsed = [task.parse_output(*prediction) is not None for prediction in predictions]
    return scorer.bootstrap.resample_mean(predictions, is_parsed, scale=100)


def score_circular(task: Task, scorer: OverlapScorer, predictions: Sequence[Prediction]) -> Score:
    """Return the percentage of the parsed outputs that only restate the sentence."""
    is_circular = [
        CircularityChecker(task, example).is_circular(assertion)
        if (assertion := task.parse_output(example, output))
        else None
        for example, output in predictions
    ]
    return scorer.bootstrap.resample_mean(predictions, is_circular, scale=100)


def score_inferred_part(
    name: str, task: Task, scorer: OverlapScorer, predictions: Sequence[Prediction]
) -> Score:
    """Return the overlap metric `name`. An output that does not parse counts as empty."""
    return scorer.compute_score(name, [_extract_inferred_part(task, p) for p in predictions])


def _extract_inferred_part(task: Task, prediction: Prediction) -> Prediction:
    example, part = prediction.example, task.get_inferred_part(prediction.example)
    texts = (prediction.output, *example.references)
    output, *references = ((task.parse_output(example, text) or {}).get(part, "") for text in texts)
    return prediction.replace_texts(output, list(filter(None, references)) or [""])

"""Scores of the inferred part alone, which copying the sentence cannot raise."""

import math
from collections.abc import Sequence

from hinting.evaluation.bootstrap import Scores
from hinting.evaluation.metrics import QualityScorer
from hinting.evaluation.predictions import Prediction
from hinting.generation.circularity import CircularityChecker
from hinting.tasks.base import Task


def score_inferred_part(
    task: Task, scorer: QualityScorer, predictions: Sequence[Prediction]
) -> Scores:
    """Return the `circular` percentage of parsed outputs, `inferred_bleu` and `inferred_meteor`.

    The last two count an output that does not parse as empty, and are omitted if the inferred part
    is the whole output.
    """
    counts = [
        (CircularityChecker(task, example).is_circular(assertion), 1)
        if (assertion := task.parse_output(example, output))
        else (0, 0)
        for example, output in predictions
    ]
    circular = scorer.bootstrap.resample_metric(
        predictions, counts, lambda sums: 100 * sums[0] / sums[1] if sums[1] else math.nan
    )
    scores = {"circular": circular}
    if len(task.generated_parts) > 1:
        parts = [_extract_inferred_part(task, prediction) for prediction in predictions]
        part_scores = scorer.compute_scores(parts, ("bleu", "meteor"))
        scores |= {f"inferred_{name}": score for name, score in part_scores.items()}
    return scores


def _extract_inferred_part(task: Task, prediction: Prediction) -> Prediction:
    example, part = prediction.example, task.get_inferred_part(prediction.example)
    texts = (prediction.output, *example.references)
    output, *references = ((task.parse_output(example, text) or {}).get(part, "") for text in texts)
    return prediction.replace_texts(output, list(filter(None, references)) or [""])

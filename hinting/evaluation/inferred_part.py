"""Scores of the inferred part alone, which copying the sentence cannot raise."""

from collections.abc import Sequence

from hinting.evaluation.bootstrap import Scores
from hinting.evaluation.metrics import QualityScorer
from hinting.evaluation.predictions import Prediction
from hinting.generation.circularity import CircularityChecker
from hinting.tasks.base import Task


def score_inferred_part(
    task: Task, scorer: QualityScorer, predictions: Sequence[Prediction]
) -> Scores:
    """Return the percentage of `circular` outputs, and `inferred_bleu` and `inferred_meteor`.

    The last two are omitted if the inferred part is the whole output. An output that does not
    parse counts as empty, and as not circular.
    """
    is_circular = [
        CircularityChecker(task, example).is_circular(task.parse_output(example, output) or {})
        for example, output in predictions
    ]
    scores = {"circular": scorer.bootstrap.resample_mean_percent(predictions, is_circular)}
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

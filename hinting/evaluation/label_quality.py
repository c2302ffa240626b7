"""The quality of an alignment method's labels, on events that it could not retrieve."""

from collections.abc import Sequence

from hinting.core.datatypes import Example
from hinting.evaluation.metrics.overlap import OverlapScorer
from hinting.evaluation.predictions import Prediction
from hinting.evaluation.statistics.bootstrap import NO_RESAMPLES
from hinting.text.wordnet import WordNet

_METRICS = ("meteor", "rougeL")


def score_labels(labels: Sequence[Example], items: Sequence[Example]) -> dict[str, float]:
    """Score the training target of each of `labels` against the item with its id.

    An item without a label is not scored, as such a cell is not trained on, but it lowers
    `label_coverage`.
    """
    items_by_id = {item.id: item for item in items}
    predictions = [Prediction(items_by_id[label.id], label.references[0]) for label in labels]
    metrics = {
        "label_items": len(items),
        "label_coverage": round(100 * len(labels) / len(items), 2),
    }
    if predictions:
        scorer = OverlapScorer(WordNet(), NO_RESAMPLES)
        for name in _METRICS:
            metrics[f"label_{name}"] = round(float(scorer.compute_score(name, predictions)[0]), 2)
    return metrics

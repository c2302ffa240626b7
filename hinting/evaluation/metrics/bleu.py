"""Corpus BLEU with sacreBLEU, for items with varying numbers of references."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest

from sacrebleu.metrics.bleu import BLEU

from hinting.evaluation.predictions import Prediction
from hinting.evaluation.statistics.bootstrap import BootstrapSampler, Score

_BLEU = BLEU(force=True, effective_order=True)
UNDEFINED_REASON = (
    "every output and its closest reference have fewer words than the n-gram order, "
    "so BLEU has nothing to count"
)


def compute_bleu(
    predictions: Sequence[Prediction], bootstrap: BootstrapSampler, order: int = 4
) -> Score:
    """Compute corpus BLEU up to n-gram `order` from sums of per-item statistics.

    Returns:
        An array of shape [1 + bootstrap.resamples]. A value is NaN in the case that
        `UNDEFINED_REASON` describes, where sacreBLEU scores even an exact match as 0.
    """

    def compute_from_sums(sums: list[float]) -> float:
        long_item_count, output_length, reference_length, *ngram_counts = map(int, sums)
        if not long_item_count:
            return math.nan
        matches, totals = ngram_counts[:order], ngram_counts[4 : 4 + order]
        score = BLEU.compute_bleu(
            matches,
            totals,
            output_length,
            reference_length,
            _BLEU.smooth_method,
            max_ngram_order=order,
        )
        return float(score.score)

    item_counts = [score_sentence(output, item.references)[1] for item, output in predictions]
    statistics = [(max(counts[:2]) >= order, *counts) for counts in item_counts]
    return bootstrap.resample_metric(predictions, statistics, compute_from_sums)


def get_bleu_signature(predictions: Sequence[Prediction]) -> str:
    """Return the sacreBLEU signature for the references of `predictions`."""
    # sacreBLEU takes one stream per reference. Pad with None, as "" counts as a short reference.
    streams = zip_longest(*(prediction.example.references for prediction in predictions))
    return str(BLEU(references=list(streams)).get_signature())


@lru_cache(maxsize=100_000)
def score_sentence(output: str, references: tuple[str, ...]) -> tuple[float, tuple[int, ...]]:
    """Return `sentence_bleu`, and the two lengths, 4 n-gram match counts and 4 n-gram totals."""
    score = _BLEU.sentence_score(output, references)
    return score.score, (score.sys_len, score.ref_len, *score.counts, *score.totals)

"""ParaCOMET scored as in the paper, which inflates every figure. It is for comparison only."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from nltk import everygrams
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

from hinting.evaluation.metrics.overlap import OverlapScorer
from hinting.evaluation.predictions import Prediction
from hinting.evaluation.statistics.bootstrap import Score
from hinting.tasks.base import Task
from hinting.tasks.paracomet import TEMPLATES

_NGRAM_WEIGHTS = {"bleu1": (1.0,), "bleu2": (0.5, 0.5)}


def score_with_paper_protocol(
    name: str, task: Task, scorer: OverlapScorer, predictions: Sequence[Prediction]
) -> Score:
    """Score each reference as a row of its own, with the relation's template on both sides."""
    rows = []
    for prediction in predictions:
        template = TEMPLATES[prediction.example.relation]
        output = _apply_template(template, prediction.output)
        for reference in prediction.example.references:
            rows.append(prediction.replace_texts(output, [_apply_template(template, reference)]))
    if name not in _NGRAM_WEIGHTS:
        return scorer.compute_score(name, rows)
    references = _pool_references(tuple(row.example.references[0] for row in rows))
    values = [references.score_output(row.output)[name] for row in rows]
    return scorer.bootstrap.resample_mean(rows, values, scale=100)


def _apply_template(template: str, text: str) -> str:
    return f"{template} {text.removesuffix('.')}."


class _PooledReferences:
    """Sentence BLEU against the references of all items at once."""

    def __init__(self, references: Sequence[str]) -> None:
        tokenized = [reference.split() for reference in references]
        self._one_of_each_length = list({len(words): words for words in tokenized}.values())
        ngram_counts = [
            (count, ngram, words)
            for words in tokenized
            for ngram, count in Counter(everygrams(words, max_len=len(_NGRAM_WEIGHTS))).items()
        ]
        self._max_count_reference = {ngram: words for _, ngram, words in sorted(ngram_counts)}
        self.score_output = cache(self._compute_bleu_scores)

    def _compute_bleu_scores(self, output: str) -> dict[str, float]:
        # BLEU uses only each n-gram's maximum count and the lengths, so this subset is equivalent.
        words = output.split()
        ngrams = everygrams(words, max_len=len(_NGRAM_WEIGHTS))
        references = [*filter(None, map(self._max_count_reference.get, ngrams))]
        references += self._one_of_each_length
        return {
            name: sentence_bleu(references, words, weights, SmoothingFunction().method1)
            for name, weights in _NGRAM_WEIGHTS.items()
        }


_pool_references = cache(_PooledReferences)

"""BLEU, METEOR and ROUGE (the paper's Tables 2 and 3), from 0 to 100, on unmodified texts."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from types import SimpleNamespace

import regex
from nltk import PorterStemmer, word_tokenize
from nltk.translate.meteor_score import meteor_score
from rouge_score.rouge_scorer import RougeScorer

from hinting.evaluation.metrics.bleu import compute_bleu, get_bleu_signature, score_sentence
from hinting.evaluation.predictions import Prediction
from hinting.evaluation.statistics.bootstrap import BootstrapSampler, Score
from hinting.text.wordnet import WordNet

_BLEU_ORDERS = {"bleu1": 1, "bleu2": 2, "bleu": 4}
_ROUGE_TYPES = ("rouge1", "rouge2", "rougeL", "rougeLsum")
_UNSEGMENTED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_ROUGE_TOKEN = regex.compile(
    rf"(?V1)[{_UNSEGMENTED_SCRIPTS}]|[[\p{{L}}\p{{M}}\p{{Nd}}]--[{_UNSEGMENTED_SCRIPTS}]]+"
)


class OverlapScorer:
    """Computes the overlap metrics with caching, as runs share references and many outputs."""

    def __init__(self, wordnet: WordNet, bootstrap: BootstrapSampler) -> None:
        self.bootstrap = bootstrap
        self._stemmer = SimpleNamespace(stem=cache(PorterStemmer().stem))
        self._wordnet = SimpleNamespace(synsets=cache(wordnet.synsets))
        # `preserve_line` avoids NLTK's sentence tokenizer, which requires a separate download.
        self._tokenize_for_meteor = cache(lambda text: word_tokenize(text, preserve_line=True))
        rouge_tokenizer = SimpleNamespace(tokenize=cache(self._tokenize_for_rouge))
        self._rouge = RougeScorer(_ROUGE_TYPES, tokenizer=rouge_tokenizer)
        self._score_item_cached = cache(self._score_item)

    def compute_score(self, name: str, predictions: Sequence[Prediction]) -> Score:
        """Return the metric `name`, as an array of shape [1 + bootstrap.resamples]."""
        if name in _BLEU_ORDERS:
            return compute_bleu(predictions, self.bootstrap, _BLEU_ORDERS[name])
        values = [self._score_item_cached(text, e.references)[name] for e, text in predictions]
        return self.bootstrap.resample_mean(predictions, values, scale=100)

    def compute_item_score(self, name: str, prediction: Prediction) -> float:
        """Return the score of one item, from 0 to 100. `bleu` is sentence BLEU."""
        if name == "bleu":
            return score_sentence(prediction.output, prediction.example.references)[0]
        return 100 * self._score_item_cached(prediction.output, prediction.example.references)[name]

    def _tokenize_for_rouge(self, text: str) -> list[str]:
        """Tokenize and stem like rouge-score, but retain the non-ASCII letters that it drops."""
        words = _ROUGE_TOKEN.findall(text.lower())
        return [self._stemmer.stem(word) if len(word) > 3 else word for word in words]

    def _score_item(self, output: str, references: tuple[str, ...]) -> dict[str, float]:
        """Return METEOR and each ROUGE F-measure, each maximized over `references`."""
        meteor = meteor_score(
            [self._tokenize_for_meteor(reference) for reference in references],
            self._tokenize_for_meteor(output),
            stemmer=self._stemmer,
            wordnet=self._wordnet,
        )
        rouge = self._rouge.score_multi(references, output)
        return {"meteor": meteor, **{name: rouge[name].fmeasure for name in _ROUGE_TYPES}}


def get_metric_signatures(predictions: Sequence[Prediction]) -> dict[str, str]:
    """Return the library version and options of each metric, for reproducibility."""
    return {
        "bleu": get_bleu_signature(predictions),
        "meteor": f"nltk:{version('nltk')}|wordnet:3.0|tok:treebank|refs:best",
        "rouge": f"rouge-score:{version('rouge-score')}|tok:unicode|stem:yes|measure:f1|refs:best",
    }

"""Systems that need no training, which a model has to beat."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from hinting.core.datatypes import Example
from hinting.evaluation.predictions import ONE_REFERENCE, Prediction
from hinting.tasks.base import Task

BASELINE_NAMES = ("most_frequent", "copy", "nearest", ONE_REFERENCE)


class BaselinePredictor:
    def __init__(self, task: Task, train: Sequence[Example]) -> None:
        self._task = task
        self._train = train
        self._get_index = cache(self._build_index)

    def predict_items(self, items: Sequence[Example]) -> dict[str, list[Prediction]]:
        """Return each baseline's predictions, in the order of `items`.

        If every item has several references, `one_reference` is the last against the others.
        """
        outputs = (
            [self._get_index(item.relation).most_frequent for item in items],
            list(map(self._copy_sentence, items)),
            [self._get_index(item.relation).find_nearest(item.sentence) for item in items],
        )
        predictions = {
            name: list(map(Prediction, items, texts))
            for name, texts in zip(BASELINE_NAMES, outputs, strict=False)
        }
        if all(len(item.references) > 1 for item in items):
            predictions[ONE_REFERENCE] = [
                Prediction(replace(item, references=item.references[:-1]), item.references[-1])
                for item in items
            ]
        return predictions

    def _copy_sentence(self, example: Example) -> str:
        parts = self._task.copy_sentence_to_parts(example) | self._task.get_known_parts(example)
        return self._task.format_output(parts)

    def _build_index(self, relation: str) -> "_NearestNeighborIndex":
        examples = [example for example in self._train if example.relation == relation]
        return _NearestNeighborIndex(examples or self._train)


class _NearestNeighborIndex:
    """The first references of `examples`, searchable by their target sentences."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self._answers = [example.references[0] for example in examples]
        self.most_frequent = Counter(self._answers).most_common(1)[0][0]
        postings = defaultdict(list)
        for index, example in enumerate(examples):
            for word in _list_unique_words(example.sentence):
                postings[word].append(index)
        self._postings = {word: np.array(indices) for word, indices in postings.items()}
        self._norms = np.sqrt(self._compute_dot_products(list(self._postings)).clip(1e-9))

    def find_nearest(self, sentence: str) -> str:
        """Return the answer whose sentence has the highest IDF-weighted cosine with `sentence`."""
        similarities = self._compute_dot_products(_list_unique_words(sentence)) / self._norms
        return self._answers[int(np.argmax(similarities))]

    def _compute_dot_products(self, words: Sequence[str]) -> np.ndarray:
        products = np.zeros(len(self._answers))
        for word in words:
            if (indices := self._postings.get(word)) is not None:
                products[indices] += math.log(1 + len(products) / len(indices)) ** 2
        return products


def _list_unique_words(sentence: str) -> list[str]:
    return sorted(set(re.findall(r"\w+", sentence.casefold())))

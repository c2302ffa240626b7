"""Dense alignment: retrieval of events by embedding, and ranking of inferences by consensus."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor
from tqdm.auto import tqdm

from hinting.alignment.cells import iter_story_splits, shuffle_cells
from hinting.alignment.config import AlignmentConfig
from hinting.alignment.encoder import SentenceEncoder
from hinting.core.datatypes import Example, Story
from hinting.data.readers.atomic import AtomicEvent, normalize_inference
from hinting.data.splits import LeakageFilter
from hinting.text.function_words import PRONOUNS
from hinting.text.lexicon import Lexicon, tokenize_words

_PERSON_MASK = "he"
"""Replaces every person. `someone` and `PersonX` score the same on validation events."""
_WORD = re.compile(r"[^\W_]+")
_STORIES_PER_CHUNK = 512


class _Neighbors(NamedTuple):
    """What one target sentence retrieved."""

    event_indices: Tensor
    """Shape [k]."""
    weights: Tensor
    """Shape [k]."""
    context: Tensor
    """The mean of the sentence's embedding and its story's, shape [hidden_size]."""


class DenseAligner:
    """Labels cells with the inferences of `events`, which it embeds once."""

    def __init__(
        self, events: Sequence[AtomicEvent], lexicon: Lexicon, config: AlignmentConfig
    ) -> None:
        self._config = config
        self._lexicon = lexicon
        self._encoder = SentenceEncoder(config.dense.encoder)
        # Sorting makes the labels independent of the order of ATOMIC's rows.
        self._events = sorted(events, key=lambda event: event.text)
        texts = [mask_people(event.text) for event in self._events]
        self._event_embeddings = self._encoder.embed_texts(texts)

    def label_stories(
        self,
        stories: Iterable[Story],
        listed_splits: Mapping[str, str],
        gold_stories: LeakageFilter,
    ) -> tuple[dict[str, list[Example]], Counter[str]]:
        """Label up to `cells_per_story` cells of each story of `iter_story_splits`.

        Returns:
            The examples of the `train` and `validation` splits, and counts of the aligned and
            dropped stories and of the cells without candidates.
        """
        counts = Counter[str]()
        splits = dict(iter_story_splits(stories, listed_splits, gold_stories, counts))
        cells = [
            cell
            for story in splits
            for cell in islice(shuffle_cells(story, self._config.seed), self._config.max_cells)
        ]
        examples = self.label_cells(cells)
        aligned_count = len({example.story for example in examples})
        counts.update(
            dropped_unmatched_stories=len(splits) - aligned_count,
            aligned_stories=aligned_count,
            dropped_empty_cells=len(cells) - len(examples),
        )
        return {
            name: [example for example in examples if splits[example.story] == name]
            for name in ("train", "validation")
        }, counts

    def label_cells(
        self, cells: Sequence[Example], allowed_events: Iterable[AtomicEvent] | None = None
    ) -> list[Example]:
        """Return the `cells` that have candidates, with the best ones as their references.

        Args:
            cells: Their own references are not read.
            allowed_events: Restricts retrieval to these of the aligner's events.
        """
        neighbors = self._retrieve_neighbors(cells, allowed_events)
        indices_by_relation = defaultdict(list)
        for index, cell in enumerate(cells):
            indices_by_relation[cell.relation].append(index)
        labels: dict[int, tuple[str, ...]] = {}
        # Only one relation's inferences are in memory at a time.
        for relation, indices in tqdm(indices_by_relation.items(), "ranking", unit="relation"):
            group = [neighbors[cells[i].story, cells[i].sentence_index] for i in indices]
            labels.update(zip(indices, self._iter_top_inferences(relation, group), strict=True))
        return [replace(cell, references=labels[i]) for i, cell in enumerate(cells) if labels[i]]

    def _retrieve_neighbors(
        self, cells: Sequence[Example], allowed_events: Iterable[AtomicEvent] | None
    ) -> dict[tuple[Story, int], _Neighbors]:
        """Return the nearest events of each distinct (story, sentence index) of `cells`."""
        allowed = {e.text for e in (self._events if allowed_events is None else allowed_events)}
        is_excluded = torch.tensor([event.text not in allowed for event in self._events])
        top_k = min(self._config.dense.events_per_sentence, len(allowed))
        target_indices: dict[Story, set[int]] = defaultdict(set)
        for cell in cells:
            target_indices[cell.story].add(cell.sentence_index)
        stories = list(target_indices)
        # Small results that are allocated between large temporaries would fragment the heap.
        row_count = sum(map(len, target_indices.values()))
        all_keys: list[tuple[Story, int]] = []
        results = _Neighbors(
            torch.empty(row_count, top_k, dtype=torch.long),
            torch.empty(row_count, top_k),
            torch.empty(row_count, self._event_embeddings.shape[1]),
        )
        for start in tqdm(range(0, len(stories), _STORIES_PER_CHUNK), "retrieving", unit="chunk"):
            chunk = stories[start : start + _STORIES_PER_CHUNK]
            embeddings = dict(zip(chunk, self._embed_stories(chunk), strict=True))
            keys = [(story, index) for story in chunk for index in sorted(target_indices[story])]
            targets = torch.stack([embeddings[story][index] for story, index in keys])
            contexts = (targets + torch.stack([embeddings[story].mean(0) for story, _ in keys])) / 2
            similarities = (targets @ self._event_embeddings.T).masked_fill_(is_excluded, -math.inf)
            top_similarities, event_indices = similarities.topk(top_k)
            weights = (top_similarities / self._config.dense.temperature).softmax(1)
            for result, values in zip(results, (event_indices, weights, contexts), strict=True):
                result[len(all_keys) : len(all_keys) + len(keys)] = values
            all_keys += keys
        return dict(zip(all_keys, map(_Neighbors, *results), strict=True))

    def _embed_stories(self, stories: Sequence[Story]) -> Sequence[Tensor]:
        """Return a tensor for each story, shape [sentence_count, hidden_size]."""
        texts = []
        for story in stories:
            names = self._lexicon.find_proper_names(story.sentences)
            texts += [mask_people(sentence, names) for sentence in story.sentences]
        lengths = [len(story.sentences) for story in stories]
        return torch.split(self._encoder.embed_texts(texts), lengths)

    def _iter_top_inferences(
        self, relation: str, group: Sequence[_Neighbors]
    ) -> Iterator[tuple[str, ...]]:
        """Yield the top `inferences_per_cell` distinct inferences for each item of `group`."""
        retrieved = {index for neighbors in group for index in neighbors.event_indices.tolist()}
        texts = sorted({text for i in retrieved for text in self._events[i].inferences[relation]})
        rows = {text: row for row, text in enumerate(texts)}
        embeddings = self._encoder.embed_texts(texts)
        lemmas = [
            sorted({self._lexicon.lemmatize(word.lower()) for word in tokenize_words(text)})
            for text in texts
        ]
        config = self._config.dense
        for event_indices, event_weights, context in group:
            pooled: dict[int, float] = defaultdict(float)
            for index, weight in zip(event_indices.tolist(), event_weights.tolist(), strict=True):
                for text in self._events[index].inferences[relation]:
                    pooled[rows[text]] += weight
            if not pooled:
                yield ()
                continue
            weights = torch.tensor(list(pooled.values())) / sum(pooled.values())
            candidates = embeddings[torch.tensor(list(pooled))]
            consensus = (1 - config.lexical_weight) * weights @ candidates
            query = consensus + config.story_weight * context
            overlaps = _compute_lexical_consensus(
                [lemmas[row] for row in pooled], weights.tolist(), config.recall_weight
            )
            scores = candidates @ query + config.lexical_weight * torch.tensor(overlaps)
            # Rounding lets the text decide between candidates with equal tokens.
            ranking = sorted(zip((-scores).round(decimals=5).tolist(), pooled, strict=True))
            distinct: dict[str, str] = {}
            for _, row in ranking:
                distinct.setdefault(normalize_inference(texts[row]), texts[row])
            yield tuple(distinct.values())[: self._config.inferences_per_cell]


def mask_people(text: str, names: Collection[str] = ()) -> str:
    """Replace pronouns, ATOMIC's variables and the lowercase `names`, and drop a final period."""

    def mask_word(match: re.Match[str]) -> str:
        word = match[0].lower()
        return _PERSON_MASK if word in PRONOUNS or word in names else match[0]

    return _WORD.sub(mask_word, text).rstrip(".")


def _compute_lexical_consensus(
    candidates: Sequence[Sequence[str]], weights: Sequence[float], recall_weight: float
) -> list[float]:
    """Return each candidate's weighted mean overlap with all of them, as sets of lemmas.

    An overlap is `precision ** (1 - recall_weight) * recall ** recall_weight`.
    """
    centroid: dict[str, float] = defaultdict(float)
    for lemmas, weight in zip(candidates, weights, strict=True):
        for lemma in lemmas:
            centroid[lemma] += weight / len(lemmas) ** recall_weight
    return [
        sum(centroid[lemma] / len(lemmas) ** (1 - recall_weight) for lemma in lemmas)
        for lemmas in candidates
    ]

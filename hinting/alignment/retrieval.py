"""Retrieval of the ATOMIC events that are most similar to a sentence."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from hinting.core.datatypes import Story
from hinting.data.readers.atomic import AtomicEvent
from hinting.text.function_words import FUNCTION_WORDS, PRONOUNS
from hinting.text.lexicon import Lexicon, tokenize_words

_PERSON_TERM = "person"
Terms = list[tuple[str, int]]
"""(lemma, occurrence index) pairs, so that the size of an intersection is ROUGE's clipped count."""


class EventIndex:
    """An inverted index from terms to ATOMIC events."""

    def __init__(self, events: Sequence[AtomicEvent], lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        # Sorting breaks score ties by event text.
        self._events = sorted(events, key=lambda event: event.text)
        terms = [self._extract_text_terms(event.text, frozenset()) for event in self._events]
        self._lengths = np.array([len(event_terms) for event_terms in terms])
        postings = defaultdict(list)
        for event_index, event_terms in enumerate(terms):
            for term in event_terms:
                postings[term].append(event_index)
        self._postings = {term: np.array(event_indices) for term, event_indices in postings.items()}

    def extract_terms(self, story: Story) -> list[Terms]:
        """Return the terms of each sentence, with names and pronouns masked as in events."""
        names = self._lexicon.find_proper_names(story.sentences)
        return [self._extract_text_terms(sentence, names) for sentence in story.sentences]

    def has_candidate(self, sentence_terms: Terms) -> bool:
        """Return whether any event shares a content word with the sentence."""
        return any(
            term in self._postings and term[0] not in FUNCTION_WORDS for term in sentence_terms
        )

    def retrieve_top_k(self, sentence_terms: Terms, k: int) -> list[AtomicEvent]:
        """Return the top `k` events by ROUGE-1 F1, of those that share a content word."""
        overlap = np.zeros(len(self._events), np.int32)
        has_content_overlap = np.zeros(len(self._events), bool)
        for term in sentence_terms:
            if (event_indices := self._postings.get(term)) is not None:
                overlap[event_indices] += 1
                if term[0] not in FUNCTION_WORDS:
                    has_content_overlap[event_indices] = True
        candidates = np.flatnonzero(has_content_overlap)
        f1 = 2 * overlap[candidates] / (self._lengths[candidates] + len(sentence_terms))
        return [self._events[index] for index in candidates[np.argsort(-f1, kind="stable")[:k]]]

    def _extract_text_terms(self, text: str, names: frozenset[str]) -> Terms:
        counts = Counter(self._normalize_word(word.lower(), names) for word in tokenize_words(text))
        return [(word, occurrence) for word, count in counts.items() for occurrence in range(count)]

    def _normalize_word(self, word: str, names: frozenset[str]) -> str:
        if word in names or word in PRONOUNS:
            return _PERSON_TERM
        lemma = self._lexicon.lemmatize(word)
        # WordNet lemmatizes "its" and "as" as plurals, but they must remain function words.
        return word if word in FUNCTION_WORDS and lemma not in FUNCTION_WORDS else lemma

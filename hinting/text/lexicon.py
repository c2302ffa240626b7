"""Lemmatization and proper name detection with WordNet only; NLTK's tagger needs a download."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

from hinting.text.function_words import AUXILIARIES, FUNCTION_WORDS
from hinting.text.wordnet import WordNet

_WORD = re.compile(r"([^\W_]+?)(?:n['’]t|['’]\w+)?(?![^\W_])")


def tokenize_words(text: str) -> list[str]:
    """Return the words of `text`, without possessive and contraction suffixes."""
    return _WORD.findall(text)


class Lexicon:
    """Cached WordNet lookups. `lemmatize(word)` returns the verb or noun lemma, or else `word`."""

    def __init__(self, wordnet: WordNet) -> None:
        self._wordnet = wordnet
        self.lemmatize = cache(self._lemmatize_uncached)
        self._is_common_word = cache(self._has_lowercase_lemma)

    def find_proper_names(self, sentences: Sequence[str]) -> frozenset[str]:
        """Return the proper names in `sentences`, in lowercase.

        A capitalized word in mid-sentence is a name. A sentence-initial word is a name if it is not
        a common word, starts several sentences, or is uninflected and precedes a verb ("Mark ran").
        """
        tokenized = [words for sentence in sentences if (words := tokenize_words(sentence))]
        non_initial_words = {word for sentence in tokenized for word in sentence[1:]}
        initial_word_counts = Counter(sentence[0].lower() for sentence in tokenized)
        names = {word.lower() for word in non_initial_words if word[0].isupper()}
        for first_word, *next_words in tokenized:
            word = first_word.lower()
            if word not in non_initial_words and (
                not self._is_common_word(word)
                or initial_word_counts[word] > 1
                or (
                    self.lemmatize(word) == word
                    and next_words
                    and self._is_past_or_auxiliary(next_words[0])
                )
            ):
                names.add(word)
        return frozenset(names - FUNCTION_WORDS)

    def _lemmatize_uncached(self, word: str) -> str:
        lemma: str = self._wordnet.morphy(word, "v") or self._wordnet.morphy(word, "n") or word
        return lemma

    def _has_lowercase_lemma(self, word: str) -> bool:
        lemma_names = (
            name for synset in self._wordnet.synsets(word) for name in synset.lemma_names()
        )
        return not {word, self.lemmatize(word)}.isdisjoint(lemma_names)

    def _is_past_or_auxiliary(self, word: str) -> bool:
        is_inflected = self.lemmatize(word) != word and not word.endswith(("s", "ing"))
        return is_inflected or word in AUXILIARIES

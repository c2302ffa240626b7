"""Transformations of a hint's text: WordNet substitution, and reduction to keywords."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from random import Random
from typing import Any

from hinting.core.datatypes import Hint, Story
from hinting.core.registry import Registry
from hinting.tasks.base import is_relation
from hinting.text.function_words import FUNCTION_WORDS
from hinting.text.lexicon import Lexicon
from hinting.text.wordnet import WordNet

LemmaFunction = Callable[[Any], Iterable[Any]]
"""Maps an NLTK WordNet lemma to the lemmas that may replace it."""
REWORDINGS = Registry[LemmaFunction]("rewording", __name__)
REWORDINGS.add_entry("syn", lambda lemma: lemma.synset().lemmas())
REWORDINGS.add_entry("ant", lambda lemma: lemma.antonyms())

# Whole words only: not variables (`Someone_A`), contractions, compounds or GLUCOSE's `feel(s)`.
_SUBSTITUTABLE_WORD = re.compile(r"(?<![\w'’-])(?<!\w\()[A-Za-z]{2,}(?![\w'’(-])")
_WORD_WITH_SUFFIXES = re.compile(r"\w+(?:['’.-]\w+|\(\w+\))*")
_MAX_SENSES = 3
"""Substitutes from rarer senses are unrelated to how the word is used."""


def register_rewording(name: str) -> Callable[[LemmaFunction], LemmaFunction]:
    """Return a decorator that adds a rewording, whose hints end with the token `<|NAME|>`."""

    def register(function: LemmaFunction) -> LemmaFunction:
        REWORDINGS.add_entry(name, function)
        return function

    return register


class WordSubstituter:
    def __init__(self, wordnet: WordNet) -> None:
        self._wordnet = wordnet
        self._find_proper_names = cache(Lexicon(wordnet).find_proper_names)
        self.get_substitutes = cache(self._find_substitutes)

    def substitute_words(self, hint: Hint, kind: str, story: Story, rng: Random) -> Hint:
        """Replace each content word of `hint` that has a substitute.

        Args:
            kind: A key of `REWORDINGS`. The result is tagged with it only if a word changed.
            story: Its proper names are never replaced.
        """
        names = self._find_proper_names(story.sentences)

        def substitute_word(match: re.Match[str]) -> str:
            word = match[0]
            if not word.islower() or word in names or word in FUNCTION_WORDS:
                return word
            return rng.choice(self.get_substitutes(word, kind) or (word,))

        parts = tuple(
            (name, text if is_relation(name) else _SUBSTITUTABLE_WORD.sub(substitute_word, text))
            for name, text in hint.parts
        )
        return hint if parts == hint.parts else Hint(parts, kind, hint.position)

    def _find_substitutes(self, word: str, kind: str) -> tuple[str, ...]:
        """Return the lowercase substitutes of the most frequent sense of `word` that has any."""
        forms = {word, *(self._wordnet.morphy(word, pos) for pos in "nvar")}
        senses = [
            lemma
            for synset in self._wordnet.synsets(word)
            for lemma in synset.lemmas()
            if lemma.name() in forms
        ]
        for sense in sorted(senses, key=lambda lemma: -lemma.count())[:_MAX_SENSES]:
            names = {lemma.name() for lemma in REWORDINGS[kind](sense)} - forms
            if substitutes := {name.replace("_", " ") for name in names if name.islower()}:
                return tuple(sorted(substitutes))
        return ()


def keep_keywords(hint: Hint, count: int, rng: Random) -> Hint:
    """Reduce each part to at most `count` content words, in order, unless it has none."""

    def sample_keywords(text: str) -> str:
        words = list(filter(_is_content_word, _WORD_WITH_SUFFIXES.findall(text)))
        indices = sorted(rng.sample(range(len(words)), min(count, len(words))))
        return " ".join(words[index] for index in indices) or text

    parts = tuple(
        (name, text if is_relation(name) else sample_keywords(text)) for name, text in hint.parts
    )
    return replace(hint, parts=parts)


def _is_content_word(word: str) -> bool:
    is_variable = "_" in word  # Such as GLUCOSE's `Someone_A`.
    return not is_variable and word.lower() not in FUNCTION_WORDS

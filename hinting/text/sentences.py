"""Parsing a story and locating its target sentence."""

import json
import re
from collections.abc import Callable
from functools import lru_cache
from unicodedata import normalize

from hinting.core.errors import HintingError
from hinting.core.input_errors import InputError
from hinting.text.segmentation import split_at_offsets, split_sentences

Splitter = Callable[[str], tuple[str, ...]]
_MID_SENTENCE_CAPITALIZED_WORD = re.compile(r"(?<=[a-z,] )[A-Z][a-z]*\b")
_NUMBER = re.compile(r"-?\d{1,9}(\.\d+)?([eE][+-]?\d{1,2})?")

split_sentences_cached = lru_cache(maxsize=100_000)(split_sentences)
"""For data sets, which repeat a story on many rows. In a server it would retain old requests."""


class AmbiguousSentenceError(HintingError):
    """The text of the target occurs more than once in the story."""


def split_around_target(before: str, target: str, after: str) -> tuple[tuple[str, ...], int]:
    """Split the text `before` and `after` the target into sentences; `target` is never split.

    Returns:
        All sentences of the story, and the index of `target`.
    """
    preceding_sentences = split_sentences_cached(before)
    return (*preceding_sentences, " ".join(target.split()), *split_sentences_cached(after)), len(
        preceding_sentences
    )


def parse_text_or_list(text: str, field_name: str) -> str | tuple[str, ...]:
    """Return the strings of a JSON list, with single spaces, or any other `text` unchanged."""
    stripped = text.strip()
    if not (re.match(r"""\[\s*["'“\]]""", stripped) and stripped.endswith("]")):
        return text
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        values = []
    if not values or not all(isinstance(value, str) and value.strip() for value in values):
        message = f"`{field_name}` is in brackets, but is not a JSON list of strings"
        raise InputError(message, "invalid_list", field=field_name)
    if re.search("[\ud800-\udfff]", "".join(values)):
        raise HintingError(f"`{field_name}` contains an unpaired Unicode surrogate")
    return tuple(" ".join(value.split()) for value in values)


def parse_story(story: str) -> str | tuple[str, ...]:
    """Return the sentences of `story` if it is a JSON list, or else `story` unchanged."""
    return parse_text_or_list(story, "story")


def find_sentence(
    story: str | tuple[str, ...], target: int | str, split: Splitter = split_sentences_cached
) -> tuple[tuple[str, ...], int]:
    """Locate the target sentence in a story.

    Args:
        story: The story as text or as sentences.
        target: The text of the sentence, or its one-based number.
        split: The sentence splitter, used if `story` is text.

    Returns:
        The sentences of the story, and the zero-based index of the target.

    Raises:
        HintingError: If `target` is out of range, absent or ambiguous.
    """
    sentences = split(story) if isinstance(story, str) else story
    query = _normalize_text(str(target))
    matches = [index for index, text in enumerate(sentences) if _normalize_text(text) == query]
    if isinstance(target, str) and len(matches) == 1:
        return sentences, matches[0]
    if _NUMBER.fullmatch(query) and float(query).is_integer():
        if not 1 <= (number := int(float(query))) <= len(sentences):
            raise InputError(
                f"`sentence` is {number}; {_describe_sentences(sentences)}",
                "sentence_out_of_range",
                sentence_number=number,
                sentence_count=len(sentences),
            )
        return sentences, number - 1
    if not matches and not isinstance(story, str):  # A listed sentence may start with its speaker.
        padded = (f" {_normalize_text(text)} " for text in sentences)
        matches = [index for index, text in enumerate(padded) if f" {query} " in text]
        if len(matches) == 1:
            return sentences, matches[0]
    # The splitter may have segmented the target differently. Newlines mark the other boundaries.
    joined = " " + "\n".join(sentences) + " "
    haystack = joined.replace("\n", " ") if isinstance(story, str) else ""
    start = haystack.find(f" {query} ")
    if len(matches) > 1 or haystack.rfind(f" {query} ") != start:
        raise AmbiguousSentenceError(
            "`sentence` occurs more than once in the story; specify its number instead"
        )
    if start < 0:
        raise HintingError(
            f"`sentence` is not one of the story's sentences: {query[:60]!r}; "
            f"{_describe_sentences(sentences)}"
        )
    before, after = (
        [text.strip() for text in context.splitlines() if text.strip()]
        for context in (joined[:start], joined[start + len(query) + 1 :])
    )
    return (*before, query, *after), len(before)


def split_known_length(text: str, length: int) -> tuple[str, ...]:
    """Split a story that is expected to have `length` sentences but may lack a period.

    If there are too few sentences, also split before each capitalized word that starts another
    sentence of the story, provided that this yields exactly `length` sentences.
    """
    sentences = split_sentences_cached(text)
    if len(sentences) >= length:
        return sentences
    initial_words = {sentence.split()[0] for sentence in sentences}
    repaired = tuple(
        segment
        for sentence in sentences
        for segment in split_at_offsets(
            sentence,
            (
                match.start()
                for match in _MID_SENTENCE_CAPITALIZED_WORD.finditer(sentence)
                if match[0] in initial_words
            ),
        )
    )
    return repaired if len(repaired) == length else sentences


def truncate_text(text: str, length: int) -> str:
    """Return `text` truncated to at most `length` characters, including the ellipsis."""
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _normalize_text(text: str) -> str:
    return normalize("NFC", " ".join(text.split()))


def _describe_sentences(sentences: tuple[str, ...]) -> str:
    preview = " ".join(
        f"({number}) {truncate_text(text, 40)}" for number, text in enumerate(sentences[:9], 1)
    )
    return (
        f"the story has sentences 1 to {len(sentences)}: {preview}{' …' if sentences[9:] else ''}"
    )

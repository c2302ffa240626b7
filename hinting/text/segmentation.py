"""Sentence segmentation that changes only whitespace, in time linear in the text length."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise

from yasbd import BoundaryDetector

_CHUNK_CHARACTERS = 1000

LIST_NUMBER = re.compile(r"^\(?\d{1,3}[.)]\s+(?=\S)")
"""The number that starts an item of a numbered list."""

_TERMINATOR = r"""[.!?…。！？]["'”’)\]]*"""
_ENDS_WITH_TERMINATOR = re.compile(rf"{_TERMINATOR}$")
_MID_SENTENCE_BREAK = re.compile(
    r"""
      (?:,|\b(?:an?|the|my|his|your|our|their|and|or|but|of|to|at|for|from|with|when|than))\n
    | \w\n(?!(?:I|He|She|It|We|They)\b)\w+(?:\ \w+)?\.$   # moved near\nNew York.
    """,
    re.VERBOSE,
)
_INNER_BOUNDARY = re.compile(r"\b[a-z]{2,}[.!?] [A-Z]")

# Boundaries that yasbd omits because it reads an abbreviation, an initial or a list marker.
_MISSED_BOUNDARY = re.compile(
    r"""
      \ (?!(?:mrs?|ms|dr|st|vs)\.)[a-z]{2,}\.\ (?=[A-Z])   # said no. I left
    | \ (?!(?:etc|approx|lbs|oz|ft|min|hrs|vs|mrs?|ms|dr|st)\.)[a-z]{2,}\.\ (?=[a-z])  # ran. we
    | (?:\ an?\ [A-F]|[a-z]\ \d{1,2})\.\ (?=[A-Z])   # got an A. Her mother; was 9. Her brother
    | \w\.\ (?=["“][A-Z])   # Main St. "Keep it!"
    | \.\[[\d,\ ]+\]\ (?=[A-Z])   # a citation after the period
    """,
    re.VERBOSE,
)
# Boundaries that yasbd inserts before a quotation's speaker, or before a supposed list marker.
_FALSE_BOUNDARY = re.compile(
    r"""
      [?!]["”]\ (?=(?:I|[A-Z][a-z]+)\ (?:asked|said|cried|shouted|yelled|replied|exclaimed)\b)
    | [\w,]\ (?=(?:\d{1,2}|[A-Ea-e])[.)]|[-*+]\ )
    """,
    re.VERBOSE,
)


def split_sentences(text: str) -> tuple[str, ...]:
    """Split `text` into sentences with single spaces.

    A line break ends a sentence, unless it is a line wrap in hard-wrapped prose.
    """
    return tuple(sentence for line in _unwrap_lines(text) for sentence in _split_line(line))


def split_at_offsets(text: str, offsets: Iterable[int]) -> tuple[str, ...]:
    """Return the non-empty, stripped segments of `text` between character `offsets`."""
    bounds = pairwise(sorted({0, *offsets, len(text)}))
    return tuple(filter(None, (text[start:end].strip() for start, end in bounds)))


def _unwrap_lines(text: str) -> Iterator[str]:
    """Yield the lines of `text`, with wrapped lines joined."""
    normalized = "\n".join(" ".join(line.split()) for line in text.splitlines())
    for paragraph in normalized.split("\n\n"):
        if not (lines := paragraph.strip().splitlines()):
            continue
        is_unterminated = [not _ENDS_WITH_TERMINATOR.search(line[-8:]) for line in lines[:-1]]
        # A lowercase start is evidence only if the author capitalizes sentences.
        is_continuation = [
            is_line_unterminated and line[0].islower() and not lines[0][0].islower()
            for is_line_unterminated, line in zip(is_unterminated, lines[1:], strict=True)
        ]
        # Line wraps seldom coincide with sentence ends, so a missing period alone is no evidence.
        is_prose = 2 * sum(is_unterminated) >= len(is_unterminated) and (
            any(is_continuation)
            or _INNER_BOUNDARY.search(paragraph)
            or _MID_SENTENCE_BREAK.search(paragraph.strip())
        )
        width = max(map(len, lines))
        are_lines_full = all(
            len(line) + 1 + len(next_line.partition(" ")[0]) >= 0.8 * width
            for line, next_line in pairwise(lines)
        )
        is_wrapped = any(is_unterminated) and is_prose and are_lines_full
        is_list = LIST_NUMBER.match(lines[0])
        joined = lines[0]
        for line, is_continued in zip(lines[1:], is_continuation, strict=True):
            is_item = is_list and LIST_NUMBER.match(line)
            joined += f" {line}" if (is_wrapped or is_continued) and not is_item else f"\n{line}"
        yield from joined.splitlines()


def _split_line(line: str) -> tuple[str, ...]:
    false_ends = {match.end() for match in _FALSE_BOUNDARY.finditer(line)}
    offsets = {end for end in _detect_boundaries(line) if false_ends.isdisjoint((end, end + 1))}
    return split_at_offsets(
        line, offsets | {match.end() for match in _MISSED_BOUNDARY.finditer(line)}
    )


def _detect_boundaries(line: str) -> Iterator[int]:
    """Run yasbd on bounded chunks, because its worst case is quadratic in the input length."""
    start = 0
    while start < len(line):
        chunk = line[start : start + _CHUNK_CHARACTERS]
        ends = [end for end in _get_detector().detect(chunk) if end < len(chunk.rstrip())]
        if start + len(chunk) == len(line):
            yield from (start + end for end in ends)
            return
        # The last quarter lacks its right context, so the next chunk starts before it.
        accepted = [end for end in ends if end <= 0.75 * len(chunk)] or ends[:1]
        yield from (start + end for end in accepted)
        start += accepted[-1] if accepted else len(chunk) - 100


@cache
def _get_detector() -> BoundaryDetector:
    return BoundaryDetector("en")

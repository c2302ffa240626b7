"""Extracting the answer from a prompted model's raw output. It needs no model or tokenizer."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

REASONING_TAGS = _START_TAG, _END_TAG = "<think>", "</think>"
_REASONING_PATTERN = re.compile(rf"{_START_TAG}.*?(?:{_END_TAG}|\Z)", re.DOTALL)
_INTERJECTION = r"(?:(?:sure|sure thing|certainly|of course|absolutely)[!,.]|(?:ok|okay)[!,])"
_INTRODUCTION = r"here(?:['’]s| is| are)\b"
_LEAD_IN_LINE_PATTERN = re.compile(r".*:[*_]*|```\w*")
"""A whole line that is never an answer."""
_LEAD_IN_START_PATTERN = re.compile(f"{_INTERJECTION}|{_INTRODUCTION}", re.IGNORECASE)
"""The start of a line that is an answer only if no other line follows."""
_INLINE_LEAD_IN_PATTERN = re.compile(
    rf"^(?:{_INTERJECTION} )*{_INTRODUCTION}[^:]*: ", re.IGNORECASE
)


class ExtractedAnswer(NamedTuple):
    output: str
    """One line with single spaces. It is empty if the raw output has no answer."""
    is_cut: bool
    """Whether any other text was discarded."""


def add_answer_columns(row: dict[str, Any], stop_strings: Sequence[str]) -> dict[str, Any]:
    """Move `output`, up to its first stop string, to `raw_output`, and put its answer there."""
    text = row["output"]
    end = min((text.index(string) for string in stop_strings if string in text), default=None)
    columns = {"raw_output": text[:end], "hit_limit": row["hit_limit"] and end is None}
    return row | columns | extract_answer(text[:end], row["input"])._asdict()


def extract_answer(raw_output: str, prompt: str = "") -> ExtractedAnswer:
    """Return the first line of `raw_output` that is neither reasoning nor a lead-in.

    Args:
        raw_output: The generated text, with its line breaks.
        prompt: The model's input, whose chat template may have opened a reasoning block.
    """
    is_block_open = prompt.rstrip().endswith(_START_TAG)
    text = _START_TAG + raw_output if is_block_open else raw_output
    text = _REASONING_PATTERN.sub("", text).rpartition(_END_TAG)[2]
    lines = [" ".join(line.split()) for line in text.splitlines()]
    lines = [line for line in lines if line and not _LEAD_IN_LINE_PATTERN.fullmatch(line)]
    lines = [_INLINE_LEAD_IN_PATTERN.sub("", line) for line in lines] or [""]
    output = next((line for line in lines if not _LEAD_IN_START_PATTERN.match(line)), lines[-1])
    return ExtractedAnswer(output, output != " ".join(raw_output.split()))

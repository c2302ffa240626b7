"""One record of an input file, and the conversion of its cells to text."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar
from unicodedata import normalize

from hinting.core.errors import HintingError, add_error_context
from hinting.text.sentences import parse_text_or_list

Value = TypeVar("Value")
MAX_CELL_CHARACTERS = 131_072
"""Equal to the default `csv.field_size_limit`."""
_CONTROL_SEQUENCE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|(?!\s)[\x00-\x1f\x7f-\x9f\ufffe\uffff]")


def clean_text(text: str) -> str:
    """Return `text` in NFC, without ANSI escape sequences and non-whitespace control characters."""
    return normalize("NFC", text if text.isprintable() else _CONTROL_SEQUENCE.sub("", text))


def normalize_id(text: str) -> str:
    """Remove the `.0` that pandas appends to the integers of a column with missing values."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


@dataclass(frozen=True)
class Row:
    """A table row or JSON object. Indexing returns a required cell, and raises if it is empty."""

    location: str
    cells: Mapping[str, object]
    """Strings, JSON values or Arrow values, by lowercase column name."""

    def make_error(self, cause: str) -> HintingError:
        """Return an error with the message `cause`, prefixed with this row's location."""
        return HintingError(f"{self.location}: {cause}")

    def get_raw(self, name: str) -> str:
        """Return a cell as clean text with its whitespace unchanged."""
        try:
            (text := _format_cell(self.cells.get(name))).encode()
        except UnicodeError as error:
            cause = "bytes that are not UTF-8, or an unpaired Unicode surrogate"
            raise self.make_error(f"`{name}` contains {cause}") from error
        if len(text) > MAX_CELL_CHARACTERS:
            raise self.make_error(
                f"`{name}` has {len(text):,} characters, and its limit is {MAX_CELL_CHARACTERS:,}"
            )
        return clean_text(text)

    def get(self, *names: str) -> str:
        """Return the first non-empty cell of the columns `names`, with single spaces."""
        for name in names:
            if isinstance(self.cells.get(name), list | dict):
                raise self.make_error(f"`{name}` must be a string, not a JSON list or object")
            if text := " ".join(self.get_raw(name).split()):
                return text
        return ""

    def __getitem__(self, name: str) -> str:
        if text := self.get(name):
            return text
        raise self.make_error(f"`{name}` is {'empty' if name in self.cells else 'missing'}")

    def get_text_or_list(self, name: str) -> str | tuple[str, ...]:
        """Return a required cell that is a JSON list of strings, or text with its line breaks."""
        if not isinstance(self.cells.get(name), list):
            self[name]  # Raises if the cell is empty or is a JSON object.
        text = self.get_raw(name)
        with add_error_context(self.location):
            value = parse_text_or_list(text, name)
        if isinstance(value, tuple):  # JSON escapes can encode control characters.
            return tuple(Row(self.location, {name: element})[name] for element in value)
        if isinstance(self.cells[name], list):
            raise self.make_error(f"`{name}` is a list, but not of strings")
        return value

    def get_list(self, name: str) -> tuple[str, ...]:
        """Return a required cell that is one string or a JSON list of strings."""
        value = self.get_text_or_list(name)
        return (self[name],) if isinstance(value, str) else value

    def get_choice(self, name: str, choices: Mapping[str, Value]) -> Value:
        """Return the value in `choices` of a required cell."""
        if (text := self[name]) not in choices:
            expected = ", ".join(choices)
            raise self.make_error(f"`{name}` is {text[:60]!r}; expected one of {expected}")
        return choices[text]

    def get_number(self, *names: str) -> float:
        """Return the result of `get` as a number, or NaN if it is not numeric."""
        try:
            return float(self.get(*names))
        except ValueError:
            return math.nan

    def get_index(self, name: str, size: int) -> int:
        """Return a cell that is a zero-based index into `size` sentences."""
        if (index := self.get_number(name)) not in range(size):
            raise self.make_error(
                f"`{name}` is {self[name][:60]!r}; the story has sentences 0 to {size - 1}"
            )
        return int(index)


def _format_cell(value: object) -> str:
    if isinstance(value, str):
        return value
    if value is None or value != value:  # pandas writes a missing value as NaN.
        return ""
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=_format_cell)
    return value.decode() if isinstance(value, bytes) else str(value)

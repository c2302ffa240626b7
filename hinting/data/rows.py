"""One record of an input file, with its location for error messages."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from unicodedata import normalize

from hinting.core.errors import HintingError, add_error_context
from hinting.text.sentences import parse_text_or_list


@dataclass(frozen=True)
class Row:
    """A table row or JSON object. Indexing returns a required cell, and raises if it is empty."""

    location: str
    cells: Mapping[str, object]
    """Strings, or JSON values, by lowercase column name."""

    def make_error(self, cause: str) -> HintingError:
        """Return an error with the message `cause`, prefixed with this row's location."""
        return HintingError(f"{self.location}: {cause}")

    def get_raw(self, name: str) -> str:
        """Return a cell in NFC with its whitespace unchanged; a JSON value is serialized."""
        value = self.cells.get(name)
        if not isinstance(value, str):
            value = "" if value is None else json.dumps(value, ensure_ascii=False, default=str)
        return normalize("NFC", value)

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
        with add_error_context(self.location):
            value = parse_text_or_list(self.get_raw(name), name)
        if isinstance(value, tuple):
            return tuple(normalize("NFC", text) for text in value)
        if isinstance(self.cells[name], list):
            raise self.make_error(f"`{name}` is a list, but not of strings")
        return value

    def get_list(self, name: str) -> tuple[str, ...]:
        """Return a required cell that is one string or a JSON list of strings."""
        value = self.get_text_or_list(name)
        return (self[name],) if isinstance(value, str) else value

    def get_index(self, name: str, size: int) -> int:
        """Return a cell that is a zero-based index into `size` sentences."""
        text = self[name].removesuffix(".0")
        if not text.isdecimal() or len(text) > 9 or int(text) >= size:
            raise self.make_error(
                f"`{name}` is {text[:60]!r}; the story has sentences 0 to {size - 1}"
            )
        return int(text)

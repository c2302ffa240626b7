"""Parsing JSON Lines, a JSON array of objects, or a sequence of indented objects."""

import json
import re
from collections.abc import Iterator

from hinting.core.errors import HintingError
from hinting.data.io.rows import Row

_NON_SPACE = re.compile(r"\S")


def parse_json_records(file_name: str, text: str) -> Iterator[Row]:
    """Yield a row for each top-level object, and for each element of a top-level array."""
    decoder = json.JSONDecoder(object_pairs_hook=_build_object)
    offset, line_number = 0, 1
    while match := _NON_SPACE.search(text, offset):
        line_number += text.count("\n", offset, match.start())
        location = f"{file_name}, line {line_number}"
        try:
            value, offset = decoder.raw_decode(text, match.start())
        except RecursionError as error:
            raise HintingError(f"{location}: the JSON is nested too deeply") from error
        except ValueError as error:
            raise HintingError(f"{location}: not valid JSON ({error})") from error
        line_number += text.count("\n", match.start(), offset)
        is_array = isinstance(value, list)
        for number, record in enumerate(value if is_array else [value], 1):
            row = Row(f"{location}, item {number}" if is_array else location, record)
            if not isinstance(record, dict):
                raise row.make_error(f"expected a JSON object, got {type(record).__name__}")
            yield row


def _build_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    values: dict[str, object] = {}
    for key, value in pairs:
        if (name := key.strip().lower()) in values:
            raise ValueError(f"the key {name!r} is repeated")
        values[name] = value
    return values

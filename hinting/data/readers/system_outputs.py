"""Reader for the predictions of any system.

A file has an `id` and an `output` in each row, or is in GLUCOSE's submission layout. One that also
has `condition`, as the pipeline's own files do, may answer several groups of queries.
"""

import ast
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hinting.core.datatypes import Example
from hinting.core.errors import HintingError
from hinting.data.io.rows import Row, normalize_id
from hinting.data.io.tabular import TextFile, iter_text_files
from hinting.tasks.glucose import CONNECTIVES, RULE_TYPES, SEPARATOR

GroupKey = tuple[str, str, bool]
"""The split, the condition, and whether decoding was constrained."""
UNHINTED_TEST: GroupKey = ("test", "unhinted", False)
_SYSTEM_COLUMNS = ("baseline", "config", "seed", "epoch")
_MAX_LISTED_IDS = 5
_STRING_LITERAL_PATTERN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


class OutputRow(NamedTuple):
    id: str
    output: str
    row: Row
    is_optional: bool = False
    """Whether `id` may be of no item. A GLUCOSE submission has a cell for every dimension."""


def read_output_groups(path: Path) -> dict[GroupKey, list[OutputRow]]:
    """Return the rows of each query group. Of a run's several epochs, only the last is read."""
    groups: dict[GroupKey, list[OutputRow]] = defaultdict(list)
    for file in iter_text_files(path):
        if file.has_columns("unique_id", "1_specificnl"):
            groups[UNHINTED_TEST] += _iter_glucose_submission(file)
            continue
        rows = list(file.iter_rows("id", "text" if file.has_columns("id", "text") else "output"))
        last_epoch = max(map(_get_epoch, rows), default=0)
        for row in rows:
            output_id, column = normalize_id(row["id"]), _get_output_column(row)
            if _get_epoch(row) == last_epoch:
                groups[_get_group_key(row)].append(OutputRow(output_id, row.get(column), row))
    return dict(groups)


def match_outputs(
    location: str,
    rows: Sequence[OutputRow],
    items: Sequence[Example],
    queries: Sequence[Example],
    allow_missing: bool = False,
) -> dict[str, str]:
    """Return the outputs of `rows` by item id. A row may use any of an item's `source_ids`.

    Raises:
        HintingError: If one of `queries` has no row, or a row with another hint, or if an id is
            repeated, is of none of `items`, or is of several.
    """
    item_ids: dict[str, list[str]] = defaultdict(list)
    for item in items:
        for source_id in item.source_ids:
            item_ids[source_id].append(item.id)
    item_ids.update({item.id: [item.id] for item in items})
    rows = [row for row in rows if row.id in item_ids or not row.is_optional]
    id_counts = Counter(row.id for row in rows)
    if len(id_counts) < len(rows):
        _require_one_system(location, rows)
    outputs: dict[str, str] = {}
    for row in rows:
        for item_id in item_ids.get(row.id, ()):
            outputs.setdefault(item_id, row.output)
    uses_source_ids = any(item_ids.get(row_id, [row_id]) != [row_id] for row_id in id_counts)
    names = {item.id: item.source_ids[0] for item in items if uses_source_ids and item.source_ids}
    required_ids = [] if allow_missing else [query.id for query in queries]
    invalid_ids = {
        "missing": [names.get(key, key) for key in required_ids if key not in outputs],
        "repeated": [row_id for row_id, count in id_counts.items() if count > 1],
        "unknown": [row_id for row_id in id_counts if row_id not in item_ids],
        "ambiguous": [row_id for row_id in id_counts if len(item_ids.get(row_id, ())) > 1],
    }
    if messages := [_describe_ids(category, ids) for category, ids in invalid_ids.items() if ids]:
        raise HintingError(f"{location}: {'; '.join(messages)}. `hinting inspect` prints the ids")
    queries_by_id = {query.id: query for query in queries}
    for row in rows:
        if query := queries_by_id.get(item_ids[row.id][0]):
            _require_same_hint(row.row, query)
    return outputs


def _get_output_column(row: Row) -> str:
    if "output" in row.cells:
        return "output"
    # `hinting infer` writes its output to `text`. Beside other columns, that is often the input.
    if row.cells.keys() == {"id", "text"} or row.cells.keys() >= {"text", "score", "sentence_text"}:
        return "text"
    raise row.make_error(
        f"`output` is missing; rename the column of predictions to `output` "
        f"(the columns are {', '.join(row.cells)})"
    )


def _require_same_hint(row: Row, query: Example) -> None:
    """Raise if `row` has a hint column whose value is not that of `query`."""
    parts = query.hint.parts if query.hint else ()
    for index, column in enumerate(("hint_parts", "hint_texts")):
        expected = [part[index] for part in parts]
        actual = _read_string_list(row, column) if column in row.cells else expected
        if list(map(str.split, actual)) != list(map(str.split, expected)):
            raise row.make_error(
                f"`{column}` is {row.get_raw(column)[:200] or 'empty'}, but the query's is "
                f"{json.dumps(expected, ensure_ascii=False)}; answer the current queries"
            )


def _read_string_list(row: Row, column: str) -> list[str]:
    """Read a list, which pandas writes to CSV as `['a', 'b']` or `['a' 'b']`, or one string."""
    text = row.get_raw(column).strip()
    if not text.startswith("["):
        return [text] if text else []
    with suppress(ValueError, RecursionError):
        return list(map(str, json.loads(text)))
    try:
        return [ast.literal_eval(literal) for literal in _STRING_LITERAL_PATTERN.findall(text)]
    except (SyntaxError, ValueError) as error:
        raise row.make_error(f"`{column}` is not a list of strings") from error


def _iter_glucose_submission(file: TextFile) -> Iterator[OutputRow]:
    for row in file.iter_rows("unique_id"):
        for dimension in CONNECTIVES:
            rules = [row.get(f"{dimension}_{rule_type}nl") for rule_type in RULE_TYPES]
            if "answered" in rules:
                raise row.make_error(f"dimension {dimension} still has the template's `answered`")
            if any("****" in rule for rule in rules):
                raise row.make_error(f"dimension {dimension} has several rules, as the key does")
            if any(rule.lower() != "escaped" for rule in rules):
                output = SEPARATOR.join(rules) if any(rules) else ""
                yield OutputRow(f"{row['unique_id']}__{dimension}", output, row, is_optional=True)


def _get_group_key(row: Row) -> GroupKey:
    if not (condition := row.get("condition")):
        return UNHINTED_TEST
    constrained = row.get("constrained").lower()
    if constrained not in ("", "false", "0", "true", "1"):
        raise row.make_error(f"`constrained` is {constrained[:60]!r}; expected true or false")
    return row.get("split") or "test", condition, constrained in ("true", "1")


def _get_epoch(row: Row) -> int:
    text = normalize_id(row.get("epoch")) if "condition" in row.cells else ""
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def _require_one_system(location: str, rows: Sequence[OutputRow]) -> None:
    for column in _SYSTEM_COLUMNS:
        if len({row.row.get_raw(column) for row in rows}) > 1:
            raise HintingError(
                f"{location} has the outputs of several systems; keep one value of `{column}`"
            )


def _describe_ids(category: str, ids: Sequence[str]) -> str:
    suffix = f" and {len(ids) - _MAX_LISTED_IDS} more" if len(ids) > _MAX_LISTED_IDS else ""
    return f"{category} ids: {', '.join(ids[:_MAX_LISTED_IDS])}{suffix}"

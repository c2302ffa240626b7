"""Parsing of questions from CSV, JSON Lines or Parquet files, and of PART=TEXT hints."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from hinting.core.datatypes import Example
from hinting.core.errors import HintingError, add_error_context
from hinting.data.io.json_records import parse_json_records
from hinting.data.io.rows import Row, normalize_id
from hinting.data.io.tabular import iter_text_files
from hinting.inference.inputs import Question, QuestionValidator
from hinting.text.sentences import parse_text_or_list

_PIPELINE_COLUMNS = ("sentences", "index", "story_id")
_RESERVED_COLUMNS = ("relation", "hint_parts", "hint_texts", "hint_rewording", "hint_position")
_HINT_KINDS = ("hint", "prefix", "keywords")
_KIND_SPELLINGS = {"hints": "hint", "prefixes": "prefix", "keyword": "keywords"} | {
    kind: kind for kind in _HINT_KINDS
}


def read_questions(path: Path, validator: QuestionValidator) -> list[Example]:
    """Read and validate one question per row of `path`.

    The columns are `story`, `sentence`, `relation`, and optionally `id`, `hint`, `prefix` and
    `keywords`. Those three may be split into a column for each part, such as `hint.PART`.
    A row may also be one that `hinting inspect` printed, or one of the pipeline's Parquet files.

    Raises:
        HintingError: If a row is invalid, or there are no rows.
    """
    examples = []
    for file in iter_text_files(path):
        columns = (
            _PIPELINE_COLUMNS if file.has_columns(*_PIPELINE_COLUMNS) else ("story", "sentence")
        )
        for row in file.iter_rows(*columns, "relation", ragged=True):
            _check_column_names(row, validator.task.parts)
            hint, prefix, keywords = (_parse_row_parts(row, kind) for kind in _HINT_KINDS)
            target = *_parse_row_target(row), row["relation"]
            with add_error_context(row.location):
                question = Question(*target, hint, prefix, split_keywords(keywords))
                example = validator.build_example(question, row.location)
            row_id = normalize_id(row.get_raw("id").strip())
            examples.append(replace(example, source_ids=(row_id,)) if row_id else example)
    if not examples:
        raise HintingError(f"{path} contains no questions")
    return examples


def parse_hint_arguments(arguments: list[str]) -> dict[str, str]:
    """Parse PART=TEXT strings into hint texts by part name.

    Raises:
        HintingError: If an argument has no `=`, or repeats a part.
    """
    hint = {}
    for argument in arguments:
        part, separator, text = argument.partition("=")
        if not separator or part.strip() in hint:
            raise HintingError(
                f"a hint must be PART=TEXT, with each part at most once, got {argument[:60]!r}"
            )
        hint[part.strip()] = text
    return hint


def split_keywords(texts: dict[str, str]) -> dict[str, list[str]]:
    """Split each part's text at commas, unless it is a JSON list."""
    return {
        part: value.split(",")
        if isinstance(value := parse_text_or_list(text, "keywords"), str)
        else list(value)
        for part, text in texts.items()
    }


def _check_column_names(row: Row, parts: Sequence[str]) -> None:
    """Reject a non-empty column that is named like a hint, but would be ignored."""
    for column in row.cells:
        if column.partition(".")[0] in _HINT_KINDS or column in _RESERVED_COLUMNS:
            continue
        words = re.findall("[a-z]+", column)
        kind = next((_KIND_SPELLINGS[word] for word in words if word in _KIND_SPELLINGS), None)
        part = ".".join(word for word in words if word not in _KIND_SPELLINGS)
        if part in parts:  # Without `kind`, it could be either a hint or a reference answer.
            fix = f"`{kind or 'hint'}.{part}` if it is a hint, or else remove it"
        elif kind and (not part or words[0] in ("hint", "hints")):
            fix = f"`{kind}` for PART=TEXT, or `{kind}.PART` with a PART of {', '.join(parts)}"
        else:
            continue
        if row.get_raw(column).strip():
            raise row.make_error(f"column `{column}` would be ignored: rename it to {fix}")


def _parse_row_target(row: Row) -> tuple[str | tuple[str, ...], int | str]:
    """Return the story, and the target sentence's text or number."""
    story = row.cells.get("story", row.cells)  # `hinting inspect` nests the sentences in `story`.
    if isinstance(story, Mapping) and "sentences" in story:
        sentences = Row(row.location, story).get_list("sentences")
        return sentences, row.get_index("index", len(sentences)) + 1
    return row.get_text_or_list("story"), row["sentence"]


def _parse_row_parts(row: Row, column: str) -> dict[str, str]:
    """Merge the columns `COLUMN.PART` with `column`, which is a JSON object or PART=TEXT."""
    prefix = f"{column}."
    cells = [(row, name) for name in row.cells if name.startswith(prefix)]
    arguments = []
    if (cell := row.get_raw(column).strip()).startswith("{"):
        for record in parse_json_records(f"{row.location}, `{column}`", cell):
            cells += [(record, name) for name in record.cells]
    elif cell:
        arguments.append(row[column])
    for record, name in cells:
        is_list = column == "keywords" and isinstance(record.cells[name], list)
        if text := record.get_raw(name) if is_list else record.get(name):
            arguments.append(f"{name.removeprefix(prefix)}={text}")
    if column == "hint":
        arguments += _parse_pipeline_hint(row)
    with add_error_context(row.location):
        return parse_hint_arguments(arguments)


def _parse_pipeline_hint(row: Row) -> list[str]:
    """Return PART=TEXT for each of the pipeline's `hint_parts`."""
    if not row.cells.get("hint_parts") or row.get_raw("hint_parts") == "[]":
        return []
    if rewording := row.get("hint_rewording"):
        raise row.make_error(f"`hint_rewording` is {rewording!r}, which only `predict` supports")
    pairs = zip_longest(row.get_list("hint_parts"), row.get_list("hint_texts"), fillvalue="")
    return [f"{part}={text}" for part, text in pairs]

"""Strict CSV and TSV parsing: a row is either read verbatim or reported in an error."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from hinting.core.errors import HintingError
from hinting.data.io.rows import Row

_DELIMITERS = ",;\t|"
_HEADER_SEARCH_LINES = 20
_LINE = re.compile(r".*\n|.+")


class Header(NamedTuple):
    """The header row of a table, with its one-based line number."""

    line_number: int
    delimiter: str
    columns: list[str]
    """Lowercase names; an unnamed column is the empty string."""


def iter_lines(text: str) -> Iterator[str]:
    """Yield the lines of `text` with their line endings, splitting only at line feeds."""
    return (match[0] for match in _LINE.finditer(text))


def find_header(text: str, required: Sequence[str]) -> Header:
    """Return the first of the leading lines with the most `required` column names."""
    headers = []
    for line_number, line in enumerate(islice(iter_lines(text or "\n"), _HEADER_SEARCH_LINES), 1):
        delimiter = max(_DELIMITERS, key=line.count)
        reader = csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True)
        headers.append(Header(line_number, delimiter, normalize_names(next(reader))))
    return max(headers, key=lambda header: len(set(required).intersection(header.columns)))


def check_columns(file_name: str, columns: Sequence[str], required: Sequence[str]) -> None:
    """Raise `HintingError` if `columns` lacks a `required` name, or repeats a name."""
    if missing := [name for name in required if name not in columns]:
        raise HintingError(f"{file_name}: the header row has no column {', '.join(missing)}")
    if repeated := [name for name in columns if name and columns.count(name) > 1]:
        raise HintingError(f"{file_name}: the header row has column {repeated[0]} twice")


def parse_table(
    file_name: str, text: str, required: Sequence[str], ragged: bool = False
) -> Iterator[Row]:
    """Yield the non-blank rows below the header, numbered as in a spreadsheet.

    Args:
        file_name: The name to use in error messages.
        text: The file's contents, with `\\n` line endings.
        required: Lowercase names of the columns that every row must have.
        ragged: Whether a row may omit trailing cells that other rows fill.
    """
    header = _require_header(file_name, text, required)
    columns = header.columns
    min_width = 1 + max(map(columns.index, required), default=0)
    # Leading unnamed columns are an index, as pandas and R write it.
    first_named_index = next((index for index, name in enumerate(columns) if name), 0)
    unnamed_indices = [
        index for index, name in enumerate(columns) if not name and index > first_named_index
    ]
    shortest, longest = (len(columns), 0), (0, 0)
    for row_number, cells in _parse_records(file_name, text, header):
        width = len(cells)
        while cells and not cells[-1].strip():
            cells.pop()
        padded_cells = cells + [""] * (len(columns) - len(cells))
        if not cells or normalize_names(padded_cells) == columns:  # Blank, or a repeated header.
            continue
        row = Row(f"{file_name}, row {row_number}", dict(zip(columns, padded_cells, strict=False)))
        extra_cells = [
            padded_cells[index]
            for index in (*unnamed_indices, *range(len(columns), len(padded_cells)))
        ]
        if extra_cells := [cell for cell in extra_cells if cell.strip()]:
            raise row.make_error(
                f"{extra_cells[0].strip()[:60]!r} is in no named column; name that column, "
                f"or quote the cell that contains {header.delimiter!r}"
            )
        if width < min_width:
            raise row.make_error(f"the row ends after {width} of the {len(columns)} columns")
        shortest, longest = (
            min(shortest, (width, row_number)),
            max(longest, (len(cells), row_number)),
        )
        if longest[0] > shortest[0] and not ragged:
            raise HintingError(
                f"{file_name}, row {shortest[1]}: the row ends after {shortest[0]} of the "
                f"{len(columns)} columns, but row {longest[1]} has {longest[0]} cells"
            )
        yield row


def _require_header(file_name: str, text: str, required: Sequence[str]) -> Header:
    header = find_header(text, required)
    check_columns(file_name, header.columns, required)
    # A title or a `sep=` line is too narrow to be a data row; a wider line could be one.
    preamble = islice(iter_lines(text), header.line_number - 1)
    data_width = max(len(required), sum(map(bool, header.columns)) // 2)
    for line_number, line in enumerate(preamble, 1):
        if sum(bool(cell.strip(' "\n')) for cell in line.split(header.delimiter)) >= data_width:
            raise HintingError(
                f"{file_name}: the header is on line {header.line_number}, but line {line_number} "
                "could be data; remove it, or move it below the header"
            )
    return header


def _parse_records(file_name: str, text: str, header: Header) -> Iterable[tuple[int, list[str]]]:
    """Return (row number, cells) pairs. TSV is often unquoted, so it is retried without quoting."""
    quoted_records = _parse_quoted_records(file_name, text, header)
    if header.delimiter != "\t":
        return quoted_records
    try:
        return list(quoted_records)
    except HintingError:
        lines = islice(enumerate(iter_lines(text), 1), header.line_number, None)
        records = [
            (line_number, line.rstrip("\n").split("\t"))
            for line_number, line in lines
            if line.strip()
        ]
        if any(len(cells) != len(header.columns) for _, cells in records):
            raise
        return records


def _parse_quoted_records(
    file_name: str, text: str, header: Header
) -> Iterator[tuple[int, list[str]]]:
    lines = islice(iter_lines(text), header.line_number, None)
    reader = csv.reader(lines, delimiter=header.delimiter, strict=True, skipinitialspace=True)
    row_number = header.line_number + 1
    try:
        for cells in reader:
            for index, cell in enumerate(cells):
                if "\n" in cell and _spans_rows(cell, index, header):
                    raise csv.Error("a quoted cell contains the following row")
            yield row_number, cells
            row_number += 1
    except csv.Error as error:
        raise HintingError(
            f"{file_name}, row {row_number}: a quote is unclosed or misplaced, "
            f"or a cell is too long ({error})"
        ) from error


def _spans_rows(cell: str, index: int, header: Header) -> bool:
    """Return whether the lines of a quoted cell have the delimiter counts of consecutive rows.

    That happens if an unclosed quote in column `index` is closed by a stray one in a later row.
    A comma or semicolon followed by a space is treated as prose, and is not counted.
    """
    pattern = "\t" if header.delimiter == "\t" else f"{re.escape(header.delimiter)}(?! )"
    first_line_count, *_, last_line_count = (
        len(re.findall(pattern, line)) for line in cell.split("\n")
    )
    return (first_line_count, last_line_count) == (len(header.columns) - 1 - index, index)


def normalize_names(cells: Iterable[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]

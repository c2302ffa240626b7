"""The blocks of the report: Markdown text, and tables that are also written as LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from hinting.core.markdown import MISSING_VALUE, format_code_span, format_table

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|&~$@]|<(?!\d)|(?<![^\W_])_|_(?![^\W_])")


class Code(str):
    """A cell in monospace type."""


class Emphasis(str):
    """A cell in italics."""


@dataclass(frozen=True)
class Table:
    """Cells are plain text, without markup."""

    name: str
    """The stem of its LaTeX file."""
    caption: str
    header: Sequence[str]
    row_groups: Sequence[Sequence[Sequence[str]]]
    """LaTeX separates the groups with a rule."""
    label_count: int
    """The number of leading text columns. The others are numeric."""

    @property
    def rows(self) -> list[Sequence[str]]:
        return [row for group in self.row_groups for row in group]

    def drop_empty_columns(self) -> Self:
        rows = self.rows
        indices = [
            index
            for index in range(len(self.header))
            if index < self.label_count or any(row[index] != MISSING_VALUE for row in rows)
        ]
        groups = [[[row[i] for i in indices] for row in group] for group in self.row_groups]
        return replace(self, header=[self.header[i] for i in indices], row_groups=groups)

    def to_markdown(self) -> str:
        header, *rows = (list(map(_format_cell, row)) for row in (self.header, *self.rows))
        return format_table(header, rows, self.label_count)


Block = str | Table
"""What a section yields: Markdown text, or a table."""


def _format_cell(cell: str) -> str:
    if isinstance(cell, Code):
        return format_code_span(cell)
    text = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(cell.split()))
    return f"*{text}*" if isinstance(cell, Emphasis) else text

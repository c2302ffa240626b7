"""Markdown formatting of tables, code blocks and code spans."""

import re
from collections.abc import Iterable, Sequence

MISSING_VALUE = "–"


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int) -> str:
    """Return a table with `labels` left-aligned text columns, then right-aligned numeric ones."""
    delimiter_row = ["---"] * labels + ["---:"] * (len(header) - labels)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, delimiter_row, *rows))


def format_code_block(lines: Iterable[str]) -> str:
    """Return an indented code block, which, unlike a fenced one, its content cannot terminate."""
    return "\n".join(f"    {' '.join(line.splitlines())}".rstrip() for line in lines)


def format_code_span(value: object) -> str:
    """Return `value` as a code span, escaped so that it is safe in a table cell."""
    text = " ".join(str(value).split()).replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text or not text else f"`{text}`"

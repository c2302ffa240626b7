"""The report's tables as booktabs `tabular` environments, and a document that has them all."""

import re
from collections.abc import Sequence
from pathlib import Path

from hinting.core.fileio import atomic_write, write_text
from hinting.reporting.blocks import Code, Emphasis, Table
from hinting.reporting.cells import SIGNIFICANCE_MARK, UNTESTED_MARK

_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        # After `\\` or a rule, a bare `[` or `*` would be read as that command's argument.
        **{character: f"{{{character}}}" for character in "[*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"$\vert$",
        "–": "--",
        "±": r"$\pm$",
        "†": r"$\dagger$",
        "−": "$-$",
    }
)
_MARKS = {SIGNIFICANCE_MARK: r"\rlap{$^*$}", UNTESTED_MARK: r"\rlap{$^\dagger$}"}
_PREAMBLE = r"""% Compile this in the project's root directory.
\documentclass{article}
\usepackage[landscape,margin=2cm]{geometry}
\usepackage{booktabs,graphicx}
% Typesets a captioned table, and shrinks it if it is larger than the page.
\newcommand{\resulttable}[2]{%
  \sbox0{\input{#2}}%
  \ifdim\wd0>\linewidth \sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi
  \ifdim\dimexpr\ht0+\dp0>0.85\textheight \sbox0{\resizebox*{!}{0.85\textheight}{\usebox0}}\fi
  \noindent\parbox{\linewidth}{\centering #1\par\medskip\usebox0}\par\vspace{1cm}}
\begin{document}"""


def write_latex_tables(tables: Sequence[Table], directory: Path) -> None:
    """Write each table to `directory/NAME.tex`, and the document to `directory.tex`."""
    with atomic_write(directory) as temporary_directory:
        temporary_directory.mkdir()
        for table in tables:
            write_text(temporary_directory / f"{table.name}.tex", format_tabular(table))
    commands = [
        rf"\resulttable{{{escape_latex(table.caption)}}}{{{directory.as_posix()}/{table.name}.tex}}"
        for table in tables
    ]
    document = "\n".join([_PREAMBLE, *commands, r"\end{document}", ""])
    write_text(directory.with_suffix(".tex"), document)


def format_tabular(table: Table) -> str:
    """Return a `tabular` that needs only the booktabs package, after its caption as a comment."""

    def format_row(cells: Sequence[str], label_count: int) -> str:
        labels, numbers = cells[:label_count], cells[label_count:]
        return " & ".join([*map(_format_label, labels), *map(_format_number, numbers)]) + r" \\"

    alignment = "l" * table.label_count + "r" * (len(table.header) - table.label_count)
    lines = [f"% {escape_latex(table.caption)}", rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"]
    lines.append(format_row(table.header, len(table.header)))
    for group in filter(None, table.row_groups):
        lines += [r"\midrule", *(format_row(row, table.label_count) for row in group)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def escape_latex(text: str) -> str:
    """Return `text` on one line, such that LaTeX prints it literally."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(printable.split()).translate(_ESCAPES)


def _format_label(cell: str) -> str:
    text = escape_latex(cell)
    if isinstance(cell, Code):
        return rf"\texttt{{{text}}}"
    return rf"\emph{{{text}}}" if isinstance(cell, Emphasis) else text


def _format_number(cell: str) -> str:
    """Use true minus signs, and set a final mark outside the column so that digits align."""
    text = re.sub(r"-(?=\d)", "−", cell)
    mark = _MARKS.get(text[-1:], "")
    # With a thin space, the values of two seeds read as one cell.
    return escape_latex(text[:-1] if mark else text).replace(", ", r",\,") + mark

"""The style of every figure, which is saved as a PNG file and a PDF file beside it."""

import math
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hinting.core.fileio import atomic_write

# Publishers reject Type 3 fonts, which are the default. A `$` in a label is text.
STYLE: Any = {"pdf.fonttype": 42, "text.parse_math": False}


def create_subplots(count: int, sharey: bool, row_count: int = 1) -> tuple[Figure, list[Axes]]:
    column_count = math.ceil(count / row_count)
    figure = Figure(figsize=(1 + 3 * column_count, 3 * row_count), layout="constrained")
    subplots = list(figure.subplots(row_count, column_count, sharey=sharey, squeeze=False).flat)
    for axes in subplots:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, subplots


def save_figure(figure: Figure, path: Path) -> None:
    with atomic_write(path) as temporary_path:
        figure.savefig(temporary_path, format="png", dpi=110, metadata={"Software": None})
    figure.set_layout_engine("none")  # The layout above is reused.
    with atomic_write(path.with_suffix(".pdf")) as temporary_path:
        metadata = dict.fromkeys(("Creator", "Producer", "CreationDate"))
        figure.savefig(temporary_path, format="pdf", metadata=metadata)

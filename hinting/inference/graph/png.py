"""Knowledge graphs as PNG."""

import io
import warnings

from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon, Rectangle

from hinting.inference import limits
from hinting.inference.graph.knowledge_graph import Graph
from hinting.inference.graph.layout import BORDER_COLOR, TEXT_COLOR, compute_layout
from hinting.inference.graph.text_wrapping import FONT_FAMILY

_DPI = 72
"""At this resolution a point, the unit of matplotlib's font sizes, is one pixel."""
_CJK_FONT_FAMILIES = ("Noto Sans CJK JP", "Hiragino Sans GB", "Microsoft YaHei")


def render_png(graph: Graph) -> bytes:
    """Return a PNG file of `graph`.

    Raises:
        HintingError: If `graph` has more than `limits.MAX_PNG_NODES` nodes.
    """
    limits.check_limit(limits.MAX_PNG_NODES, len(graph), "this PNG, unlike an SVG,", "nodes")
    layout = compute_layout(graph)
    figure = Figure(figsize=(layout.width / _DPI, layout.height / _DPI))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, layout.width), ylim=(layout.height, 0))
    axes.axis("off")
    lines = list(layout.caption)
    for box in layout.boxes:
        rectangle = Rectangle((box.x, box.y), box.width, box.height, fc=box.color, ec=BORDER_COLOR)
        rectangle.set_linestyle("--" if box.is_repeat else "-")
        axes.add_artist(rectangle)
        lines += box.label
    for arrow in layout.arrows:
        axes.add_artist(Line2D(*zip(arrow.start, arrow.end, strict=True), color=arrow.color))
        axes.add_artist(Polygon(arrow.head, fc=arrow.color))
        lines += arrow.label
    families = [FONT_FAMILY, *sorted(set(_CJK_FONT_FAMILIES) & set(get_font_names()))]
    for text, x, y, size in lines:
        axes.text(
            x, y, text, size=size, family=families, color=TEXT_COLOR, ha="center", parse_math=False
        )
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # A glyph that no font has is drawn as a box.
        figure.savefig(buffer, format="png", dpi=_DPI)
    return buffer.getvalue()

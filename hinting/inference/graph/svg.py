"""Knowledge graphs as SVG. The web UI restyles the elements by their classes."""

from itertools import cycle
from xml.etree.ElementTree import Element, SubElement, tostring

from hinting.inference.graph import layout
from hinting.inference.graph.caption import format_caption
from hinting.inference.graph.knowledge_graph import Graph
from hinting.inference.graph.layout import BOX_WIDTH, COLUMN_GAP, LINE_HEIGHT, PADDING, TreeNode
from hinting.inference.graph.text_wrapping import FONT_FAMILY, wrap_text

_TEXT_COLOR, _BORDER_COLOR = "#1c2330", "#6b7688"
_SENTENCE_COLOR, _INFERENCE_COLOR = "#fde9b8", "#eef1f5"
_RELATION_COLORS = (
    *("#1f63b5", "#b4500a", "#1d7a3a", "#b3262e", "#7446ad"),
    *("#7d5240", "#ad2f86", "#556070", "#6c6c00", "#0b7285"),
)
_BASELINE_OFFSET, _ARROWHEAD_SIZE = 13, 8


def render_svg(graph: Graph) -> bytes:
    """Return an SVG file with a `g.node` for each box and a `g.edge` for each edge of `graph`."""
    boxes, width, height = layout.compute_layout(graph)
    caption = wrap_text(format_caption(graph), (width - 2 * PADDING) / layout.EDGE_FONT_SIZE)
    caption_top, height = height, height + layout.TREE_GAP / 2 + len(caption) * LINE_HEIGHT
    size = {"width": f"{width:.0f}", "height": f"{height:.0f}"}
    svg = Element(
        "svg",
        {"font-family": f"Arial, Helvetica, {FONT_FAMILY}, sans-serif", "text-anchor": "middle"},
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {size['width']} {size['height']}",
        **size,
    )
    _add_element(svg, "rect", class_="background", fill="white", **size)
    node_indices = {node: index for index, node in enumerate(graph)}
    for box, x, y in boxes:
        _add_box(svg, box, x, y, graph.nodes[box.node]["layer"] == 0, node_indices[box.node])
    relations = sorted({relation for *_, relation in graph.edges(keys=True)})
    colors = dict(zip(relations, cycle(_RELATION_COLORS)))
    for box, x, y in boxes:
        start_x = x + BOX_WIDTH if box.column < 0 else x - COLUMN_GAP
        y += (box.height - box.edges_height) / 2
        for relation, lines in box.edges:
            y += layout.get_edge_height(lines)
            _add_arrow(svg, start_x, y, lines, colors[relation])
    group = _add_element(svg, "g", class_="caption")
    _add_label(group, caption, width / 2, caption_top, layout.EDGE_FONT_SIZE)
    contents: bytes = tostring(svg, encoding="utf-8")
    return contents


def _add_box(
    svg: Element, box: TreeNode, x: float, y: float, is_sentence: bool, node_index: int
) -> None:
    classes = "node sentence" if is_sentence else "node"
    group = _add_element(svg, "g", class_=classes, data_node=node_index)
    _add_element(
        group,
        "rect",
        x=x,
        y=y,
        width=BOX_WIDTH,
        height=box.height,
        rx=5,
        fill=_SENTENCE_COLOR if is_sentence else _INFERENCE_COLOR,
        stroke=_BORDER_COLOR,
        stroke_dasharray="4 3" if box.is_repeat else "none",
    )
    label_top = y + (box.height - len(box.lines) * LINE_HEIGHT) / 2
    _add_label(group, box.lines, x + BOX_WIDTH / 2, label_top, layout.NODE_FONT_SIZE)


def _add_arrow(svg: Element, x: float, y: float, lines: list[str], color: str) -> None:
    """Add an arrow across the column gap that begins at `x`, with `lines` above it."""
    group, size = _add_element(svg, "g", class_="edge", fill=color), _ARROWHEAD_SIZE
    tip_x, base_x = x + COLUMN_GAP, x + COLUMN_GAP - size
    _add_element(group, "line", x1=x, y1=y, x2=base_x, y2=y, stroke=color, stroke_width=1.5)
    points = f"{tip_x},{y} {base_x},{y - size / 2} {base_x},{y + size / 2}"
    _add_element(group, "polygon", points=points)
    label_top = y - len(lines) * LINE_HEIGHT - 2
    _add_label(group, lines, x + COLUMN_GAP / 2, label_top, layout.EDGE_FONT_SIZE)


def _add_label(parent: Element, lines: list[str], x: float, top: float, font_size: int) -> None:
    for index, text in enumerate(lines):
        y = top + index * LINE_HEIGHT + _BASELINE_OFFSET
        _add_element(parent, "text", x=x, y=y, font_size=font_size, fill=_TEXT_COLOR).text = text


def _add_element(parent: Element, tag: str, **attributes: object) -> Element:
    """Append an element. Underscores in attribute names become hyphens; `class_` is `class`."""
    return SubElement(
        parent,
        tag,
        {name.rstrip("_").replace("_", "-"): str(value) for name, value in attributes.items()},
    )

"""Knowledge graphs as SVG. The web UI restyles the elements by their classes."""

from xml.etree.ElementTree import Element, SubElement, tostring

from hinting.inference.graph.knowledge_graph import Graph
from hinting.inference.graph.layout import BORDER_COLOR, TEXT_COLOR, TextLine, compute_layout
from hinting.inference.graph.text_wrapping import FONT_FAMILY


def render_svg(graph: Graph) -> bytes:
    """Return an SVG file with a `g.node` for each box and a `g.edge` for each edge of `graph`."""
    layout = compute_layout(graph)
    size = {"width": f"{layout.width:.0f}", "height": f"{layout.height:.0f}"}
    svg = Element(
        "svg",
        {"font-family": f"Arial, Helvetica, {FONT_FAMILY}, sans-serif", "text-anchor": "middle"},
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {size['width']} {size['height']}",
        **size,
    )
    _add_element(svg, "rect", class_="background", fill="white", **size)
    node_indices = {node: index for index, node in enumerate(graph)}
    for box in layout.boxes:
        classes = "node sentence" if box.is_sentence else "node"
        group = _add_element(svg, "g", class_=classes, data_node=node_indices[box.node])
        _add_element(
            group,
            "rect",
            x=box.x,
            y=box.y,
            width=box.width,
            height=box.height,
            rx=5,
            fill=box.color,
            stroke=BORDER_COLOR,
            stroke_dasharray="4 3" if box.is_repeat else "none",
        )
        _add_label(group, box.label)
    for arrow in layout.arrows:
        group = _add_element(svg, "g", class_="edge", fill=arrow.color)
        (x1, y1), (x2, y2) = arrow.start, arrow.end
        _add_element(
            group, "line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=arrow.color, stroke_width=1.5
        )
        _add_element(group, "polygon", points=" ".join(f"{x},{y}" for x, y in arrow.head))
        _add_label(group, arrow.label)
    _add_label(_add_element(svg, "g", class_="caption"), layout.caption)
    contents: bytes = tostring(svg, encoding="utf-8")
    return contents


def _add_label(parent: Element, lines: list[TextLine]) -> None:
    for text, x, y, font_size in lines:
        _add_element(parent, "text", x=x, y=y, font_size=font_size, fill=TEXT_COLOR).text = text


def _add_element(parent: Element, tag: str, **attributes: object) -> Element:
    """Append an element. Underscores in attribute names become hyphens; `class_` is `class`."""
    return SubElement(
        parent,
        tag,
        {name.rstrip("_").replace("_", "-"): str(value) for name, value in attributes.items()},
    )

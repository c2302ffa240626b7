"""Knowledge graph export to JSON, GraphML, PNG and SVG."""

import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import networkx as nx
from resvg_py import svg_to_bytes

from hinting.core.errors import HintingError
from hinting.inference import limits
from hinting.inference.graph.knowledge_graph import Graph
from hinting.inference.graph.svg import render_svg
from hinting.inference.graph.text_wrapping import FONT_PATH


def get_graph_exporter(path: Path | None) -> Callable[[Graph], bytes]:
    """Return the serializer for the suffix of `path`, or the JSON serializer if `path` is None.

    Raises:
        HintingError: If the suffix is not supported.
    """
    suffix = path.suffix.lower() if path else ".json"
    if suffix[1:] not in GRAPH_EXPORTERS:
        raise HintingError(f"the output path must end in .json, .graphml, .png or .svg, got {path}")
    return GRAPH_EXPORTERS[suffix[1:]]


def _export_json(graph: Graph) -> bytes:
    return f"{json.dumps(nx.node_link_data(graph), indent=2, ensure_ascii=False)}\n".encode()


def _export_graphml(graph: Graph) -> bytes:
    """Add what graph editors require: file-wide unique ids, and a `label` attribute to display."""
    relabeled: Any = nx.MultiDiGraph(**graph.graph)
    node_ids = {node: f"n{index}" for index, node in enumerate(graph)}
    for node, attributes in graph.nodes(data=True):
        relabeled.add_node(node_ids[node], label=attributes["text"], **attributes)
    for index, (source, target, attributes) in enumerate(graph.edges(data=True)):
        edge = node_ids[source], node_ids[target], f"e{index}"
        relabeled.add_edge(*edge, label=attributes["relation"], **attributes)
    buffer = io.BytesIO()
    nx.write_graphml(relabeled, buffer)
    return buffer.getvalue()


def _export_png(graph: Graph) -> bytes:
    limits.check_limit(limits.MAX_PNG_NODES, len(graph), "this PNG, unlike an SVG,", "nodes")
    return svg_to_bytes(render_svg(graph).decode(), font_files=[FONT_PATH])


GRAPH_EXPORTERS = {
    "json": _export_json,
    "graphml": _export_graphml,
    "svg": render_svg,
    "png": _export_png,
}

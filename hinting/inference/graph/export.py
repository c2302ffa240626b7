"""Knowledge graph export to JSON, GraphML, PNG and SVG."""

import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import networkx as nx

from hinting.core.errors import HintingError
from hinting.inference.graph.knowledge_graph import Graph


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


def _export_svg(graph: Graph) -> bytes:
    from hinting.inference.graph.svg import render_svg  # Importing matplotlib takes a second.

    return render_svg(graph)


def _export_png(graph: Graph) -> bytes:
    from hinting.inference.graph.png import render_png

    return render_png(graph)


GRAPH_EXPORTERS = {
    "json": _export_json,
    "graphml": _export_graphml,
    "svg": _export_svg,
    "png": _export_png,
}

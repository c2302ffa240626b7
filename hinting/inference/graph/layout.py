"""The geometry of a knowledge graph's image, in pixels, which the SVG and PNG renderers share.

The graph is unfolded into one tree per sentence, with antecedents on the left and consequents on
the right. A node that several trees reach has a box in each. So every edge is a horizontal arrow
in a row of its own, and crosses no other edge and no box.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from hinting.inference.graph.caption import format_caption
from hinting.inference.graph.knowledge_graph import Graph
from hinting.inference.graph.text_wrapping import wrap_text

TEXT_COLOR, BORDER_COLOR = "#1c2330", "#6b7688"
_SENTENCE_COLOR, _INFERENCE_COLOR = "#fde9b8", "#eef1f5"
_RELATION_COLORS = (
    *("#1f63b5", "#b4500a", "#1d7a3a", "#b3262e", "#7446ad"),
    *("#7d5240", "#ad2f86", "#556070", "#6c6c00", "#0b7285"),
)
_BOX_WIDTH, _PADDING = 170, 8
_COLUMN_GAP, _ROW_GAP, _EDGE_GAP, _TREE_GAP = 170, 6, 13, 24
_NODE_FONT_SIZE, _EDGE_FONT_SIZE, _LINE_HEIGHT = 14, 13, 17
_BASELINE_OFFSET, _ARROWHEAD_SIZE = 13, 8
Point = tuple[float, float]


class TextLine(NamedTuple):
    text: str
    center_x: float
    baseline_y: float
    font_size: int


class NodeBox(NamedTuple):
    node: str
    x: float
    y: float
    width: float
    height: float
    color: str
    is_sentence: bool
    is_repeat: bool
    """Whether another box is the node's primary one, which has its outgoing tree."""
    label: list[TextLine]


class EdgeArrow(NamedTuple):
    start: Point
    end: Point
    head: list[Point]
    color: str
    label: list[TextLine]


@dataclass
class GraphLayout:
    width: float = 0
    height: float = 0
    boxes: list[NodeBox] = field(default_factory=list)
    arrows: list[EdgeArrow] = field(default_factory=list)
    caption: list[TextLine] = field(default_factory=list)


@dataclass
class _TreeNode:
    node: str
    column: int
    is_repeat: bool
    lines: list[str]
    edges: list[tuple[str, list[str]]]
    """The relation and label lines of each edge between this box and its parent."""
    children: list[_TreeNode]

    def get_children(self, is_left: bool) -> list[_TreeNode]:
        return [child for child in self.children if (child.column < 0) == is_left]

    @cached_property
    def height(self) -> float:
        return max(
            len(self.lines) * _LINE_HEIGHT + 2 * _PADDING,
            sum(_get_edge_height(lines) for _, lines in self.edges) + _PADDING,
            *(_sum_heights(self.get_children(is_left)) for is_left in (True, False)),
        )


def compute_layout(graph: Graph) -> GraphLayout:
    """Return the boxes and arrows of `graph`, as `build_graph` returns it."""
    trees = _unfold_graph(graph)
    first_column = -1 if any(tree.get_children(is_left=True) for tree in trees) else 0
    relations = dict.fromkeys(relation for *_, relation in graph.edges(keys=True))
    colors = {
        relation: _RELATION_COLORS[index % len(_RELATION_COLORS)]
        for index, relation in enumerate(sorted(relations))
    }
    layout = GraphLayout(height=_TREE_GAP / 2)

    def add_subtree(tree: _TreeNode, top: float) -> None:
        x = _PADDING + (tree.column - first_column) * (_BOX_WIDTH + _COLUMN_GAP)
        height, is_sentence = tree.height, graph.nodes[tree.node]["layer"] == 0
        label_top = top + (height - len(tree.lines) * _LINE_HEIGHT) / 2
        label = _position_lines(tree.lines, x + _BOX_WIDTH / 2, label_top, _NODE_FONT_SIZE)
        color = _SENTENCE_COLOR if is_sentence else _INFERENCE_COLOR
        layout.boxes.append(
            NodeBox(
                tree.node, x, top, _BOX_WIDTH, height, color, is_sentence, tree.is_repeat, label
            )
        )
        layout.width = max(layout.width, x + _BOX_WIDTH + _PADDING)
        start_x = x + _BOX_WIDTH if tree.column < 0 else x - _COLUMN_GAP
        y = top + (height - sum(_get_edge_height(lines) for _, lines in tree.edges) - _PADDING) / 2
        for relation, lines in tree.edges:
            y += _get_edge_height(lines)
            layout.arrows.append(_create_arrow(start_x, y, lines, colors[relation]))
        for is_left in (True, False):
            children = tree.get_children(is_left)
            child_top = top + (height - _sum_heights(children)) / 2
            for child in children:
                add_subtree(child, child_top)
                child_top += child.height + _ROW_GAP

    for tree in trees:
        add_subtree(tree, layout.height)
        layout.height += tree.height + _TREE_GAP
    lines = wrap_text(format_caption(graph), (layout.width - 2 * _PADDING) / _EDGE_FONT_SIZE)
    caption_top = layout.height - _TREE_GAP / 2
    layout.caption = _position_lines(lines, layout.width / 2, caption_top, _EDGE_FONT_SIZE)
    layout.height += len(lines) * _LINE_HEIGHT
    return layout


def _unfold_graph(graph: Graph) -> list[_TreeNode]:
    """Return one tree per sentence. Together they contain each edge of `graph` exactly once."""
    layers = {node: graph.nodes[node]["layer"] for node in graph}
    # By queried node, and then by inferred node and whether that is the edge's source.
    branches: dict[str, dict[tuple[str, bool], list[Any]]] = defaultdict(lambda: defaultdict(list))
    for source, target, edge in graph.edges(data=True):
        is_queried_sentence = graph.nodes[source]["sentence"] == edge["sentence"]
        is_backward = edge["depth"] == 1 and (
            layers[source] != 0 or (layers[target] == 0 and not is_queried_sentence)
        )
        queried, inferred = (target, source) if is_backward else (source, target)
        branches[queried][inferred, is_backward].append(edge)
    expanded_nodes: set[str] = set()

    def build_tree(node: str, column: int, edges: list[Any]) -> _TreeNode:
        is_repeat = column != layers[node] or node in expanded_nodes
        if not is_repeat:
            expanded_nodes.add(node)
        children = [
            build_tree(child, -1 if is_backward else column + 1, child_edges)
            for (child, is_backward), child_edges in ({} if is_repeat else branches[node]).items()
        ]
        text = graph.nodes[node]["text"]
        text = f"{graph.nodes[node]['sentence']}. {text}" if layers[node] == 0 else text
        lines = wrap_text(text, (_BOX_WIDTH - 2 * _PADDING) / _NODE_FONT_SIZE)
        edge_labels = [(edge["relation"], _wrap_edge_label(edge)) for edge in edges]
        return _TreeNode(node, column, is_repeat, lines, edge_labels, children)

    return [build_tree(node, 0, []) for node, layer in layers.items() if layer == 0]


def _wrap_edge_label(edge: dict[str, Any]) -> list[str]:
    plausibility = f" ({edge['plausibility']:.0%})" if "plausibility" in edge else ""
    return wrap_text(edge["question"] + plausibility, (_COLUMN_GAP - _PADDING) / _EDGE_FONT_SIZE)


def _create_arrow(start_x: float, y: float, lines: list[str], color: str) -> EdgeArrow:
    """Return an arrow across the column gap that begins at `start_x`, with `lines` above it."""
    end_x, size = start_x + _COLUMN_GAP, _ARROWHEAD_SIZE
    head = [(end_x, y), (end_x - size, y - size / 2), (end_x - size, y + size / 2)]
    label_top = y - len(lines) * _LINE_HEIGHT - 2
    label = _position_lines(lines, start_x + _COLUMN_GAP / 2, label_top, _EDGE_FONT_SIZE)
    return EdgeArrow((start_x, y), (end_x - size, y), head, color, label)


def _position_lines(lines: list[str], center_x: float, top: float, size: int) -> list[TextLine]:
    return [
        TextLine(text, center_x, top + index * _LINE_HEIGHT + _BASELINE_OFFSET, size)
        for index, text in enumerate(lines)
    ]


def _get_edge_height(label_lines: list[str]) -> float:
    return len(label_lines) * _LINE_HEIGHT + _EDGE_GAP


def _sum_heights(trees: list[_TreeNode]) -> float:
    return sum(tree.height + _ROW_GAP for tree in trees) - _ROW_GAP

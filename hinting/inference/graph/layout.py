"""The geometry of a knowledge graph's image, in pixels.

The graph is unfolded into one tree per sentence, with antecedents on the left and consequents on
the right. A node that several trees reach has a box in each. So every edge is a horizontal arrow
in a row of its own, and crosses no other edge and no box.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hinting.inference.graph.knowledge_graph import Graph
from hinting.inference.graph.text_wrapping import wrap_text

BOX_WIDTH, PADDING = 170, 8
COLUMN_GAP, _ROW_GAP, _EDGE_GAP, TREE_GAP = 170, 6, 13, 24
NODE_FONT_SIZE, EDGE_FONT_SIZE, LINE_HEIGHT = 14, 13, 17


@dataclass
class TreeNode:
    node: str
    column: int
    is_repeat: bool
    """Whether another box is the node's primary one, which has its outgoing tree."""
    lines: list[str]
    edges: list[tuple[str, list[str]]]
    """The relation and label lines of each edge between this box and its parent."""
    children: list[TreeNode]

    def get_children(self, is_left: bool) -> list[TreeNode]:
        return [child for child in self.children if (child.column < 0) == is_left]

    @property
    def edges_height(self) -> float:
        return sum(get_edge_height(lines) for _, lines in self.edges) + PADDING

    @cached_property
    def height(self) -> float:
        return max(
            len(self.lines) * LINE_HEIGHT + 2 * PADDING,
            self.edges_height,
            *(_sum_heights(self.get_children(is_left)) for is_left in (True, False)),
        )


def compute_layout(graph: Graph) -> tuple[list[tuple[TreeNode, float, float]], float, float]:
    """Return each box with the x and y of its top left corner, and the total width and height."""
    trees, top = _unfold_graph(graph), TREE_GAP / 2
    boxes: list[tuple[TreeNode, float, float]] = []
    first_column = -1 if any(tree.get_children(is_left=True) for tree in trees) else 0

    def add_subtree(tree: TreeNode, y: float) -> None:
        boxes.append((tree, PADDING + (tree.column - first_column) * (BOX_WIDTH + COLUMN_GAP), y))
        for is_left in (True, False):
            children = tree.get_children(is_left)
            child_y = y + (tree.height - _sum_heights(children)) / 2
            for child in children:
                add_subtree(child, child_y)
                child_y += child.height + _ROW_GAP

    for tree in trees:
        add_subtree(tree, top)
        top += tree.height + TREE_GAP
    return boxes, max(x for _, x, _ in boxes) + BOX_WIDTH + PADDING, top - TREE_GAP / 2


def _unfold_graph(graph: Graph) -> list[TreeNode]:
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

    def build_tree(node: str, column: int, edges: list[Any]) -> TreeNode:
        is_repeat = column != layers[node] or node in expanded_nodes
        if not is_repeat:
            expanded_nodes.add(node)
        children = [
            build_tree(child, -1 if is_backward else column + 1, child_edges)
            for (child, is_backward), child_edges in ({} if is_repeat else branches[node]).items()
        ]
        text = graph.nodes[node]["text"]
        text = f"{graph.nodes[node]['sentence']}. {text}" if layers[node] == 0 else text
        lines = wrap_text(text, (BOX_WIDTH - 2 * PADDING) / NODE_FONT_SIZE)
        edge_labels = [(edge["relation"], _wrap_edge_label(edge)) for edge in edges]
        return TreeNode(node, column, is_repeat, lines, edge_labels, children)

    return [build_tree(node, 0, []) for node, layer in layers.items() if layer == 0]


def _wrap_edge_label(edge: dict[str, Any]) -> list[str]:
    plausibility = f" ({edge['plausibility']:.0%})" if "plausibility" in edge else ""
    return wrap_text(edge["question"] + plausibility, (COLUMN_GAP - PADDING) / EDGE_FONT_SIZE)


def get_edge_height(label_lines: list[str]) -> float:
    return len(label_lines) * LINE_HEIGHT + _EDGE_GAP


def _sum_heights(trees: list[TreeNode]) -> float:
    return sum(tree.height + _ROW_GAP for tree in trees) - _ROW_GAP

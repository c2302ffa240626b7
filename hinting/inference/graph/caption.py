"""The caption of a knowledge graph, which the page, the images and the command share."""

from hinting.inference.graph.knowledge_graph import Graph

_ABOUT_TEMPLATES = {"prefix": "about “{}”", "sentences": "for the sentences that name “{}”"}


def format_caption(graph: Graph) -> str:
    """Return a sentence with the size of `graph` and the settings in its graph attributes."""
    settings = graph.graph
    clauses = [format_size(graph) + (f" from {settings['model']}" if "model" in settings else "")]
    if "about" in settings:
        clauses.append(_ABOUT_TEMPLATES[settings["about_mode"]].format(settings["about"]))
    if "depth" in settings:
        clauses.append(f"at depth {settings['depth']}")
    if min_plausibility := settings.get("min_plausibility"):
        clauses.append(f"with a plausibility of {min_plausibility:.0%} or more")
    return f"{', '.join(clauses)}."


def format_size(graph: Graph) -> str:
    return f"{format_count(len(graph), 'node')} and {format_count(graph.number_of_edges(), 'edge')}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

"""The output of `hinting compare`, as JSON or as text."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from hinting.evaluation.statistics.comparison import Comparison, ItemDifference, ItemResult
from hinting.reporting.cells import RUNTIME_CAVEAT, format_number, format_test, list_test_headings


def serialize_comparison(comparison: Comparison) -> dict[str, Any]:
    """Return the statistics by metric, with None for each undefined value."""

    def serialize_number(value: float) -> float | None:
        return None if math.isnan(value) else float(f"{value:.6g}")  # As in significance.csv.

    def serialize_interval(low: float, high: float) -> list[float | None] | None:
        return None if math.isnan(low) else [serialize_number(low), serialize_number(high)]

    return {
        metric: {
            "a": serialize_number(a),
            "b": serialize_number(b),
            "difference": serialize_number(test.difference),
            "interval": serialize_interval(test.low, test.high),
            "p": serialize_number(test.p),
            "p_holm": serialize_number(test.holm),
            "interval_t_test": serialize_interval(test.seeds_low, test.seeds_high),
            "p_t_test": serialize_number(test.seeds_p),
            "interval_bootstrap": serialize_interval(test.stories_low, test.stories_high),
            "p_bootstrap": serialize_number(test.stories_p),
            "detectable": serialize_number(test.detectable),
            "significant": test.holds,
            "in_report": in_report,
            "note": test.note or None,
            "runtime_difference": test.runtime_difference or None,
        }
        for metric, (a, b, test, in_report) in comparison.metrics.items()
    }


def serialize_item(item: ItemDifference) -> dict[str, Any]:
    example = item.example
    return {
        "id": example.id,
        "source_ids": example.source_ids,
        "story": example.story.sentences,
        "sentence": example.sentence_index + 1,
        "relation": example.relation,
        "references": example.references,
        "difference": round(item.difference, 4),
        **{
            name: {"score": round(result.score, 4), "outputs": list(result.outputs.values())}
            for name, result in (("a", item.a), ("b", item.b))
        },
    }


def format_comparison(comparison: Comparison, a_name: str, b_name: str) -> str:
    """Return a table with one line per metric, whatever the terminal's width."""
    first_test = next(iter(comparison.metrics.values())).test
    rows = [["metric", "in report", "A", "B", *list_test_headings(len(first_test.differences))]]
    for metric, (a, b, test, in_report) in comparison.metrics.items():
        means = (format_number(mean, ".2f") for mean in (a, b))
        rows.append([metric, "yes" if in_report else "no", *means, *format_test(test)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), significance])
        for name, *numbers, significance in rows
    ]
    legend = (
        "The difference is B - A. Its interval and p cover both seeds and stories.\n"
        "A row that is in the report has the report's Holm p and verdict. Others are uncorrected."
    )
    if runtimes := first_test.runtime_difference:
        legend += f"\nPaired runs of A and B were trained with {runtimes}. {RUNTIME_CAVEAT}"
    return "\n".join([f"A: {a_name}", f"B: {b_name}", "", *lines, "", legend])


def format_items(items: Sequence[ItemDifference], metric: str) -> str:
    """Return each item's question and references, over a column of outputs for each side."""
    console = Console(color_system=None)
    with console.capture() as capture:
        for item in items:
            example = item.example
            identifier = ", ".join(example.source_ids) or example.id
            lines = [
                f"{identifier}: {metric} {item.difference:+.1f}",
                f"story: {' '.join(example.story.sentences)}",
                f"sentence {example.sentence_index + 1}: {example.sentence}",
                f"relation: {example.relation}",
                *(f"reference: {reference}" for reference in example.references),
            ]
            console.print("", *map(_to_plain_text, lines), sep="\n")
            headings = f"A ({item.a.score:.1f})", f"B ({item.b.score:.1f})"
            columns = (Column(heading, ratio=1, overflow="fold") for heading in headings)
            table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, expand=True)
            for cells in zip_longest(_list_outputs(item.a), _list_outputs(item.b), fillvalue=""):
                table.add_row(*map(_to_plain_text, cells))
            console.print(table)
    text = "\n".join(line.rstrip() for line in capture.get().splitlines())
    return text or f"\nNo item differs in {metric}."


def _list_outputs(result: ItemResult) -> list[str]:
    return [
        output if seed is None else f"seed {seed}: {output}"
        for seed, output in result.outputs.items()
    ]


def _to_plain_text(text: str) -> Text:
    """Return `text` so that neither rich's markup nor a terminal's escape sequences apply."""
    return Text("".join(character if character.isprintable() else " " for character in text))

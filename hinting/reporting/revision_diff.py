"""The differences in parameters and metrics between two revisions, rendered as Markdown."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from hinting.core.markdown import MISSING_VALUE, format_code_span, format_table
from hinting.core.params import diff_values
from hinting.reporting.regressions import RevisionSnapshot, check_watched_metrics

_MAX_ROWS = 150
"""The row limit per table or list, so that the output fits in a GitHub comment."""


def render_revision_diff(
    base: RevisionSnapshot, head: RevisionSnapshot, tolerances: Mapping[str, float]
) -> tuple[str, bool]:
    """Return the gate's status with tables of what changed, and whether the gate passed.

    Args:
        tolerances: The allowed degradation by metric name, for every experiment and variant.
    """
    blocks = [f"## Metrics: {base.commit[:7]} → {head.commit[:7]}"]
    checks = list(check_watched_metrics(base, head, tolerances))
    if has_passed := not any(is_failure for _, is_failure in checks):
        blocks.append("**Passed:** no watched metric is significantly worse.")
    for heading, status in (("**Failed.**", True), ("Worse, but not significantly:", False)):
        if bullets := [f"- {message}." for message, is_failure in checks if is_failure == status]:
            blocks += [heading, "\n".join(bullets[:_MAX_ROWS])]
    parameter_rows = [
        [format_code_span(name), _format_parameter(before), _format_parameter(after)]
        for name, before, after in diff_values(base.params, head.params)
    ]
    blocks += _render_section("parameter", ["base", "head"], parameter_rows, label_column_count=3)
    if removed_count := len(base.metrics.keys() - head.metrics.keys()):
        blocks.append(f"{removed_count} metric(s) have vanished.")
    changes = list(diff_values(base.metrics, head.metrics))
    # Watched metrics come first, and removed metrics first within each group.
    changes.sort(key=lambda row: (row[0].rpartition(".")[2] not in tolerances, row[2] is not ...))
    rows = [_format_metric_row(*change) for change in changes]
    blocks += _render_section("metric", ["base", "head", "change"], rows, label_column_count=1)
    return "\n\n".join(blocks) + "\n", has_passed


def _format_parameter(value: object) -> str:
    return MISSING_VALUE if value is ... else format_code_span(json.dumps(value))


def _format_metric_row(name: str, before: Any, after: Any) -> list[str]:
    if before is ... or after is ...:
        change = "new" if before is ... else "**vanished**"
    else:
        change = "undefined" if before is None or after is None else f"{after - before:+.3f}"
    cells = (MISSING_VALUE if value is ... else str(value) for value in (before, after))
    return [format_code_span(name), *cells, change]


def _render_section(
    row_type: str, header: list[str], rows: list[list[str]], label_column_count: int
) -> Iterator[str]:
    if rows:
        yield format_table([row_type, *header], rows[:_MAX_ROWS], label_column_count)
    else:
        yield f"No {row_type} changed."
    if len(rows) > _MAX_ROWS:
        yield f"{len(rows) - _MAX_ROWS} more changed."

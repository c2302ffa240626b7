"""The differences in parameters and metrics between two revisions, rendered as Markdown."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hinting.core.markdown import MISSING_VALUE, format_code_span, format_table
from hinting.reporting.regressions import RevisionSnapshot, check_watched_metrics

_MAX_ROWS = 150
"""The row limit per table or list, so that the output fits in a GitHub comment."""


@dataclass(frozen=True)
class RevisionDiff:
    """A comparison of two reproduced revisions."""

    base: RevisionSnapshot
    head: RevisionSnapshot
    tolerances: Mapping[str, float]
    """The allowed degradation by metric name, which applies to every experiment and variant."""

    def find_regressions(self) -> Iterator[str]:
        """Yield a message for each watched metric that fails the gate."""
        checks = check_watched_metrics(self.base, self.head, self.tolerances)
        return (message for message, is_failure in checks if is_failure)

    def render_markdown(self) -> str:
        """Return the pass or fail status, then tables of the changed parameters and metrics."""
        blocks = [f"## Metrics: {self.base.commit[:7]} → {self.head.commit[:7]}"]
        checks = list(check_watched_metrics(self.base, self.head, self.tolerances))
        if not any(is_failure for _, is_failure in checks):
            blocks.append("**Passed:** no watched metric is significantly worse.")
        for heading, status in (("**Failed.**", True), ("Worse, but not significantly:", False)):
            if bullets := [
                f"- {message}." for message, is_failure in checks if is_failure == status
            ]:
                blocks += [heading, "\n".join(bullets[:_MAX_ROWS])]
        return "\n\n".join([*blocks, *self._render_params(), *self._render_metrics()]) + "\n"

    def _render_params(self) -> Iterator[str]:
        base, head = self.base.params, self.head.params

        def format_value(params: Mapping[str, Any], name: str) -> str:
            return format_code_span(json.dumps(params[name])) if name in params else MISSING_VALUE

        rows = [
            [format_code_span(name), format_value(base, name), format_value(head, name)]
            for name in _find_changed_keys(base, head)
        ]
        yield from _render_section("parameter", ["base", "head"], rows, label_column_count=3)

    def _render_metrics(self) -> Iterator[str]:
        base, head = self.base.metrics, self.head.metrics

        def format_change(name: str) -> str:
            if name not in base or name not in head:
                return "**vanished**" if name in base else "new"
            before, after = base[name], head[name]
            return "undefined" if before is None or after is None else f"{after - before:+.3f}"

        def get_sort_key(name: str) -> tuple[bool, bool]:
            """Sort watched metrics first, and removed metrics first within each group."""
            return name.rpartition(".")[2] not in self.tolerances, name in head

        rows = [
            [
                format_code_span(name),
                *(str(metrics.get(name, MISSING_VALUE)) for metrics in (base, head)),
                format_change(name),
            ]
            for name in sorted(_find_changed_keys(base, head), key=get_sort_key)
        ]
        if removed_count := len(base.keys() - head.keys()):
            yield f"{removed_count} metric(s) have vanished."
        yield from _render_section("metric", ["base", "head", "change"], rows, label_column_count=1)


def _find_changed_keys(base: Mapping[str, Any], head: Mapping[str, Any]) -> list[str]:
    return [name for name in {**base, **head} if base.get(name, ...) != head.get(name, ...)]


def _render_section(
    row_type: str, header: list[str], rows: list[list[str]], label_column_count: int
) -> Iterator[str]:
    if rows:
        yield format_table([row_type, *header], rows[:_MAX_ROWS], label_column_count)
    else:
        yield f"No {row_type} changed."
    if len(rows) > _MAX_ROWS:
        yield f"{len(rows) - _MAX_ROWS} more changed."

"""The text of scores and tests in a table's cells."""

import math
from collections.abc import Sequence

from hinting.core.markdown import MISSING_VALUE
from hinting.evaluation.statistics.significance import PairedTest, estimate_mean

UNDEFINED = "undefined"
SIGNIFICANCE_MARK, UNTESTED_MARK = "*", "†"
RUNTIME_CAVEAT = "That changes rounding, and can move a score as much as another seed does."
MIN_INTERVAL_SEEDS = 3
"""With two seeds a 95% interval is 12.7 times as wide as their range, so both values are shown."""


def format_number(value: float, format_spec: str) -> str:
    return UNDEFINED if math.isnan(value) else format(value, format_spec)


def format_seed_values(values: Sequence[float], show_spread: bool = True) -> str:
    """Return the mean of `values`, or with `show_spread` both values or the mean ± its interval."""
    if not values:
        return MISSING_VALUE
    estimate = estimate_mean(values)
    if show_spread and len(values) < MIN_INTERVAL_SEEDS and not math.isnan(estimate.mean):
        return ", ".join(f"{value:.1f}" for value in values)
    if show_spread and not math.isnan(estimate.high):
        return f"{estimate.mean:.1f} ± {estimate.high - estimate.mean:.1f}"
    return format_number(estimate.mean, ".1f")


def describe_seed_spread(seed_count: int) -> str:
    """Return a sentence that explains `format_seed_values`, or nothing for one seed."""
    if seed_count >= MIN_INTERVAL_SEEDS:
        return "± is half of the 95% interval over seeds, left out where they do not vary."
    return "Two values in a cell are those of the two seeds." if seed_count > 1 else ""


def list_test_headings(seed_count: int) -> list[str]:
    """Return the heading of each cell of `format_test`."""
    spread = "95% over seeds" if seed_count >= MIN_INTERVAL_SEEDS else "by seed"
    headings = ["difference", "95% interval", "p", "Holm p", spread, "p over seeds"]
    return [*headings, "95% over stories", "detectable", "significant"]


def format_test(test: PairedTest) -> list[str]:
    spread = _format_interval(test.seeds_low, test.seeds_high)
    if 1 < len(test.differences) < MIN_INTERVAL_SEEDS and not math.isnan(test.difference):
        spread = ", ".join(f"{difference:+.1f}" for difference in test.differences)
    detectable = "over 100" if test.detectable > 100 else f"{test.detectable:.1f}"
    return [
        *(format_number(test.difference, "+.2f"), _format_interval(test.low, test.high)),
        *(_format_p_value(test.p), _format_p_value(test.holm)),
        *(spread, _format_p_value(test.seeds_p)),
        _format_interval(test.stories_low, test.stories_high),
        MISSING_VALUE if test.note else detectable,
        f"not tested: {test.note}" if test.note else "yes" if test.holds else "no",
    ]


def _format_p_value(p: float) -> str:
    return MISSING_VALUE if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def _format_interval(low: float, high: float) -> str:
    return MISSING_VALUE if math.isnan(low) else f"{low:+.1f} to {high:+.1f}"

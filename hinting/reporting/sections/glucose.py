"""The report's tables for GLUCOSE."""

from collections import defaultdict
from collections.abc import Iterator

from hinting.evaluation.metrics.keys import MetricKey, add_keys
from hinting.reporting.blocks import Block
from hinting.reporting.paper_results import TABLE_3, TABLE_4
from hinting.reporting.results import ReportData
from hinting.reporting.tables import (
    CONTROL_HEADINGS,
    OVERLAP_METRICS,
    build_score_table,
    get_headings,
)
from hinting.tasks.glucose import CONNECTIVES, RULE_TYPES, GlucoseTask


def render_quality(data: ReportData, experiments: list[str]) -> Iterator[Block]:
    yield "### Table 3: GLUCOSE"
    yield "Whole `specific ** general` strings are scored, as in the paper."
    headings = get_headings(OVERLAP_METRICS[2:])
    caption = "GLUCOSE: test scores without hints."
    yield build_score_table(
        data, "glucose_quality", caption, experiments, add_keys(headings), TABLE_3
    )
    yield "### The inferred part"
    yield "Half of a specific rule restates the sentence. These scores leave that half out."
    caption = "GLUCOSE: test scores of the inferred part."
    columns = add_keys(get_headings(["inferred_bleu", "inferred_meteor", "circular"]))
    yield build_score_table(data, "glucose_inferred", caption, experiments, columns)
    for rule_type in RULE_TYPES:
        yield f"### GLUCOSE's own table: BLEU of the {rule_type} rule, by dimension"
        columns = {
            MetricKey(f"{rule_type}_bleu", dimension=dimension): dimension or "mean"
            for dimension in (*CONNECTIVES, None)
        }
        name, caption = f"glucose_{rule_type}_bleu", f"GLUCOSE: {rule_type} BLEU by dimension."
        yield build_score_table(data, name, caption, experiments, columns, show_spread=False)


def render_control(data: ReportData) -> Iterator[Block]:
    if not (experiments := data.group_experiments_by_task().get("glucose")):
        return
    yield "## Table 4: control"
    yield (
        "BLEU between the hinted parts and the same parts of a freely decoded output. An "
        "output that does not parse counts as empty. This measures copying, as `copy` shows. "
        "A heading names the hinted parts: the subject (S) and relation (R) of each rule."
    )
    columns = {
        MetricKey(f"control_bleu_{name}"): _abbreviate_parts(parts)
        for name, parts in GlucoseTask.control_conditions.items()
    }
    caption = "GLUCOSE: BLEU of the hinted parts, by the parts that are hinted."
    yield build_score_table(data, "glucose_control", caption, experiments, columns, TABLE_4)
    yield (
        "Means over those six conditions. Constrained decoding, which `hinting infer` uses, "
        "forces the hinted parts on any model, so what training with hints adds shows in the "
        "other parts."
    )
    headings = CONTROL_HEADINGS | {
        "control_exact": "hinted parts exact",
        "control_rest_bleu": "BLEU of the unhinted parts",
        "control_parsed": "parsed",
        **get_headings(["parsed"]),
    }
    name, caption = "glucose_control_means", "GLUCOSE: control, as means over the six conditions."
    yield build_score_table(data, name, caption, experiments, add_keys(headings), constrained=True)


def _abbreviate_parts(parts: tuple[str, ...]) -> str:
    """Return a heading such as `specific S+R, general S`."""
    initials = defaultdict(list)
    for rule_type, role in (part.split(".") for part in parts):
        initials[rule_type].append(role[0].upper())
    return ", ".join(f"{rule_type} {'+'.join(letters)}" for rule_type, letters in initials.items())

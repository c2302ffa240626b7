"""The report's tables for ParaCOMET."""

from collections.abc import Iterator

from hinting.evaluation.metrics.keys import add_keys
from hinting.reporting.blocks import Block
from hinting.reporting.paper_results import TABLE_2
from hinting.reporting.results import ReportData
from hinting.reporting.tables import OVERLAP_METRICS, build_score_table, get_headings


def render_quality(data: ReportData, experiments: list[str]) -> Iterator[Block]:
    yield "### Table 2: ParaCOMET"
    yield "Each output is scored against its own item's references, with nothing added."
    caption = "ParaCOMET: test scores without hints."
    yield build_score_table(
        data, "paracomet_quality", caption, experiments, add_keys(get_headings(OVERLAP_METRICS))
    )
    yield "### Table 2 under the paper's protocol, which inflates it"
    yield (
        "The same outputs, for comparison with the paper only. The relation's template is put "
        "before both sides, and BLEU-1 and BLEU-2 count a match with any item's reference. "
        "The baselines show what that alone earns."
    )
    columns = add_keys(get_headings(f"paper_{name}" for name in OVERLAP_METRICS))
    caption = "ParaCOMET: test scores without hints, under the paper's protocol."
    yield build_score_table(
        data, "paracomet_paper_protocol", caption, experiments, columns, TABLE_2
    )

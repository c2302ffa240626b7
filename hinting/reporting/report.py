"""`metrics/report.md`, its figures, and its tables in LaTeX."""

from pathlib import Path

from hinting.core.fileio import write_text
from hinting.evaluation.metrics.bleu import UNDEFINED_REASON
from hinting.reporting.blocks import Table
from hinting.reporting.cells import UNDEFINED
from hinting.reporting.figures import plot_losses, plot_scores
from hinting.reporting.latex import write_latex_tables
from hinting.reporting.results import ReportData
from hinting.reporting.sections import (
    appendix,
    control,
    glucose,
    quality,
    ratings,
    relations,
    significance,
    summary,
)
from hinting.reporting.tables import CONTROL_HEADINGS

_SECTIONS = (
    summary.render_summary,
    quality.render_quality,
    glucose.render_control,
    control.render_conditions,
    quality.render_other_test_sets,
    relations.render_relations,
    ratings.render_ratings,
    significance.render_significance,
    quality.render_validation,
    appendix.render_samples,
    appendix.render_setup,
)


def write_report(data: ReportData, output_directory: Path) -> None:
    plotted_metrics = {"meteor": "METEOR, no hint given"} | CONTROL_HEADINGS
    plot_scores(data, plotted_metrics, output_directory / "figures/scores.png")
    plot_losses(data, output_directory / "figures/losses.png")
    blocks = [block for render_section in _SECTIONS for block in render_section(data)]
    tables = [block for block in blocks if isinstance(block, Table)]
    write_latex_tables(tables, output_directory / "tables")
    texts = [block.to_markdown() if isinstance(block, Table) else block for block in blocks]
    if any(UNDEFINED in row for table in tables for row in table.rows):
        texts.append(f"A score is *{UNDEFINED}* if {UNDEFINED_REASON}.")
        texts.append(f"`circular` is *{UNDEFINED}* if no output parses.")
    text = "\n\n".join(["# Can language models take a hint?", *texts]) + "\n"
    write_text(output_directory / "report.md", text)

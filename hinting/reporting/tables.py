"""Tables of scores, with a row for each system."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from hinting.core.markdown import MISSING_VALUE
from hinting.evaluation.metrics.keys import MetricKey
from hinting.evaluation.metrics.registry import METRICS
from hinting.reporting.blocks import Emphasis, Table
from hinting.reporting.cells import SIGNIFICANCE_MARK, describe_seed_spread, format_seed_values
from hinting.reporting.paper_results import PaperTable
from hinting.reporting.results import ReportData

Columns = Mapping[MetricKey, str]
"""The heading of each metric."""
OVERLAP_METRICS = ("bleu1", "bleu2", "bleu", "meteor", "rouge1", "rouge2", "rougeL", "rougeLsum")
"""The columns of the paper's Tables 2 and 3."""
CONTROL_HEADINGS = {"control_bleu": "control BLEU"}


def get_headings(names: Iterable[str]) -> dict[str, str]:
    return {name: METRICS[name].heading for name in names}


def get_quality_headings() -> dict[str, str]:
    """Return the headline metrics of unhinted outputs. Those that should be low come last."""
    names = [name for name, metric in METRICS.items() if metric.headline]
    return get_headings(sorted(names, key=lambda name: not METRICS[name].higher_is_better))


def get_headline_headings() -> dict[str, str]:
    foreign = {"probe_exact_foreign": "foreign hints followed"}
    return get_quality_headings() | CONTROL_HEADINGS | foreign


def build_score_table(
    data: ReportData,
    name: str,
    caption: str,
    experiments: Sequence[str],
    columns: Columns,
    published: PaperTable | None = None,
    show_spread: bool = True,
    constrained: bool = False,
) -> Table:
    """Return the scores of each system of `experiments`, without empty rows and columns.

    Args:
        published: The paper's figures, in the order of `columns`, for the last rows.
        show_spread: Whether to show the variation over seeds, or only the mean.
        constrained: Whether to add each system's row under constrained decoding.
    """

    def iter_rows(
        label: str, experiment: str, systems: Sequence[str], is_constrained: bool = False
    ) -> Iterator[list[str]]:
        metrics = [key._replace(constrained=is_constrained).flat_name for key in columns]
        for system in systems:
            cells = [
                format_seed_values(data.get_values(experiment, system, metric), show_spread)
                + SIGNIFICANCE_MARK * data.is_significant(experiment, system, metric)
                for metric in metrics
            ]
            if set(cells) != {MISSING_VALUE}:
                yield [label, f"{system}, constrained" if is_constrained else system, *cells]

    groups = []
    for names in data.group_experiments_by_data(experiments):
        for is_constrained in (False, True) if constrained else (False,):
            for experiment in names:
                systems = [*data.variants, *data.list_systems(experiment, "outside")]
                groups.append(list(iter_rows(experiment, experiment, systems, is_constrained)))
        baselines = data.list_systems(names[0], "baseline")
        groups.append(list(iter_rows(Emphasis("baseline"), names[0], baselines)))
    for model, variants in (published or {}).items():
        label = Emphasis(f"the paper's {model}")
        rows = [[label, variant, *(f"{v:.1f}" for v in row)] for variant, row in variants.items()]
        groups.append(rows)
    header = ["experiment", "system", *columns.values()]
    notes = [describe_seed_spread(len(data.seeds)) if show_spread else ""]
    if any(cell.endswith(SIGNIFICANCE_MARK) for rows in groups for row in rows for cell in row):
        notes.append(f"{SIGNIFICANCE_MARK} Differs significantly from none.")
    caption = " ".join(filter(None, [caption, *notes]))
    return Table(name, caption, header, groups, label_count=2).drop_empty_columns()

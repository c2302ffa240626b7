"""The report's sections on unhinted outputs: the test scores and the validation scores."""

from collections import defaultdict
from collections.abc import Iterator

from hinting.evaluation.metrics.keys import add_keys
from hinting.evaluation.predictions import ONE_REFERENCE
from hinting.reporting.blocks import Block
from hinting.reporting.cells import describe_seed_spread
from hinting.reporting.results import ReportData
from hinting.reporting.sections import glucose, paracomet
from hinting.reporting.tables import (
    OVERLAP_METRICS,
    build_score_table,
    get_headings,
    get_headline_headings,
    get_quality_headings,
)

_PAPER_SECTIONS = {"paracomet": paracomet.render_quality, "glucose": glucose.render_quality}


def render_quality(data: ReportData) -> Iterator[Block]:
    yield "## Quality without hints"
    yield "![Each seed's score, their mean, and the baselines](figures/scores.png)"
    yield " ".join(_iter_table_notes(data))
    for task, experiments in data.group_experiments_by_task().items():
        yield from _PAPER_SECTIONS.get(task, render_default_quality)(data, experiments)


def render_default_quality(data: ReportData, experiments: list[str]) -> Iterator[Block]:
    experiments_by_dataset = defaultdict(list)
    for experiment in experiments:
        experiments_by_dataset[data.experiments[experiment].get("dataset")].append(experiment)
    for dataset, names in experiments_by_dataset.items():
        title = data.get_data_title(names[0])
        yield f"### {title}"
        name = f"quality_{dataset}" if dataset else f"{data.get_task(names[0]).name}_quality"
        caption = f"{title}: test scores without hints."
        yield build_score_table(data, name, caption, names, add_keys(get_headings(OVERLAP_METRICS)))


def render_other_test_sets(data: ReportData) -> Iterator[Block]:
    experiments_by_dataset = defaultdict(list)
    for experiment in data.experiments:
        for dataset in data.list_other_test_sets(experiment):
            experiments_by_dataset[dataset].append(experiment)
    if experiments_by_dataset:
        yield "## Other test sets"
    for dataset, experiments in experiments_by_dataset.items():
        yield f"### {dataset}"
        split, caption = f"test_{dataset}", f"Scores on the test set of {dataset}."
        yield build_score_table(
            data, split, caption, experiments, add_keys(get_headline_headings(), split)
        )


def render_validation(data: ReportData) -> Iterator[Block]:
    yield "## Validation"
    yield "Choose between settings on these scores, not on the test scores above."
    headings = get_quality_headings() | {"probe_exact_own": "own hints followed"}
    columns, experiments = add_keys(headings, "validation"), list(data.experiments)
    yield build_score_table(data, "validation", "Validation scores.", experiments, columns)
    yield "![Losses](figures/losses.png)"
    yield (
        "Means over seeds. Solid lines are training loss, which hints lower by giving part of the "
        "answer away. Dashed lines are validation loss, without hints."
    )


def _iter_table_notes(data: ReportData) -> Iterator[str]:
    if len(data.seeds) > 1:
        yield describe_seed_spread(len(data.seeds))
        yield "\\* marks a significant difference from `none`."
    yield (
        "The baselines give the `most_frequent` training answer to the relation, `copy` the target "
        "sentence and any hint, or give the answer of the `nearest` training sentence."
    )
    if any(ONE_REFERENCE in data.list_systems(name, "baseline") for name in data.experiments):
        yield "`one_reference` scores one of an item's references against its others."
    if data.group_experiments_by_task().keys() & _PAPER_SECTIONS.keys():
        yield "The paper's rows are as published, from its full-size runs."

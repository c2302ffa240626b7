"""The report's sections on hinted outputs."""

from collections.abc import Iterator
from pkgutil import resolve_name

from hinting.data.registry import TASK_COMPONENTS
from hinting.evaluation.metric_keys import MetricKey
from hinting.reporting.blocks import Block
from hinting.reporting.results import ReportData
from hinting.reporting.tables import build_score_table

_MEASURES = {"bleu": "BLEU", "exact": "exact"}
_TRANSFORMED_PROBES = {"syn": "synonyms", "ant": "antonyms", "keywords": "keywords"}


def render_control(data: ReportData) -> Iterator[Block]:
    for task, experiments in data.group_experiments_by_task().items():
        if function_name := TASK_COMPONENTS[task].control_section:
            yield from resolve_name(function_name)(data, experiments)


def render_probes(data: ReportData) -> Iterator[Block]:
    yield "## Control beyond copying"
    inferred_part = "the object"
    if "glucose" in data.group_experiments_by_task():
        inferred_part += (
            ", or in GLUCOSE the side of the specific rule that is not the target sentence"
        )
    yield (
        f"These hints give the part that is inferred: {inferred_part}. A hint is the item's own "
        "answer, or a foreign one from another story, and the output's part is compared with it."
    )
    experiments = list(data.experiments)
    columns = {
        MetricKey(f"probe_{measure}_{probe}"): f"{probe}: {heading}"
        for probe in ("own", "foreign")
        for measure, heading in _MEASURES.items()
    }
    caption = "Agreement with a hint that is the item's own answer, or another story's."
    yield build_score_table(data, "probes", caption, experiments, columns)
    columns = {
        MetricKey(f"probe_{measure}_{probe}"): f"{name}: {heading}"
        for probe, name in _TRANSFORMED_PROBES.items()
        for measure, heading in (_MEASURES | {"copied": "copied"}).items()
    }
    caption = "Recovery of the answer from a reworded hint, or from two keywords."
    table = build_score_table(
        data, "probes_reworded", caption, experiments, columns, show_spread=False
    )
    if table.rows:
        yield (
            "A reworded hint, or two keywords, should lead back to the answer's own words: BLEU "
            "and exact compare the output's part with those. Copied is the share that repeat the "
            "hint."
        )
        yield table

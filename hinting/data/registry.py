"""What the pipeline needs of each task besides its text format. Training never imports this.

Functions are named as `module:function` and imported on first use, so that a stage depends only on
the kind that it loads.
"""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from hinting.core.errors import HintingError
from hinting.core.paths import SAMPLE_DIRECTORY


@dataclass(frozen=True)
class TaskComponents:
    reader: str
    """Takes a path, and returns a `ReadResult[Example]`."""
    data_keys: tuple[str, ...]
    """The keys under `data` in `params.yaml` that the task reads. The first holds its test set."""
    sample_path: Path | None = None
    """Model-written data for `reader`, on which the report may quote outputs."""
    prepare_stage: str | None = None
    """A stage of its own that prepares the data. By default, `prepare_NAME` is generated."""
    extra_metrics: str | None = None
    """Takes a `QualityScorer` and test predictions, and returns scores by `MetricKey`."""
    quality_section: str = "hinting.reporting.sections.quality:render_default_quality"
    """Takes `ReportData` and the task's experiments, and yields Markdown text or tables."""
    control_section: str | None = None
    """Like `quality_section`, for the task's `control_conditions`."""


TASK_COMPONENTS = {
    "paracomet": TaskComponents(
        reader="hinting.data.paracomet:read_paracomet_gold",
        data_keys=("gold", "atomic", "stories", "story_splits"),
        sample_path=SAMPLE_DIRECTORY / "gold_set.jsonl",
        prepare_stage="align",
        extra_metrics="hinting.evaluation.paper_protocol:score_with_paper_protocol",
        quality_section="hinting.reporting.sections.paracomet:render_quality",
    ),
    "glucose": TaskComponents(
        reader="hinting.data.glucose:read_glucose",
        data_keys=("glucose_test", "glucose_train"),
        sample_path=SAMPLE_DIRECTORY / "glucose_test.csv",
        prepare_stage="prepare_glucose",
        extra_metrics="hinting.evaluation.dimensions:score_by_dimension",
        quality_section="hinting.reporting.sections.glucose:render_quality",
        control_section="hinting.reporting.sections.glucose:render_control",
    ),
    "assertions": TaskComponents(
        reader="hinting.data.assertions:read_assertions",
        data_keys=("assertions",),
        sample_path=SAMPLE_DIRECTORY / "assertions.csv",
    ),
}
READERS = {
    "atomic": "hinting.data.atomic:read_atomic",
    "rocstories": "hinting.data.rocstories:read_stories",
    **{name: components.reader for name, components in TASK_COMPONENTS.items()},
}
"""By the format names of `hinting inspect`."""


def load_reader(data_format: str) -> Any:
    if data_format not in READERS:
        raise HintingError(f"unknown format {data_format!r}; choose from {', '.join(READERS)}")
    return resolve_name(READERS[data_format])

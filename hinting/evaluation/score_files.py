"""Scoring a file of outputs from any system, outside the pipeline."""

import logging
import math
from pathlib import Path

from hinting.core.datatypes import Example
from hinting.core.errors import HintingError
from hinting.data.io.parquet import from_row, read_rows
from hinting.data.io.tabular import PARQUET_SUFFIX, iter_text_files
from hinting.data.readers.system_outputs import UNHINTED_TEST, match_outputs, read_output_groups
from hinting.data.registry import READERS, load_reader
from hinting.evaluation.metrics.bleu import UNDEFINED_REASON
from hinting.evaluation.metrics.overlap import OverlapScorer, get_metric_signatures
from hinting.evaluation.metrics.registry import MetricContext
from hinting.evaluation.predictions import Prediction
from hinting.evaluation.statistics.bootstrap import NO_RESAMPLES
from hinting.tasks.base import Task
from hinting.tasks.registry import get_task
from hinting.text.wordnet import WordNet

logger = logging.getLogger(__name__)
_PIPELINE_COLUMNS = {"sentences", "references", "hint_parts"}


def score_files(
    task_name: str, references_path: Path | None, outputs_path: Path
) -> dict[str, object]:
    """Return the quality metrics by name. An undefined one is None, with its reason listed.

    Without `references_path`, `outputs_path` must be one of the pipeline's Parquet files.
    """
    task = get_task(task_name)
    is_pipeline_output = _is_pipeline_file(outputs_path)
    if references_path is None and not is_pipeline_output:
        raise HintingError(f"give --references, as {outputs_path} is not a file of the pipeline")
    items = _read_items(task, references_path or outputs_path)
    rows = read_output_groups(outputs_path).get(UNHINTED_TEST, [])
    # The pipeline's file has only the items that it tested.
    if not (outputs := match_outputs(str(outputs_path), rows, items, items, is_pipeline_output)):
        raise HintingError(f"{outputs_path} has no unhinted outputs in the split `test`")
    if len(outputs) < len(items):
        logger.warning("%s covers %d of the %d items", outputs_path, len(outputs), len(items))
    predictions = [Prediction(item, outputs[item.id]) for item in items if item.id in outputs]
    scorer = OverlapScorer(WordNet.from_installed_package(), NO_RESAMPLES)
    results = MetricContext(task, scorer).score_split(predictions)
    scores = {key.flat_name: score for key, score in results.items()}
    undefined = {name: UNDEFINED_REASON for name, score in scores.items() if math.isnan(score[0])}
    return {
        "items": len(predictions),
        **{name: None if name in undefined else float(score[0]) for name, score in scores.items()},
        **({"undefined": undefined} if undefined else {}),
        "signature": get_metric_signatures(predictions),
    }


def _read_items(task: Task, path: Path) -> list[Example]:
    if not _is_pipeline_file(path):
        references = load_reader(task.name if task.name in READERS else "assertions")(path)
        if references.skipped:  # Scores on fewer items would not be comparable.
            raise HintingError(references.skipped[0])
        return list(references.records)
    items: dict[str, Example] = {}
    for row in read_rows(path):
        # The first row is used, as the baseline `one_reference` has one reference fewer.
        if row.get("split", "test") == "test" and not row["hint_parts"] and row["id"] not in items:
            items[row["id"]] = from_row(row)
    for item in items.values():
        is_known_relation = not task.relations or item.relation in task.relations
        if not is_known_relation or not task.parse_output(item, item.references[0]):
            raise HintingError(f"{path}: {item.id} is not an item of the task {task.name}")
    if not items:
        raise HintingError(f"{path} has no unhinted items in the split `test`")
    return list(items.values())


def _is_pipeline_file(path: Path) -> bool:
    files = iter_text_files(path) if path.suffix == PARQUET_SUFFIX else ()
    return any(file.has_columns(*_PIPELINE_COLUMNS) for file in files)

"""The outputs of the stages that prepare a task's data, in `data/prepared/` and `metrics/`."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from hinting.core.datatypes import Example
from hinting.core.fileio import atomic_write, write_json
from hinting.core.paths import (
    DATASETS_DIRECTORY,
    FINGERPRINTS_DIRECTORY,
    METRICS_DIRECTORY,
    PREPARED_DIRECTORY,
)
from hinting.data.attribution import Attribution
from hinting.data.io.parquet import write_examples
from hinting.data.splits import DatasetSplits

logger = logging.getLogger(__name__)
UNUSED = "unused"
"""The fingerprint of a task or a data source that no experiment needs."""
SHOWCASE_SIZE = 3


def is_unused(fingerprint_name: str) -> bool:
    """Whether `check` marked a fingerprint, such as `tasks/NAME` or `sources/NAME`, as unused."""
    return (FINGERPRINTS_DIRECTORY / fingerprint_name).read_text(encoding="utf-8").strip() == UNUSED


def write_placeholders(task_name: str, metrics_name: str) -> None:
    """Write empty outputs for an unused task, because `dvc repro` visits every stage."""
    logger.info("skipped: no experiment has `task: %s`", task_name)
    write_json(PREPARED_DIRECTORY / task_name / "counts.json", {})
    write_json(METRICS_DIRECTORY / f"{metrics_name}.json", {})


def write_splits(
    output_directory: Path,
    splits: DatasetSplits,
    sample: Sequence[Example],
    attributions: Sequence[Attribution],
    counts: Mapping[str, float],
    dataset_name: str | None = None,
) -> dict[str, float]:
    """Write one data set's files, and return `counts` with the sizes of the splits added.

    The report may quote `sample`. `dataset_name`, for model cards, defaults to the directory's.
    """
    counts = {**counts, **{f"{name}_items": len(split) for name, split in vars(splits).items()}}
    credits = {
        "dataset": dataset_name or output_directory.name,
        "data": [attribution.text for attribution in attributions],
        "licenses": [attribution.license for attribution in attributions if attribution.license],
    }
    origin = {
        "dataset": output_directory.name if output_directory.parent == DATASETS_DIRECTORY else None,
        "uses_sample": any(attribution.license is None for attribution in attributions),
        "showcase": "validation" if sample is splits.validation else "sample",
    }
    with atomic_write(output_directory) as directory:
        for name, examples in vars(splits).items():
            write_examples(directory / f"{name}.parquet", examples)
        stride = max(math.ceil(len(sample) / SHOWCASE_SIZE), 1)
        write_examples(directory / "showcase.parquet", sample[::stride])
        write_json(directory / "credits.json", credits)
        write_json(directory / "origin.json", origin)
        write_json(directory / "counts.json", counts)
    return counts


def select_showcase(
    splits: DatasetSplits, sample: Sequence[Example], is_own_data: bool
) -> Sequence[Example]:
    """Return the examples that the report, which goes into git, may quote.

    They are the validation items of the user's own data. For other people's data, they are the
    stories of `sample`, with the relations of `splits`.
    """
    if is_own_data:
        return splits.validation
    relations = sorted({item.relation for item in splits.train})
    return [
        item if item.relation in relations else replace(item, relation=relation)
        for item, relation in zip(sample, cycle(relations))
    ]

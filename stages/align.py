"""Assemble ParaCOMET's data from the labels of each alignment method in use, and score them."""

import json
from pathlib import Path

from hinting.alignment.config import DEFAULT_METHOD, METHODS, AlignmentConfig
from hinting.core.fileio import write_json
from hinting.core.params import ParamsFile
from hinting.core.paths import (
    ALIGNED_DIRECTORY,
    EVENTS_DATASET,
    METRICS_DIRECTORY,
    PREPARED_DIRECTORY,
    SAMPLE_DIRECTORY,
)
from hinting.data.attribution import get_attribution
from hinting.data.io.parquet import read_examples, write_examples
from hinting.data.prepared import is_unused, write_placeholders, write_splits
from hinting.data.readers.paracomet import read_paracomet_gold
from hinting.data.splits import DatasetSplits
from stages import run_stage


def main(params: ParamsFile) -> None:
    if is_unused("tasks/paracomet"):
        return write_placeholders("paracomet", "alignment")
    default_method = params.load("align", AlignmentConfig).method
    directory = PREPARED_DIRECTORY / "paracomet"
    methods = [method for method in METHODS if not is_unused(f"alignment/{method}")]
    # The files and metrics of `align.method` are at the top level, and another's under its name.
    metrics: dict[str, object] = {}
    if default_method in methods:
        metrics |= write_method_splits(params, default_method, directory)
        methods.remove(default_method)
    for method in methods:
        metrics[method] = write_method_splits(params, method, directory / method)
    write_json(METRICS_DIRECTORY / "alignment.json", metrics)


def write_method_splits(params: ParamsFile, method: str, directory: Path) -> dict[str, float]:
    """Write the data set with the labels of `method` to `directory`, and return its metrics."""
    source = ALIGNED_DIRECTORY / method
    sets = {path.stem: read_examples(path) for path in source.glob("*.parquet")}
    splits = DatasetSplits(sets["train"], sets["validation"], sets["test"])
    counts = json.loads((source / "counts.json").read_bytes())
    if sets["validation_events"]:
        from hinting.evaluation.label_quality import score_labels  # It imports NLTK.

        counts |= score_labels(sets["event_labels"], sets["validation_events"])
    if test_events := sets["test_events"]:
        counts[f"test_{EVENTS_DATASET}_items"] = len(test_events)
    sample = read_paracomet_gold(SAMPLE_DIRECTORY / "gold_set.jsonl").records
    attributions = [get_attribution(params.load(f"data.{k}", Path)) for k in ("atomic", "stories")]
    name = "paracomet" if method == DEFAULT_METHOD else f"paracomet_{method}"
    counts = write_splits(directory, splits, sample, attributions, counts, name)
    if test_events:
        write_examples(directory / f"test_{EVENTS_DATASET}.parquet", test_events)
    return counts


if __name__ == "__main__":
    run_stage(main)

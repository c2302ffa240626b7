"""Read and split one entry of `datasets`."""

import logging
from pathlib import Path

from hinting.core.errors import add_error_context
from hinting.core.fileio import write_json
from hinting.core.params import ParamsFile
from hinting.core.paths import DATASETS_DIRECTORY, SAMPLE_DIRECTORY
from hinting.data.attribution import get_attribution
from hinting.data.dataset_config import DatasetSource
from hinting.data.prepared import is_unused, select_showcase, write_splits
from hinting.data.readers.assertions import read_assertions
from hinting.data.splits import AssertionSplitConfig, split_train_validation_test
from stages import run_stage

logger = logging.getLogger(__name__)


def main(params: ParamsFile, name: str) -> None:
    directory = DATASETS_DIRECTORY / name
    if is_unused(f"datasets/{name}"):
        return write_json(directory / "counts.json", {})
    source = params.load(f"datasets.{name}", DatasetSource)
    config = source.get_split_config(params.load("assertions", AssertionSplitConfig))
    with add_error_context(f"datasets.{name}"):
        data = read_assertions(source)
    for message in data.skipped:
        logger.warning("skipped %s", message)
    splits, leaked_count = split_train_validation_test(data.records, data.splits, config)
    sample = read_assertions(SAMPLE_DIRECTORY / "assertions.csv").records
    attribution = get_attribution(Path(source.path), name, source.credit, source.license)
    counts = {**data.counts, "dropped_items_on_held_out_stories": leaked_count}
    showcase = select_showcase(splits, sample, source.own)
    write_splits(directory, splits, showcase, [attribution], counts)


if __name__ == "__main__":
    run_stage(main)

"""Read and split `data.assertions`."""

from pathlib import Path

from hinting.core.fileio import write_json
from hinting.core.params import ParamsFile
from hinting.core.paths import METRICS_DIRECTORY, PREPARED_DIRECTORY, SAMPLE_DIRECTORY
from hinting.data.attribution import get_attribution
from hinting.data.prepared import is_unused, select_showcase, write_placeholders, write_splits
from hinting.data.readers.assertions import read_assertions
from hinting.data.splits import AssertionSplitConfig, split_train_validation_test
from stages import run_stage


def main(params: ParamsFile) -> None:
    if is_unused("tasks/assertions"):
        return write_placeholders("assertions", "assertions")
    source = params.load("data.assertions", Path)
    data, config = read_assertions(source), params.load("assertions", AssertionSplitConfig)
    splits, leaked_count = split_train_validation_test(data.records, data.splits, config)
    sample = read_assertions(SAMPLE_DIRECTORY / "assertions.csv").records
    showcase = select_showcase(splits, sample, config.own)
    counts = {**data.counts, "dropped_items_on_held_out_stories": leaked_count}
    directory, attributions = PREPARED_DIRECTORY / "assertions", [get_attribution(source)]
    metrics = write_splits(directory, splits, showcase, attributions, counts)
    write_json(METRICS_DIRECTORY / "assertions.json", metrics)


if __name__ == "__main__":
    run_stage(main)

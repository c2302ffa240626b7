"""Split a user's own data by story."""

from dataclasses import replace
from itertools import cycle
from pathlib import Path

from hinting.core.fileio import write_json
from hinting.core.params import ParamsFile
from hinting.data.assertions import read_assertions
from hinting.data.attribution import get_attribution
from hinting.data.splits import AssertionSplitConfig, split_train_validation_test
from stages import run_stage


def main(params: ParamsFile) -> None:
    source = params.load("data.assertions", Path)
    read_result = read_assertions(source)
    settings = params.load("assertions", AssertionSplitConfig)
    splits, leaked_count = split_train_validation_test(
        read_result.records, read_result.splits, settings
    )
    # The report goes into git, so it asks the user's relations about the sample's stories.
    relations = sorted({item.relation for item in read_result.records})
    sample = read_assertions(Path("data/sample/assertions.csv")).records
    showcase = [
        item if item.relation in relations else replace(item, relation=relation)
        for item, relation in zip(sample, cycle(relations))
    ]
    splits.write(Path("data/prepared/assertions"), showcase, [get_attribution(source)])
    counts = {**read_result.counts, "dropped_items_on_held_out_stories": leaked_count}
    write_json(Path("metrics/assertions.json"), counts | splits.counts())


if __name__ == "__main__":
    run_stage(main)

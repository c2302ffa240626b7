"""Split the data of a task that has no stage of its own, such as a user's `assertions`."""

from pathlib import Path

from hinting.core.params import ParamsFile
from hinting.data.prepared import (
    is_unused,
    select_showcase,
    write_placeholders,
    write_prepared_data,
)
from hinting.data.registry import TASK_COMPONENTS, load_reader
from hinting.data.splits import AssertionSplitConfig, split_train_validation_test
from stages import run_stage


def main(params: ParamsFile, task_name: str) -> None:
    if is_unused(f"tasks/{task_name}"):
        return write_placeholders(task_name, task_name)
    components, read_data = TASK_COMPONENTS[task_name], load_reader(task_name)
    source = params.load(f"data.{components.data_keys[0]}", Path)
    data, config = read_data(source), params.load("assertions", AssertionSplitConfig)
    splits, leaked_count = split_train_validation_test(data.records, data.splits, config)
    sample = read_data(components.sample_path).records if components.sample_path else []
    showcase = select_showcase(splits, sample, config.own)
    counts = {**data.counts, "dropped_items_on_held_out_stories": leaked_count}
    write_prepared_data(task_name, splits, showcase, [source], counts)


if __name__ == "__main__":
    run_stage(main)

"""Split the data of a task that has no stage of its own, such as a user's `assertions`."""

from pathlib import Path

from hinting.core.fileio import write_json
from hinting.core.params import ParamsFile
from hinting.core.paths import METRICS_DIRECTORY, PREPARED_DIRECTORY
from hinting.data.attribution import get_attribution
from hinting.data.prepared import (
    check_nonempty,
    is_unused,
    select_showcase,
    write_placeholders,
    write_splits,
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
    check_nonempty(task_name, splits)
    attributions = [get_attribution(source)]
    counts = write_splits(PREPARED_DIRECTORY / task_name, splits, showcase, attributions, counts)
    write_json(METRICS_DIRECTORY / f"{task_name}.json", counts)


if __name__ == "__main__":
    run_stage(main)

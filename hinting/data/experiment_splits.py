"""An experiment's data: the splits of the data set that it trains on, and its other test sets."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from hinting.core.datatypes import Example
from hinting.core.errors import HintingError
from hinting.core.fileio import atomic_write, write_json
from hinting.core.paths import DATASETS_DIRECTORY
from hinting.data.io.parquet import count_rows, read_examples, write_examples
from hinting.data.splits import exclude_stories
from hinting.tasks.base import Task


def write_experiment_splits(
    task: Task, source: Path, test_sources: Mapping[str, Path], output_directory: Path
) -> None:
    """Copy the prepared data in `source`, and add `test_NAME.parquet` for each of `test_sources`.

    Training and validation items whose story is in one of those are dropped and counted, so that
    a test set has the same items in every experiment.
    """
    counts = json.loads((source / "counts.json").read_bytes())
    with atomic_write(output_directory) as directory:
        directory.mkdir()
        for path in filter(Path.is_file, source.iterdir()):  # A subdirectory is another data set.
            shutil.copyfile(path, directory / path.name)
        if source.parent == DATASETS_DIRECTORY:
            for split in ("train", "validation", "test"):
                _check_task_format(task, source.name, read_examples(source / f"{split}.parquet"))
        held_out: list[Example] = []
        for name, test_source in test_sources.items():
            if not (items := read_examples(test_source / "test.parquet")):
                raise HintingError(f"the test set of {name} is empty")
            _check_task_format(task, name, items)
            shutil.copyfile(test_source / "test.parquet", directory / f"test_{name}.parquet")
            counts[f"test_{name}_items"] = len(items)
            held_out += items
        if held_out:
            counts["dropped_items_on_other_test_sets"] = 0
            for split in ("train", "validation"):
                examples = read_examples(path := directory / f"{split}.parquet")
                retained = exclude_stories(examples, held_out)
                if dropped_count := len(examples) - len(retained):
                    write_examples(path, retained)
                counts["dropped_items_on_other_test_sets"] += dropped_count
                counts[f"{split}_items"] = len(retained)
        for split in ("train", "validation", "test"):
            if not count_rows(directory / f"{split}.parquet"):
                raise HintingError(
                    f"the {split} set of {source.name} is empty: it needs more stories"
                    + (" that are in none of `test_datasets`" if held_out else "")
                )
        write_json(directory / "counts.json", counts)


def _check_task_format(task: Task, dataset_name: str, items: Sequence[Example]) -> None:
    for item in items:
        location = f"{dataset_name}, item {(*item.source_ids, item.id)[0]}"
        if task.relations and item.relation not in task.relations:
            raise HintingError(
                f"{location}: the relation {item.relation!r} is not one of the task "
                f"{task.name}'s: {', '.join(task.relations)}"
            )
        if not all(task.parse_output(item, reference) for reference in item.references):
            raise HintingError(f"{location}: an assertion is not `{task.output_template}`")

"""Reading the entries of `datasets`, and assembling an experiment's splits from them."""

import json

import datasets
import pandas as pd
import pytest
from pydantic import TypeAdapter

from hinting.core.errors import HintingError
from hinting.data.dataset_config import DatasetSource
from hinting.data.experiment_splits import write_experiment_splits
from hinting.data.prepared import select_showcase, write_splits
from hinting.data.readers.assertions import read_assertions
from hinting.data.splits import DatasetSplits
from hinting.tasks.registry import TASKS

COLUMNS = {"id": "Key", "story": ["S.1", "S.2", "S.3"], "assertion": ["a", "b"]}
EXPECTED = {
    ("k0",): (("Day 0.", "It rained."), "state", ("NA",), "train"),
    ("k1",): (("Day 1.", "It rained."), "state", ("NA",), "test"),
}


def build_table(*indices):
    constants = {"S.2": "It rained.", "S.3": None, "sentence": 2, "a": "NA", "b": ""}
    return pd.DataFrame({"Key": f"k{i}", "S.1": f"Day {i}.", **constants} for i in indices)


def build_dataset(*indices):
    return datasets.Dataset.from_pandas(build_table(*indices))


def read_items(path, **options):
    values = {"path": str(path), "columns": COLUMNS, "relation": "state", **options}
    result = read_assertions(TypeAdapter(DatasetSource).validate_python(values))
    return {
        item.source_ids: (
            item.story.sentences,
            item.relation,
            item.references,
            result.splits.get(item.id),
        )
        for item in result.records
    }


def test_read_assertions_takes_a_file_per_split(tmp_path):
    build_table(0).to_csv(tmp_path / "a.csv")
    build_table(1).to_parquet(tmp_path / "b.parquet")
    assert read_items(tmp_path, files={"train": "a.csv", "test": "b.parquet"}) == EXPECTED


def test_read_assertions_takes_a_split_column_or_a_constant(tmp_path):
    build_table(0, 1).assign(fold=["trn", "tst"]).to_json(
        path := tmp_path / "a.json", orient="records"
    )
    assert read_items(path, columns=COLUMNS | {"split": "fold"}) == EXPECTED
    assert {item[-1] for item in read_items(path, split="test").values()} == {"test"}


def test_read_assertions_loads_a_directory_in_the_hub_layout(tmp_path):
    (tmp_path / "data").mkdir()
    for index, split in enumerate(("train", "test")):
        build_table(index).to_parquet(tmp_path / f"data/{split}-00000-of-00001.parquet")
    assert read_items(tmp_path) == EXPECTED


def test_read_assertions_loads_a_saved_dataset_and_maps_its_splits(tmp_path):
    datasets.DatasetDict(dev=build_dataset(0), hidden=build_dataset(1)).save_to_disk(tmp_path)
    assert read_items(tmp_path, splits={"train": "dev", "test": "hidden"}) == EXPECTED
    with pytest.raises(HintingError, match=r"hidden/data.*, row 1: `split` is empty.* `splits`"):
        read_items(tmp_path)


def test_read_assertions_decodes_class_labels_and_keeps_a_split_column(tmp_path):
    table = build_table(0, 1).assign(relation="state", split=["train", "test"])
    dataset = datasets.Dataset.from_pandas(table).class_encode_column("relation")
    dataset.save_to_disk(tmp_path)
    assert read_items(tmp_path, relation=None) == EXPECTED


def test_read_assertions_passes_the_pinned_revision_to_the_library(monkeypatch):
    calls = []

    def load_dataset(name, subset, revision, **options):
        calls.append((name, subset, revision))
        tables = {"train": build_table(0), "test": build_table(1)}
        return {
            split: datasets.Dataset.from_pandas(table).class_encode_column("a")
            for split, table in tables.items()
        }

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    assert read_items(f"owner/name@{'a' * 40}", subset="en") == EXPECTED
    assert calls == [("owner/name", "en", "a" * 40)]


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.csv", "has no column s.1"), ("a.json", "item 1: `s.1` is missing; set columns.story")],
)
def test_read_assertions_names_a_missing_column(tmp_path, name, message):
    table = build_table(0).drop(columns="S.1")
    table.to_csv(tmp_path / "a.csv")
    table.to_json(tmp_path / "a.json", orient="records")
    with pytest.raises(HintingError, match=message):
        read_items(tmp_path / name)


def test_read_assertions_reports_a_directory_without_data(tmp_path):
    with pytest.raises(HintingError, match=r"has no file named \.csv"):
        read_items(tmp_path)


def test_select_showcase_quotes_only_own_data(paracomet_examples, glucose_examples):
    splits = DatasetSplits(glucose_examples[:1], glucose_examples[1:2], glucose_examples[2:3])
    assert select_showcase(splits, paracomet_examples, True) == splits.validation
    showcase = select_showcase(splits, paracomet_examples, False)
    assert [item.story for item in showcase] == [item.story for item in paracomet_examples]
    assert {item.relation for item in showcase} == {glucose_examples[0].relation}


def test_other_test_set_leaves_disjoint_training_data_byte_identical(tmp_path, glucose_examples):
    items = list({item.story: item for item in glucose_examples}.values())
    write_splits(tmp_path / "a", DatasetSplits(items[:2], items[2:3], items[3:4]), [], [], {})
    for name, test in (("disjoint", items[4:6]), ("leaky", items[1:2]), ("all", items)):
        write_splits(tmp_path / name, DatasetSplits([], [], test), [], [], {})

    def assemble_splits(name, task="glucose"):
        write_experiment_splits(TASKS[task], tmp_path / "a", {name: tmp_path / name}, output)
        return json.loads((output / "counts.json").read_bytes())

    output = tmp_path / "output"
    assert assemble_splits("disjoint")["test_disjoint_items"] == 2
    assert (output / "train.parquet").read_bytes() == (tmp_path / "a/train.parquet").read_bytes()
    assert assemble_splits("leaky")["dropped_items_on_other_test_sets"] == 1
    assert list(pd.read_parquet(output / "train.parquet")["id"]) == [items[0].id]
    with pytest.raises(HintingError, match=r"train set of a is empty.*`test_datasets`"):
        assemble_splits("all")
    with pytest.raises(HintingError, match=r"train set of all is empty: it needs more stories$"):
        write_experiment_splits(TASKS["glucose"], tmp_path / "all", {}, output)
    with pytest.raises(HintingError, match="is not one of the task paracomet's"):
        assemble_splits("disjoint", "paracomet")

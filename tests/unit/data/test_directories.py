"""Directories of tables: no row is lost, retyped or assigned to the wrong split."""

import csv
import io
import json
import shutil
from collections import Counter
from datetime import date
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hinting.core.errors import HintingError
from hinting.data.dataset_config import ColumnMapping, DatasetSource
from hinting.data.io.tabular import iter_text_files
from hinting.data.readers.assertions import read_assertions
from hinting.data.registry import load_reader
from tests.utils.tiny_models import SAMPLE

HEADER = "story,sentence,relation,assertion"
SAMPLES = {
    "assertions.csv": "assertions",
    "atomic.csv": "atomic",
    "glucose_test.csv": "glucose",
    "glucose_train.csv": "glucose",
    "rocstories.csv": "rocstories",
}


def build_table(name, row_count=2, **columns):
    stories = [f"{name} had day {index}." for index in range(row_count)]
    constants = {"sentence": 1, "relation": "because", "assertion": "it rained"}
    return pd.DataFrame({"story": stories} | constants | columns)


def write_tables(directory, *names, **columns):
    for name in names:
        (path := directory / name).parent.mkdir(parents=True, exist_ok=True)
        table = build_table(name.replace(".", " "), **columns)
        if path.suffix == ".jsonl":
            table.to_json(path, orient="records", lines=True)
        elif path.suffix == ".parquet":
            table.to_parquet(path)
        else:
            table.to_csv(path, index=False)


def count_splits(path, **options):
    result = read_assertions(DatasetSource(str(path), **options))
    return Counter(result.splits.get(item.id) for item in result.records)


def test_read_assertions_reads_all_formats_and_subdirectories(tmp_path, caplog):
    write_tables(tmp_path, "a.csv", "b.jsonl", "2024/c.parquet", ".ipynb_checkpoints/a.csv")
    (tmp_path / "README.md").touch()
    (tmp_path / "more.txt").touch()
    assert count_splits(tmp_path) == {None: 6}
    assert [message.partition(":")[0] for message in caplog.messages] == [
        f"ignored {tmp_path}/more.txt"
    ]


@pytest.mark.parametrize(
    ("names", "unassigned"),
    [
        (["boat_trips.csv", "ski_trips.csv", "train_trips.csv"], ["boat_trips", "ski_trips"]),
        (["train.csv", "extra.jsonl", "test.csv"], ["extra"]),
        (["train_dev.csv", "test.csv"], ["train_dev"]),
    ],
)
def test_read_assertions_names_files_without_a_split(tmp_path, names, unassigned):
    write_tables(tmp_path, *names)
    with pytest.raises(HintingError, match="`split` is empty") as error:
        read_assertions(tmp_path)
    stems = [name.partition(".")[0] for name in names]
    assert [stem for stem in stems if f"/{stem}." in str(error.value)] == unassigned
    assert count_splits(tmp_path, split="train") == {"train": 2 * len(names)}


@pytest.mark.parametrize("is_archive", [False, True])
def test_read_assertions_takes_splits_from_file_names(tmp_path, is_archive):
    path = tmp_path / "data"
    write_tables(path, "train.csv", "train2.jsonl", "my_dev.csv", "test/part0.parquet")
    path = shutil.make_archive(path, "zip", path) if is_archive else path
    assert count_splits(path) == {"train": 4, "validation": 2, "test": 2}


def test_read_assertions_counts_rows_outside_selected_splits(tmp_path):
    write_tables(tmp_path, "en/dev.csv", "en/test-00000-of-00001.parquet", "en/test_hard.csv")
    write_tables(tmp_path, "fr/dev.csv")
    options = {"subset": "en", "splits": {"train": "validation", "test": "test"}}
    assert count_splits(tmp_path, **options) == {"train": 2, "test": 2}
    counts = read_assertions(DatasetSource(str(tmp_path), **options)).counts
    assert (counts["read_rows"], counts["dropped_rows"]) == (4, 2)
    with pytest.raises(HintingError, match=r"splits\.train: .* no 'train'; it has dev\.csv"):
        count_splits(tmp_path, subset="en", splits={"train": "train"})


def test_read_assertions_reads_partition_keys_as_columns(tmp_path):
    table = build_table("Mo", 3, fold=["a", None, "a"], split=["train", "test", "train"])
    table.assign(relation="so/that").to_parquet(
        tmp_path, partition_cols=["split", "relation", "fold"]
    )
    result = read_assertions(DatasetSource(str(tmp_path), columns=ColumnMapping(id="fold")))
    actual = {
        item.sentence: (result.splits[item.id], item.relation, item.source_ids)
        for item in result.records
    }
    assert actual == {
        "Mo had day 0.": ("train", "so/that", ("a",)),
        "Mo had day 1.": ("test", "so/that", ()),
        "Mo had day 2.": ("train", "so/that", ("a",)),
    }


def test_read_assertions_rejects_cell_that_contradicts_its_partition(tmp_path):
    write_tables(tmp_path, "relation=after/a.csv")
    with pytest.raises(HintingError, match="row 2: `relation` differs from its partition's"):
        read_assertions(tmp_path)


@pytest.mark.parametrize("files", [{}, {"train": "train.csv", "test": "test.csv"}])
def test_read_assertions_rejects_row_that_contradicts_its_file(tmp_path, files):
    write_tables(tmp_path, "train.csv", split=["train", "dev"])
    assert count_splits(tmp_path) == {"train": 1, "validation": 1}
    write_tables(tmp_path, "test.csv")
    with pytest.raises(HintingError, match=r"train\.csv, row 3: `split` is 'dev', but the file"):
        count_splits(tmp_path, files=files)


def test_read_assertions_remaps_a_file_with_a_split_column(tmp_path):
    write_tables(tmp_path, "dev.csv", split="validation")
    assert count_splits(tmp_path, files={"train": "dev.csv"}) == {"train": 2}
    assert count_splits(tmp_path, split="test") == {"test": 2}


@pytest.mark.parametrize("text", ["None", "007", "2021-03-04", "1.50"])
def test_read_assertions_keeps_cell_text_in_a_directory(tmp_path, text):
    (tmp_path / "a.csv").write_text(f"My notes\n{HEADER.replace(',', ';')}\nHi.;1;why;{text}\n")
    write_tables(tmp_path, "b.jsonl", assertion=text)
    assert [item.references for item in read_assertions(tmp_path).records] == [(text,)] * 3


@pytest.mark.parametrize(
    ("cell", "message"), [('"open', "a quote is unclosed"), ("a, b", "'b' is in no named column")]
)
def test_read_assertions_rejects_malformed_row_in_a_directory(tmp_path, cell, message):
    (tmp_path / "a.csv").write_text(f"{HEADER}\nHi.,1,why,{cell}\nBye.,1,why,x\n")
    with pytest.raises(HintingError, match=f"a.csv, row 2: {message}"):
        read_assertions(tmp_path)


@pytest.mark.parametrize("form", ["semicolons", "title", "jsonl", "parquet"])
@pytest.mark.parametrize("name", SAMPLES)
def test_readers_give_the_same_records_for_a_directory_and_its_file(tmp_path, name, form):
    table = pd.read_csv(SAMPLE / name, dtype=str, keep_default_na=False, nrows=8)
    table.to_csv(tmp_path / name, index=False)
    (directory := tmp_path / "variant").mkdir()
    if form == "parquet":
        table.to_parquet(path := directory / "a.parquet")
    elif form == "jsonl":
        table.to_json(path := directory / "a.jsonl", orient="records", lines=True)
    else:
        text = table.to_csv(sep=";" if form == "semicolons" else ",", index=False)
        (path := directory / "a.CSV").write_text(
            "Title\n\n" * (form == "title") + text, "utf-8-sig"
        )
    read_records = load_reader(SAMPLES[name])
    assert read_records(directory) == read_records(path) == read_records(tmp_path / name)


def get_row_counts(result):
    return [result.counts[f"{outcome}_rows"] for outcome in ("read", "dropped", "skipped")]


@pytest.mark.parametrize(
    ("name", "data_format"), [*SAMPLES.items(), ("gold_set.jsonl", "paracomet")]
)
def test_readers_count_each_row_once(tmp_path, name, data_format):
    for prefix in "ab":
        shutil.copy(SAMPLE / name, tmp_path / f"{prefix}_{name}")
    text = (SAMPLE / name).read_text("utf-8")
    rows = text.splitlines() if name.endswith("jsonl") else list(csv.DictReader(io.StringIO(text)))
    assert sum(get_row_counts(load_reader(data_format)(tmp_path))) == 2 * len(rows)


def test_read_glucose_counts_rows_by_outcome(tmp_path):
    rule = "Al naps >Causes/Enables> Al rests"
    valid = {"story_id": "s", "story": "Al naps.", "selected_sentence": "Al naps."}
    valid |= {"worker_quality_rating": 3, "1_specificNL": rule, "1_generalNL": rule}
    overrides = [
        {},
        {"2_specificNL": "no connective"},
        {"worker_quality_rating": 1},
        {"1_specificNL": "escaped", "1_generalNL": "escaped"},
        {"1_generalNL": "no connective", "2_specificNL": "no connective"},
        {"selected_sentence": "Al runs."},
    ]
    pd.DataFrame(valid | row for row in overrides).to_csv(tmp_path / "a.csv")
    (tmp_path / "b.tsv").write_text(f"1: *Al naps.*\t{rule} ** {rule}\n1: no target\n")
    assert get_row_counts(load_reader("glucose")(tmp_path / "a.csv", min_quality=2)) == [2, 2, 2]
    assert get_row_counts(load_reader("glucose")(tmp_path)) == [4, 1, 3]


def test_read_stories_counts_rows_by_outcome(tmp_path):
    story = {"storyid": 3.0} | {f"sentence{number}": "Hi." for number in range(1, 6)}
    pd.DataFrame([story] * 3).to_csv(tmp_path / "a.csv")
    pd.DataFrame({"InputStoryid": range(4)}).to_csv(tmp_path / "cloze.csv")
    result = load_reader("rocstories")(tmp_path)
    assert (get_row_counts(result), result.records[0].id) == ([1, 2, 4], "3")


def test_read_assertions_skips_ambiguous_rows_on_request(tmp_path):
    build_table("Al", story=["Al ran. Al ran.", "Al ran."], sentence="Al ran.").to_csv(
        tmp_path / "a.csv"
    )
    with pytest.raises(HintingError, match=r"row 2: .* more than once.* `skip_ambiguous: true`"):
        read_assertions(tmp_path)
    result = read_assertions(DatasetSource(str(tmp_path), skip_ambiguous=True))
    assert get_row_counts(result) == [1, 0, 1]
    assert result.skipped[0].startswith(f"{tmp_path}/a.csv, row 2: ")


@pytest.mark.parametrize("target", ["It is gone.", "2E+00", "2.00"])
def test_read_assertions_locates_target_in_a_dialogue(tmp_path, target):
    story = json.dumps(["A: Where is it?", "B: It is gone."])
    build_table("Al", 1, story=[story], sentence=target).to_csv(tmp_path / "a.csv")
    assert read_assertions(tmp_path).records[0].sentence == "B: It is gone."


@pytest.mark.parametrize(
    ("value", "expected"),
    [(3.0, "3"), ("3.0", "3"), (Decimal("3.00"), "3"), ("v1.0", "v1.0"), ("007", "007")],
)
def test_read_assertions_normalizes_ids(tmp_path, value, expected):
    build_table("Al", 1, id=value, story_id=value).to_parquet(tmp_path / "a.parquet")
    (item,) = read_assertions(tmp_path).records
    assert (item.source_ids, item.story.id) == ((expected,), expected)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("café".encode(), "café"),
        ([b"wet"], "wet"),
        (date(2020, 1, 2), "2020-01-02"),
        (Decimal("1.50"), "1.50"),
    ],
)
def test_read_assertions_converts_parquet_values_to_text(tmp_path, value, expected):
    build_table("Al", 1, assertion=[value]).to_parquet(tmp_path / "a.parquet")
    assert read_assertions(tmp_path).records[0].references == (expected,)


def test_read_assertions_names_the_column_of_undecodable_bytes(tmp_path):
    write_tables(tmp_path, "a.parquet", assertion=b"\xff")
    with pytest.raises(HintingError, match="row 1: `assertion` contains bytes that are not UTF-8"):
        read_assertions(tmp_path)


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_read_assertions_limits_cell_length(tmp_path, name):
    write_tables(tmp_path, name, assertion="x" * 131_073)
    with pytest.raises(HintingError, match="`assertion` has 131,073 characters, and its limit"):
        read_assertions(tmp_path)


@pytest.mark.parametrize("is_nested", [False, True])
def test_iter_text_files_rejects_parquet_bomb_before_expanding_it(tmp_path, is_nested):
    column = pa.DictionaryArray.from_arrays(pa.array([0] * 30_000, pa.int32()), ["x" * 100_000])
    column = pa.ListArray.from_arrays([0, len(column)], column) if is_nested else column
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"story": column}), path, store_schema=False, write_statistics=False)
    with pytest.raises(HintingError, match="more than its limit of 1,000,000,000 bytes"):
        list(iter_text_files(path))


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_read_assertions_reads_parquet_encodings_and_row_groups(tmp_path, encoding):
    table = pa.table(build_table("Al", 5, assertion=[["a", "b"]] * 5, extra=[{"k": "v"}] * 5))
    options = {"use_dictionary": ["relation"], "column_encoding": {"story": encoding}}
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=2, **options)
    assert [item.references for item in read_assertions(tmp_path).records] == [("a", "b")] * 5


@pytest.mark.parametrize(
    ("name", "data_format"), [*SAMPLES.items(), ("gold_set.jsonl", "paracomet")]
)
def test_readers_remove_control_characters(tmp_path, name, data_format):
    """The characters are raw in plain cells, and escaped in the cells that contain JSON."""

    def insert_controls(cell):
        controls = "\x1b[31m\x07\x1b"
        is_json = cell.startswith(("[", "{"))
        return cell.replace("e ", f"e{json.dumps(controls)[1:-1] if is_json else controls} ")

    text = (SAMPLE / name).read_text("utf-8")
    with (tmp_path / name).open("w", encoding="utf-8", newline="") as file:
        if name.endswith("jsonl"):
            file.write(insert_controls(text))
        else:
            csv.writer(file).writerows(
                map(insert_controls, r) for r in csv.reader(io.StringIO(text))
            )
    assert "[31m" in (tmp_path / name).read_text("utf-8")
    read_records = load_reader(data_format)
    assert read_records(tmp_path).records == read_records(SAMPLE / name).records


def test_read_assertions_removes_control_characters_from_lists(tmp_path):
    write_tables(tmp_path, "a.jsonl", row_count=1, assertion=[["we\x07t", "\x1b[1mcold"]])
    assert read_assertions(tmp_path).records[0].references == ("wet", "cold")

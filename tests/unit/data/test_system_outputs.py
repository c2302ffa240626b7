"""Reading predictions by users' ids, from the pipeline's Parquet, and in GLUCOSE's layout."""

import numpy as np
import pandas as pd
import pytest

from hinting.core.datatypes import Example, Hint, Story
from hinting.core.errors import HintingError
from hinting.data.readers.glucose import read_glucose
from hinting.data.readers.system_outputs import match_outputs, read_output_groups
from tests.utils.scores import read_outputs

STORY = Story("", ("One.",))
ITEMS = [
    Example("first", STORY, 0, "r", source_ids=("1", "2", "shared")),
    Example("second", STORY, 0, "s", source_ids=("3", "shared")),
]


def write_table(tmp_path, **columns):
    pd.DataFrame(columns).to_parquet(tmp_path / "outputs.parquet")
    return tmp_path / "outputs.parquet"


def write_file(table, path):
    if path.suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        getattr(table, f"to_{path.suffix[1:]}")(path, index=False)
    return path


def test_read_outputs_matches_source_ids(tmp_path):
    path = write_table(tmp_path, id=[3, 1, 2], text=["c", "a", "b"])
    assert read_outputs(path, ITEMS) == {"first": "a", "second": "c"}
    path = write_table(tmp_path, id=[2], output=["b"])
    assert read_outputs(path, ITEMS, allow_missing=True) == {"first": "b"}
    with pytest.raises(HintingError, match=r"missing ids: 3\."):
        read_outputs(path, ITEMS)
    with pytest.raises(HintingError, match="ambiguous ids: shared"):
        read_outputs(write_table(tmp_path, id=["shared"], output=["a"]), ITEMS)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_read_outputs_matches_an_integer_id_written_as_a_float(tmp_path, suffix):
    table = pd.DataFrame({"id": [3.0, 1.0], "output": ["c", "a"]})
    assert read_outputs(write_file(table, tmp_path / f"outputs.{suffix}"), ITEMS) == {
        "first": "a",
        "second": "c",
    }


def test_read_outputs_takes_the_unhinted_test_rows_of_the_last_epoch(tmp_path):
    path = write_table(
        tmp_path,
        id="first",
        output=list("abcd"),
        epoch=[9, 10, 10, 10],
        split=["test", "validation", "test", "test"],
        condition=["unhinted", "unhinted", "own", "unhinted"],
    )
    assert read_outputs(path, ITEMS[:1]) == {"first": "d"}


def test_read_outputs_rejects_several_systems(tmp_path):
    path = write_table(tmp_path, id="first", output=["a", "b"], baseline=["copy", "nearest"])
    with pytest.raises(HintingError, match="several systems; keep one value of `baseline`"):
        read_outputs(path, ITEMS[:1])


def test_read_outputs_reads_a_glucose_submission(real_data, tmp_path):
    key_path = real_data / "glucose/test_set_answer_key.csv"
    items, key = read_glucose(key_path).records, pd.read_csv(key_path)
    columns = [column for column in key if column.endswith("NL")]
    # A system may also answer the dimensions that the key has escaped.
    key[columns] = key[columns].map(
        lambda cell: cell.split("****")[0].replace("escaped", "a guess")
    )
    key.to_csv(tmp_path / "submission.csv", index=False)
    assert read_outputs(tmp_path / "submission.csv", items) == {
        item.id: item.references[0] for item in items
    }
    with pytest.raises(HintingError, match="row 2: dimension 6 still has the template's"):
        read_outputs(real_data / "glucose/test_set_no_answers.csv", items)
    with pytest.raises(HintingError, match="several rules"):
        read_outputs(key_path, items)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_read_outputs_rejects_text_beside_another_column(tmp_path, suffix):
    table = pd.DataFrame({"id": ["first"], "text": ["One."], "prediction": ["a"]})
    with pytest.raises(HintingError, match=r"`output` is missing.*id, text, prediction"):
        read_outputs(write_file(table, tmp_path / f"outputs.{suffix}"), ITEMS[:1])
    table["output"] = "b"
    assert read_outputs(write_file(table, tmp_path / f"outputs.{suffix}"), ITEMS[:1]) == {
        "first": "b"
    }


def test_read_outputs_reads_the_text_that_infer_writes(tmp_path):
    path = write_table(tmp_path, id=["first"], text="a", score=-1, sentence_text="One.")
    assert read_outputs(path, ITEMS[:1]) == {"first": "a"}


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("list_type", [list, np.array])
def test_match_outputs_rejects_a_row_with_another_hint(tmp_path, suffix, list_type):
    texts = ['Zoë\'s  "tea"', "a long text, " * 9]
    query = ITEMS[0].with_hint(Hint((("subject", texts[0]), ("object", texts[1]))))

    def match_row(query, **cells):
        cells = {column: list_type(values) for column, values in cells.items()}
        table = pd.DataFrame([{"id": "2", "output": "a", **cells}])
        [rows] = read_output_groups(write_file(table, tmp_path / f"outputs.{suffix}")).values()
        return match_outputs("outputs", rows, ITEMS, [query])

    assert match_row(query, hint_parts=["subject", "object"], hint_texts=texts) == {"first": "a"}
    assert match_row(ITEMS[0], hint_texts=[]) == {"first": "a"}
    for actual, expected_query in [([texts[0], "x"], query), ([], query), (texts, ITEMS[0])]:
        with pytest.raises(HintingError, match=rf"outputs.{suffix}, \w+ \d: `hint_texts` is"):
            match_row(expected_query, hint_texts=actual)
    with pytest.raises(HintingError, match="`hint_parts` is"):
        match_row(query, hint_parts=["object", "subject"], hint_texts=texts)

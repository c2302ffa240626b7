"""Reading and splitting custom assertion data."""

import csv
import json

import pandas as pd
import pytest

from hinting.core.datatypes import Hint
from hinting.core.errors import HintingError
from hinting.data.io.parquet import read_examples, write_examples
from hinting.data.readers.assertions import read_assertions
from hinting.data.splits import AssertionSplitConfig, split_train_validation_test
from hinting.tasks.registry import TASKS
from tests.utils.tiny_models import SAMPLE

SENTENCES = ["Zoë lost her key.", "She called Dr. Okafor.", "He let her in."]
ROW = {"story": " ".join(SENTENCES), "sentence": 2, "relation": "so that", "assertion": "NA"}


@pytest.fixture(params=["jsonl", "csv"])
def read_items(request, tmp_path):
    def read_items(*row_overrides):
        rows, path = (
            [ROW | overrides for overrides in row_overrides],
            tmp_path / f"custom.{request.param}",
        )
        with path.open("w", encoding="utf-8", newline="") as file:
            if request.param == "jsonl":
                file.writelines(json.dumps(row) + "\n" for row in rows)
            else:
                cells = [
                    [
                        json.dumps(value) if isinstance(value, list) else value
                        for value in row.values()
                    ]
                    for row in rows
                ]
                csv.writer(file).writerows([list(rows[0]), *cells])
        return read_assertions(path).records

    return read_items


def test_read_assertions_keeps_the_id_of_each_merged_row(read_items, tmp_path):
    items = read_items({"id": 7}, {"id": "b", "assertion": "x"}, {"id": "c", "sentence": 1})
    assert [item.source_ids for item in items] == [("7", "b"), ("c",)]
    write_examples(tmp_path / "items.parquet", [item.with_hint(None) for item in items])
    assert read_examples(tmp_path / "items.parquet") == items


def test_read_assertions_reads_parquet(tmp_path):
    rows = [ROW | {"story": SENTENCES, "ID": number} for number in (1, None)]
    pd.DataFrame(rows).assign(day=pd.Timestamp(0)).to_parquet(path := tmp_path / "a.parquet")
    (item,) = read_assertions(path).records
    assert (item.story.sentences, item.references) == (tuple(SENTENCES), ("NA", "NA"))
    assert item.source_ids == ("1",)
    pd.DataFrame(rows).drop(columns="relation").to_parquet(path)
    with pytest.raises(HintingError, match=r"a\.parquet: .* has no column relation"):
        read_assertions(path)
    path.write_text("story,sentence")
    with pytest.raises(HintingError, match="not a valid Parquet file"):
        read_assertions(path)


def test_read_assertions_accepts_all_story_and_sentence_formats(read_items):
    (item,) = read_items(
        {}, {"story": SENTENCES}, {"sentence": SENTENCES[1], "assertion": "he comes"}
    )
    assert (item.story.sentences, item.sentence_index) == (tuple(SENTENCES), 1)
    assert item.references == ("NA", "NA", "he comes")


def test_read_assertions_locates_target_after_missing_period(read_items):
    (item,) = read_items({"story": "It rained. We ran We got wet.", "sentence": "We got wet."})
    assert (item.story.sentences, item.sentence_index) == (
        ("It rained.", "We ran", "We got wet."),
        2,
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"sentence": 0}, "sentences 1 to 3"),
        ({"sentence": 4}, "sentences 1 to 3"),
        ({"sentence": "She left."}, "not one of the story's sentences"),
        ({"story": "It rained. It rained.", "sentence": "It rained."}, "specify its number"),
        ({"story": "['It rained.', 'We ran.']"}, "not a JSON list"),
        ({"relation": "So that"}, "but was 'so that'"),
        ({"assertion": ""}, "`assertion` is empty"),
        ({"assertion": "**"}, "`assertion` contains only the reserved"),
    ],
)
def test_read_assertions_reports_location_of_invalid_row(read_items, overrides, message):
    with pytest.raises(HintingError, match=rf"custom\.\w+, (line 2|row 3): .*{message}"):
        read_items({}, overrides)


@pytest.mark.parametrize(
    ("position", "expected"),
    [
        ("start", "{hint} so that: {0} *{1}* {2}"),
        ("target", "so that: {0} *{1}* {hint} {2}"),
        ("end", "so that: {0} *{1}* {2} {hint}"),
    ],
)
def test_format_input_inserts_hint_at_position(read_items, position, expected):
    example = read_items({})[0].with_hint(Hint((("object", "he comes"),), position=position))
    actual = TASKS["assertions"].format_input(example)
    assert actual == expected.format(*SENTENCES, hint="hint: (<|obj|> he comes)")


def test_split_train_validation_test_partitions_stories_and_assertions():
    items = read_assertions(SAMPLE / "assertions.csv").records
    splits = vars(
        split_train_validation_test(items, {}, AssertionSplitConfig(0.1, 0.2))[0]
    ).values()
    stories = [{item.story for item in split} for split in splits]
    assert [len(group) for group in stories] == [14, 2, 4]
    assert len(set.union(*stories)) == 20
    assert sum(len(item.references) for split in splits for item in split) == 60


def test_read_assertions_keys_items_by_exact_sentences(read_items):
    stories = (
        ["It is -8 here.", "We sit."],
        ["It is 8 here.", "We sit."],
        ["It is 8", "here. We sit."],
    )
    items = read_items(*({"story": story, "sentence": 1} for story in stories))
    assert [item.sentence for item in items] == [story[0] for story in stories]
    assert len({item.id for item in items}) == 3


def test_read_assertions_reads_a_list_as_references(read_items):
    (item,) = read_items({"assertion": ["he has a key", "he lives close"]})
    assert item.references == ("he has a key", "he lives close")


def test_read_assertions_merges_unicode_normal_forms(read_items):
    (item,) = read_items({"relation": "après"}, {"relation": "apre\u0300s"})
    assert (item.relation, len(item.references)) == ("après", 2)


def test_read_assertions_splits_story_at_line_breaks(read_items):
    (item,) = read_items({"story": "It rained\nWe ran\nWe got wet"})
    assert item.sentence == "We ran"


@pytest.mark.parametrize(
    ("split", "message"), [("holdout", "expected train, validation or test"), ("", "is empty, but")]
)
def test_read_assertions_rejects_invalid_split(read_items, split, message):
    with pytest.raises(HintingError, match=f"(line 2|row 3): `split` .*{message}"):
        read_items({"split": "train"}, {"split": split})


def read_and_split_rows(tmp_path, rows):
    path = tmp_path / "custom.json"
    path.write_text(json.dumps([ROW | {"sentence": 1} | row for row in rows]))
    read_result = read_assertions(path)
    return split_train_validation_test(
        read_result.records, read_result.splits, AssertionSplitConfig(0.25, 0.25)
    )


@pytest.mark.parametrize("has_validation", [True, False])
def test_split_train_validation_test_preserves_given_splits(tmp_path, has_validation):
    names = ["Train"] * 8 + ["dev" if has_validation else "train"] * 4 + ["test"] * 8
    rows = [{"story": f"Day {index}.", "split": name} for index, name in enumerate(names)]
    splits, leaked_count = read_and_split_rows(
        tmp_path, [*rows, {"story": "DAY 19", "split": "train"}]
    )

    assert [item.sentence for item in splits.test] == [row["story"] for row in rows[12:]]
    assert (len(splits.train), len(splits.validation)) == ((8, 4) if has_validation else (9, 3))
    assert leaked_count == 1


def test_split_train_validation_test_groups_stories_by_id(tmp_path):
    rows = [{"story": f"Day {index}.", "story_id": index % 8} for index in range(40)]
    splits, _ = read_and_split_rows(tmp_path, rows)
    assert [len({item.story.id for item in split}) for split in vars(splits).values()] == [4, 2, 2]

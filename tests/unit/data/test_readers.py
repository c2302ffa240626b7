import csv
import io
import json
import zipfile

import pytest

from hinting.core.errors import HintingError
from hinting.data.readers.atomic import read_atomic
from hinting.data.readers.glucose import read_glucose
from hinting.data.readers.paracomet import read_paracomet_gold
from hinting.data.readers.rocstories import read_stories, read_story_splits
from hinting.tasks.paracomet import TEMPLATES
from tests.utils.tiny_models import SAMPLE

STORY = ("Ann was cold.", "She lit a fire.", "The room got warm.")
RULE = ("Ann feel(s) cold >Motivates> Ann lights a fire", "Someone_A is cold >Motivates> A fire")
ROW = {
    "story_id": "s1",
    "story": " ".join(STORY),
    "selected_sentence": STORY[1],
    "selected_sentence_index": "1",
    "1_specificNL": "escaped",
    "1_generalNL": "escaped",
    "2_specificNL": RULE[0],
    "2_generalNL": RULE[1],
}
KEY_ROW = {
    "unique_id": "s1__1",
    "story": "****".join(STORY),
    "selected_sentence": STORY[1],
    "2_specificNL": f"{RULE[0]}********{RULE[0].replace(' ', '  ')}****a * b >Motivates> c",
    "2_generalNL": f"{RULE[1]}****{RULE[1]}****d >Motivates> e >Motivates> f",
}
TABLES = [
    (read_atomic, "atomic.csv"),
    (read_stories, "rocstories.csv"),
    (read_glucose, "glucose_train.csv"),
    (read_glucose, "glucose_test.csv"),
]


def write_table(path, *rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return path


def test_read_glucose_returns_same_rule_for_all_formats(tmp_path):
    table = write_table(tmp_path / "train.csv", ROW)
    with zipfile.ZipFile(tmp_path / "dev.zip", "w") as archive:
        archive.write(table, "dev/dim_2.csv")
        archive.writestr("__MACOSX/._dim_2.csv", b"\xff")
    line = f"2: {STORY[0]} *{STORY[1]}* {STORY[2]}\t{RULE[0]} ** {RULE[1]}\n"
    (tmp_path / "t5.tsv").write_text(line)
    (tmp_path / "hash.tsv").write_text(f"#{line}")
    write_table(tmp_path / "key.csv", KEY_ROW)

    for name in ("train.csv", "dev.zip", "t5.tsv", "hash.tsv", "key.csv"):
        (example,) = read_glucose(tmp_path / name).records
        assert (example.story.sentences, example.sentence_index, example.relation) == (
            STORY,
            1,
            "2",
        )
        assert example.references[0] == " ** ".join(RULE)
    assert len(example.references) == 3
    assert example.references[1] == example.references[0]


@pytest.mark.parametrize(
    ("story", "stated_index", "expected_index"),
    [("Ann was cold She lit a fire. It was warm.", 1, 1), ("She lit a fire. " * 3, 2, 2)],
)
def test_read_glucose_locates_target_by_text(tmp_path, story, stated_index, expected_index):
    row = ROW | {"story": story, "selected_sentence_index": stated_index}
    (example,) = read_glucose(write_table(tmp_path / "a.csv", row)).records
    assert (example.sentence_index, example.sentence) == (expected_index, "She lit a fire.")


@pytest.mark.parametrize("column", ["worker_quality_rating", "worker_quality_assessment"])
def test_read_glucose_filters_by_min_quality(tmp_path, column):
    path = write_table(
        tmp_path / "a.csv", *(ROW | {column: quality} for quality in ("-1", "0", "1.5", "3"))
    )
    assert len(read_glucose(path).records) == 4
    filtered = read_glucose(path, min_quality=1.5)
    assert (len(filtered.records), filtered.counts["below_min_quality"]) == (2, 2)


def test_read_glucose_lists_skipped_training_rules(tmp_path):
    rows = ROW, ROW | {"2_generalNL": "no connective"}, ROW | {"selected_sentence": "Elsewhere."}
    read_result = read_glucose(write_table(tmp_path / "a.csv", *rows))
    assert len(read_result.records) == 1
    assert [message.partition("a.csv, ")[2][:5] for message in read_result.skipped] == [
        "row 3",
        "row 4",
    ]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"2_generalNL": RULE[1]}, "row 2: dimension 2 has 3 specific and 1 general"),
        ({"unique_id": "s1__0"}, "row 2: `unique_id`"),
        ({"2_specificNL": "answered", "2_generalNL": "answered"}, "submission template"),
    ],
)
def test_read_glucose_rejects_invalid_answer_key(tmp_path, overrides, message):
    with pytest.raises(HintingError, match=message):
        read_glucose(write_table(tmp_path / "key.csv", KEY_ROW | overrides))


def test_read_atomic_drops_and_counts_none_and_duplicates(tmp_path):
    empty_row = {"event": "PersonX eats ___"} | dict.fromkeys(TEMPLATES, "[]")
    first = empty_row | {"xWant": json.dumps(["none", "None", "NONE.", "to nap"])}
    read_result = read_atomic(
        write_table(tmp_path / "a.csv", first, empty_row | {"xWant": '["To nap."]'})
    )
    assert [event.inferences["xWant"] for event in read_result.records] == [("to nap",)]
    assert (read_result.counts["none_inferences"], read_result.counts["repeated_inferences"]) == (
        3,
        1,
    )
    with pytest.raises(HintingError, match=r"b\.csv, row 2: `xAttr` is not a JSON list"):
        read_atomic(write_table(tmp_path / "b.csv", empty_row | {"xAttr": "happy"}))


def test_read_stories_preserves_na_like_strings(tmp_path):
    words = ("NA", "null", "None", "nan", "007")
    row = {"storyid": "01"} | {f"sentence{number}": word for number, word in enumerate(words, 1)}
    (story,) = read_stories(write_table(tmp_path / "a.csv", row)).records
    assert (story.id, story.sentences) == ("01", words)


@pytest.mark.parametrize(("reader", "name"), TABLES)
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_readers_accept_spreadsheet_export(tmp_path, reader, name, delimiter):
    header, *rows = list(csv.reader(io.StringIO((SAMPLE / name).read_text("utf-8"))))[:9]
    clean_path = write_table(
        tmp_path / name, *(dict(zip(header, row, strict=True)) for row in rows)
    )
    with (tmp_path / "saved.csv").open("w", encoding="utf-8-sig", newline="") as file:
        spreadsheet_rows = [
            [*map(str.upper, header), "notes"],
            [],
            *([*row, "x"] for row in rows),
            [""] * 3,
        ]
        csv.writer(file, delimiter=delimiter).writerows(spreadsheet_rows)
    assert reader(tmp_path / "saved.csv").records == reader(clean_path).records


@pytest.mark.parametrize(("reader", "name"), [*TABLES, (read_paracomet_gold, "gold_set.jsonl")])
@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda content: b"", "header row|no usable"),
        (lambda content: b"<html><body>404</body></html>", "no column|not valid JSON"),
        (lambda content: content.decode().encode("utf-16"), "line 1: not UTF-8"),
        (lambda content: content[: content.index(b"\n", 600) + 12], r"(row|line) \d"),
    ],
)
def test_readers_report_name_and_cause_of_corrupt_file(tmp_path, reader, name, corrupt, message):
    (tmp_path / name).write_bytes(corrupt((SAMPLE / name).read_bytes()))
    with pytest.raises(HintingError, match=f"{name}.*({message})"):
        reader(tmp_path / name)


def test_readers_return_expected_counts_for_real_files(real_data):
    assert len(read_glucose(real_data / "glucose/gpt2_dev.zip").records) == 5068
    assert read_glucose(real_data / "glucose/GLUCOSE_training_data_final.head.csv").skipped == []
    key = read_glucose(real_data / "glucose/test_set_answer_key.csv").records
    assert [len(item.references) for item in key] == [3] * 1002
    paracomet_examples = read_paracomet_gold(real_data / "paracomet/gold_set.jsonl").records
    assert (len(paracomet_examples), sum(len(item.references) for item in paracomet_examples)) == (
        313,
        607,
    )
    assert {len(item.story.sentences) for item in paracomet_examples} == {5}
    assert len(read_atomic(real_data / "atomic").records) == 2204 + 2413
    assert len(read_stories(real_data / "rocstories/rocstories_first_10000.csv").records) == 10_000
    assert len(read_story_splits(real_data / "paracomet")) == 88_335 + 4908 + 4907


def test_read_glucose_reads_training_story_with_asterisks(tmp_path):
    sentences = ("Ann said **** twice.", *STORY[1:])
    path = write_table(tmp_path / "a.csv", ROW | {"story": " ".join(sentences)})
    (example,) = read_glucose(path).records
    assert (example.story.sentences, example.sentence_index) == (sentences, 1)


def test_read_stories_skips_story_cloze_file(tmp_path):
    (tmp_path / "roc.csv").write_bytes((SAMPLE / "rocstories.csv").read_bytes())
    write_table(tmp_path / "cloze.csv", {"InputStoryid": "1", "InputSentence1": "It rained."})
    read_result = read_stories(tmp_path)
    assert read_result.records == read_stories(SAMPLE / "rocstories.csv").records
    assert read_result.skipped == [
        f"{tmp_path}/cloze.csv: it is a Story Cloze Test file, not ROCStories"
    ]


def test_read_paracomet_gold_distinguishes_stories_with_equal_fingerprints(tmp_path):
    rows = [
        {"story": story, "sentID": 0, "prefix": "PersonX wants:", "rel": ["a coat", "tea"]}
        for story in ("It was -3.", "It was 3.")
    ]
    (tmp_path / "gold.json").write_text(json.dumps(rows))
    first, second = read_paracomet_gold(tmp_path / "gold.json").records
    assert (first.sentence, second.sentence) == ("It was -3.", "It was 3.")
    assert first.id != second.id
    assert first.references == ("a coat", "tea")

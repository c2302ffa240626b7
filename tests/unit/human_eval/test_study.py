"""Tests of the rating study's files and statistics. All ratings here are synthetic."""

import csv
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from hinting.core.datatypes import Story
from hinting.core.errors import HintingError
from hinting.core.paths import Run
from hinting.data.io.parquet import to_row, write_rows
from hinting.evaluation.predictions import QUERY_COLUMNS
from hinting.human_eval import study
from hinting.human_eval.batch_export import BATCH_PATH, TEMPLATE_PATH
from hinting.human_eval.ratings import KEY_PATH, RATINGS_PATH, Rating, RatingItem, load_records
from hinting.human_eval.summary import summarize_ratings
from hinting.project.scaffold import create_project
from hinting.reporting.sections.ratings import render_ratings

VARIANTS = ("none", "hint", "hint_syn_ant")
MARKUP_TEXT = '=1+1 <img src=x onerror="window.ran=1"> ${item} Zoë'


def write_predictions(examples, make_output):
    for variant_index, variant in enumerate(VARIANTS):
        fields = {"epoch": 1, "split": "test", "condition": "unhinted", "constrained": False}
        rows = (
            to_row(example, output=make_output(example, variant_index), **fields)
            for example in examples
        )
        columns = QUERY_COLUMNS | {"output": "string"}
        write_rows(Run("glucose_t5", variant, 0).predictions_path, rows, epoch="int32", **columns)


@pytest.fixture
def project(tmp_path, monkeypatch):
    create_project(tmp_path, "demo")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def batch(project, glucose_examples):
    write_predictions(
        glucose_examples, lambda example, variant_index: f"{example.references[0]} {variant_index}"
    )
    study.start_study("glucose_t5", 75, seed=0)
    return read_csv(BATCH_PATH)


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_csv(name, rows, **options):
    with Path(name).open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, **options).writerows([rows[0], *(row.values() for row in rows)])
    return Path(name)


def test_start_study_writes_paired_blinded_shuffled_seeded_batch(batch):
    key, original_bytes = load_records(KEY_PATH, RatingItem), BATCH_PATH.read_bytes()
    assert [row["item"] for row in batch] == [item.item for item in key]
    assert len({item.item for item in key}) == 225
    assert len({item.example for item in key}) == 75
    assert not any(
        "hint" in cell or "t5" in cell for row in batch for cell in list(row.values())[:-1]
    )
    assert len({item.example for item in key[:12]}) > 8

    study.start_study("glucose_t5", 75, seed=0)
    with pytest.raises(HintingError, match="another study is under way"):
        study.start_study("glucose_t5", 75, seed=1)
    assert BATCH_PATH.read_bytes() == original_bytes


def test_add_ratings_reads_sheets_and_mturk_results(batch, caplog):
    rated_rows = [
        row | {"rating": text}
        for row, text in zip(batch, ("5", "Plausible", "1,0", ""), strict=False)
    ]
    sheet_path = write_csv(
        "Kim.csv",
        [{name.upper(): cell for name, cell in row.items()} for row in rated_rows],
        delimiter=";",
    )
    inputs = {f"Input.{name}": cell for name, cell in batch[0].items()}
    mturk_path = write_csv(
        "turk.csv",
        [
            {"WorkerId": worker, "AssignmentStatus": status, **inputs, "Answer.rating": "2"}
            for worker, status in (("A1SECRET", "Approved"), ("A2SECRET", "Rejected"))
        ],
    )
    assert study.add_ratings([sheet_path, mturk_path]) == {"added": 4, "left out": 2}
    named_path = write_csv("copy.csv", [rated_rows[0] | {"rater": "Ｋim."}, *rated_rows[1:]])
    assert study.add_ratings([sheet_path, named_path])["already there"] == 6
    assert "Kim.csv, row 5: the rating is empty" in caplog.text
    assert "secret" not in RATINGS_PATH.read_text().lower()
    actual = sorted(
        (rating, rater[:3], item) for item, rater, rating in load_records(RATINGS_PATH, Rating)
    )
    items = [row["item"] for row in batch]
    assert actual == [
        (1, "kim", items[2]),
        (2, "wor", items[0]),
        (3, "kim", items[1]),
        (5, "kim", items[0]),
    ]


def test_add_ratings_reads_mturk_rows_without_review_cells(batch):
    Path("turk.csv").write_text(
        '"HITId","WorkerId","Input.item","Answer.rating","Approve","Reject"\n'
        f'"H1","W1","{batch[0]["item"]}","4"\n"H1","W2","{batch[0]["item"]}","5"\n'
    )
    study.add_ratings([Path("turk.csv")])
    assert sorted(rating.rating for rating in load_records(RATINGS_PATH, Rating)) == [4, 5]


def test_start_study_preserves_edited_files(batch):
    write_csv(BATCH_PATH, [row | {"rating": "4"} for row in batch])
    TEMPLATE_PATH.write_text("an edited consent notice")
    study.start_study("glucose_t5", 75, seed=0)
    KEY_PATH.unlink()
    with pytest.raises(HintingError, match=r"batch\.csv belongs to an earlier study"):
        study.start_study("glucose_t5", 75, seed=1)
    assert {row["rating"] for row in read_csv(BATCH_PATH)} == {"4"}
    assert TEMPLATE_PATH.read_text() == "an edited consent notice"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"rating": "3.5"}, "row 2: rating must be an integer from 1 to 5, got '3.5'"),
        ({"item": "i0"}, "not an item of this study"),
        ({"rating": "1"}, "already given this item another rating"),
        ({"rating": ""}, "no usable ratings"),
    ],
)
def test_add_ratings_leaves_ratings_unchanged_on_error(batch, overrides, message):
    study.add_ratings([write_csv("a.csv", [batch[0] | {"rating": "4"}])])
    original_bytes = RATINGS_PATH.read_bytes()
    valid_path = write_csv("b.csv", [batch[1] | {"rating": "2"}])
    with pytest.raises(HintingError, match=message):
        study.add_ratings(
            [valid_path, write_csv("a.csv", [batch[0] | {"rating": "4"} | overrides])]
        )
    assert RATINGS_PATH.read_bytes() == original_bytes


def test_add_ratings_does_not_overwrite_unpulled_ratings(batch):
    Path(f"{RATINGS_PATH}.dvc").touch()
    with pytest.raises(HintingError, match="dvc pull"):
        study.add_ratings([write_csv("a.csv", [batch[0] | {"rating": "4"}])])


def test_render_ratings_flags_outdated_outputs(batch, glucose_examples):
    study.add_ratings([write_csv("a.csv", [batch[0] | {"rating": "4"}])])
    data = SimpleNamespace(group_experiments_by_task=dict)
    assert "current models" not in "".join(map(str, render_ratings(data)))
    write_predictions(glucose_examples, lambda example, variant_index: f"{example.references[0]} 0")
    assert "150 of the study's 225 outputs are not" in "".join(map(str, render_ratings(data)))


def test_summarize_ratings_computes_medians_plausibility_and_alpha():
    def summarize_values(items):
        key = [RatingItem(str(index), "e", "none", 0, "", "") for index in range(len(items))]
        ratings = [
            Rating(str(index), str(rater), value)
            for index, values in enumerate(items)
            for rater, value in enumerate(values)
        ]
        return summarize_ratings(key, ratings)[Run("e", "none", 0)], ratings

    summary, _ = summarize_values([(5, 5, 1), (2, 2, 5), (3, 3, 3), (2, 3), ()])
    assert (summary.items, summary.ratings, summary.rating, summary.plausible) == (4, 11, 3.125, 50)
    rng = Random(0)
    items = [rng.choices(range(index % 3 + 1, 6), k=1 + index % 4) for index in range(40)]

    def compute_disagreement(values):
        return sum((a - b) ** 2 for a, b in combinations(values, 2)) / (len(values) - 1)

    pairable = [values for values in items if len(values) > 1]
    pooled = [value for values in pairable for value in values]
    expected = 1 - sum(map(compute_disagreement, pairable)) / compute_disagreement(pooled)
    assert summarize_values(items)[0].alpha == pytest.approx(expected)


@pytest.fixture
def markup_row(project, glucose_examples):
    example = replace(glucose_examples[0], story=Story("s", ("@a.", MARKUP_TEXT)), sentence_index=1)
    write_predictions([example], lambda *_: MARKUP_TEXT)
    study.start_study("glucose_t5", 75, seed=0)
    return read_csv(BATCH_PATH)[0]


def test_batch_escapes_spreadsheet_formulas(markup_row):
    assert markup_row["sentence"] == markup_row["statement"] == f"'{MARKUP_TEXT}"
    assert markup_row["story"].startswith("'@")


@pytest.mark.system
def test_template_renders_markup_as_plain_text(markup_row, browser_page):
    html = TEMPLATE_PATH.read_text(encoding="utf-8")
    for column, cell in markup_row.items():  # Mechanical Turk substitutes without escaping.
        html = html.replace(f"${{{column}}}", cell)
    browser_page.set_content(f"<form>{html}</form>")
    browser_page.get_by_label("Generally true").check()

    assert (
        browser_page.inner_text("#story b") == browser_page.inner_text("#statements") == MARKUP_TEXT
    )
    assert browser_page.evaluate("[...new FormData(document.forms[0])]") == [["rating", "4"]]
    assert "voluntary" in browser_page.inner_text("#consent")
    assert browser_page.evaluate("[window.ran, document.images.length]") == [None, 0]

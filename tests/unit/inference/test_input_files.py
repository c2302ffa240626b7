"""The names of the hint columns in a file of questions."""

import json
from types import SimpleNamespace

import pytest

from hinting.core.errors import HintingError
from hinting.inference.input_files import read_questions
from hinting.inference.inputs import QuestionValidator


@pytest.fixture
def read_question(tmp_path):
    def read_question(cells):
        row = {"story": "Al naps.", "sentence": 1, "relation": 6} | cells
        (tmp_path / "a.jsonl").write_text(json.dumps(row))
        metadata = SimpleNamespace(task_name="glucose", hint_position="end")
        return read_questions(tmp_path / "a.jsonl", QuestionValidator(metadata))[0]

    return read_question


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("hints", "hint"),
        ("hint_text", "hint"),
        ("hint_specific_object", "hint.specific.object"),
        ("Hint General Subject", "hint.general.subject"),
        ("hints.specific.object", "hint.specific.object"),
        ("specific_object_hint", "hint.specific.object"),
        ("specific_object", "hint.specific.object"),
        ("prefixes", "prefix"),
        ("keyword", "keywords"),
        ("keywords_specific_object", "keywords.specific.object"),
    ],
)
def test_read_questions_gives_the_name_of_a_misnamed_hint_column(read_question, column, expected):
    with pytest.raises(HintingError, match=f"`{column.lower()}` .* rename it to `{expected}`"):
        read_question({column: "Al rests"})


def test_read_questions_ignores_unrelated_and_empty_columns(read_question):
    cells = {"hint.specific.object": "Al rests", "hints": "", "url_prefix": "x", "hinted": True}
    assert read_question(cells).hint.parts == (("specific.object", "Al rests"),)


def test_read_questions_normalizes_ids(read_question):
    assert read_question({"id": 3.0}).source_ids == ("3",)

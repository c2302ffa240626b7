import pytest

from hinting import HintingError
from hinting.core.datatypes import Example, Story
from hinting.data.readers.plausibility import read_ckbp, read_pasta
from hinting.tasks.registry import TASKS
from hinting.verification.config import VerifierConfig
from hinting.verification.datasets import load_test_sets, load_training_sets, shuffle_statements
from tests.utils.tiny_verifier import write_labeled_data


def test_readers_build_the_labeled_statements(tmp_path):
    write_labeled_data(tmp_path)
    rows = read_pasta(tmp_path / "pasta/val_data.jsonl")
    assert [("cried" in row.story, row.statement, row.label) for row in rows[:4]] == [
        (False, "Ana is happy.", True),
        (False, "Ana is sad.", False),
        (True, "Ana is happy.", False),
        (True, "Ana is sad.", True),
    ]
    assert read_ckbp(tmp_path / "ckbp.csv", "test")[1] == (
        *("Alex run 1 lap.", "As a result, Alex is a fish.", False, "Alex run 1 lap", "xEffect"),
    )
    own_statements = [row._replace(statement=row.group) for row in rows]
    assert all(
        row.statement != row.group and not row.label for row in shuffle_statements(own_statements)
    )
    (tmp_path / "ckbp.csv").write_text("head,relation,tail,label,split\na,xAttr,b,yes,dev\n")
    with pytest.raises(HintingError, match="`label` is 'yes'; expected one of 0, 1"):
        read_ckbp(tmp_path / "ckbp.csv", "train")


def test_public_sets_have_their_published_sizes(real_data):
    paths = real_data / "pasta", real_data / "ckbp", real_data / "glucose/gpt2_dev.zip"
    train, test = (
        load(VerifierConfig("", *paths)) for load in (load_training_sets, load_test_sets)
    )
    assert list(map(len, [*train.values(), *test.values()])) == [
        5400,
        1350,
        6217,
        3668,
        25_514,
        1000,
    ]
    assert not {row.group for row in train["pasta"]} & {row.group for row in test["pasta"]}


@pytest.mark.parametrize(
    ("task_name", "relation", "parts", "expected"),
    [
        ("glucose", "2", {"specific.subject": "ana feel(s) tired"}, "Ana feels tired."),
        ("glucose", "9", {"specific.object": "Ana possess(es) a bike"}, "Ana possesses a bike."),
        (
            "paracomet",
            "xWant",
            {"object": "to call PersonY"},
            "Afterwards, someone wants to call someone.",
        ),
        ("assertions", "mood", {"object": "tired"}, "Mood: tired."),
        ("assertions", "state", {"object": "Ana is tired."}, "Ana is tired."),
    ],
)
def test_task_builds_a_statement(task_name, relation, parts, expected):
    example = Example("a", Story("", ("Ana ran.",)), 0, relation)
    assert TASKS[task_name].build_statement(example, parts) == expected

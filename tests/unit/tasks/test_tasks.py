import pytest
from hypothesis import given
from hypothesis import strategies as st

from hinting.core.datatypes import Example, Hint, Story
from hinting.tasks.base import strip_reserved_characters
from hinting.tasks.glucose import CONNECTIVES
from hinting.tasks.registry import TASKS
from hinting.text.segmentation import split_sentences
from hinting.text.sentences import split_known_length

GLUCOSE, PARACOMET = TASKS["glucose"], TASKS["paracomet"]
STORY = Story("s", ("First.", "Target.", "Third."))
TEXT_WITH_RESERVED_SYNTAX = "A *star* ** >Causes> hint: <|subj|> <|sent0|> </s>"

phrases = st.text(min_size=1).map(strip_reserved_characters).filter(bool)
connectives = st.sampled_from(list(CONNECTIVES.values()))


def test_glucose_format_input_marks_target_and_appends_hint():
    example = Example("e", STORY, 1, "7")
    hint = Hint((("specific.subject", "the team scores"), ("general.relation", "Causes")), "syn")
    assert GLUCOSE.format_input(example) == "7: First. *Target.* Third."
    assert GLUCOSE.format_input(example.with_hint(hint)) == (
        "7: First. *Target.* Third. hint: "
        "(<|specific|><|subj|> the team scores, <|general|><|rel|> >Causes>, <|syn|>)"
    )


def test_paracomet_format_input_appends_special_tokens_and_hint():
    hint = Hint((("relation", "xEffect"), ("object", "win the game")))
    assert PARACOMET.format_input(Example("e", STORY, 1, "xEffect", hint=hint)) == (
        "First. Target. Third. <|sent1|> <|xEffect|> "
        "hint: (<|rel|> <|xEffect|>, <|obj|> win the game)"
    )


@given(st.tuples(phrases, connectives, phrases, phrases, connectives, phrases))
def test_glucose_output_round_trips(texts):
    assertion = dict(zip(GLUCOSE.parts, texts, strict=True))
    assert (
        GLUCOSE.parse_output(Example("e", STORY, 1, "1"), GLUCOSE.format_output(assertion))
        == assertion
    )


@given(phrases)
def test_paracomet_output_round_trips(text):
    assertion = {"subject": "Target.", "relation": "xWant", "object": text}
    example = Example("e", STORY, 1, "xWant")
    assert PARACOMET.parse_output(example, PARACOMET.format_output(assertion)) == assertion


@pytest.mark.parametrize(
    "output",
    ["", "a >Causes> b", "a >Causes> b ** c", "a >Causes> ** c >Causes> d", "a >X> b ** c >X> d"],
)
def test_glucose_parse_output_rejects_malformed_rule(output):
    assert GLUCOSE.parse_output(Example("e", STORY, 1, "7"), output) is None


@pytest.mark.parametrize(("task", "relation"), [(GLUCOSE, "7"), (PARACOMET, "xWant")])
def test_format_input_strips_reserved_syntax_from_text(task, relation):
    def count_delimiters(text):
        story, hint = Story("s", (text, text, text)), Hint(((task.parts[2], text),))
        model_input = task.format_input(Example("e", story, 1, relation, hint=hint))
        return [model_input.count(delimiter) for delimiter in ("*", "<", ">", "hint:")]

    assert count_delimiters(TEXT_WITH_RESERVED_SYNTAX) == count_delimiters("Plain.")


@pytest.mark.parametrize(
    "sentences",
    [
        ("Dr. Okafor paid $3.50 at 9 a.m. on Main St.", '"Keep it!" she said.', "Then she left."),
        ("Nobody called me.", "Zoë was ill.", "“Why?” I asked 🙂."),
        ("It said * and ** and >Causes> too.", "The hint: <|subj|> stayed."),
    ],
)
def test_split_sentences_handles_abbreviations_quotes_and_symbols(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


def test_split_known_length_recovers_missing_period():
    story = "Tom ran. He fell down He got up."
    assert split_known_length(story, 3) == ("Tom ran.", "He fell down", "He got up.")
    assert split_known_length(story, 4) == ("Tom ran.", "He fell down He got up.")


@given(st.lists(st.text(max_size=5) | st.sampled_from([" ** ", ">Causes>", ">", "*"])).map("".join))
def test_parse_output_handles_arbitrary_text(text):
    example = Example("", Story("", ("One.",)), 0, "7")
    for task in TASKS.values():
        parts = task.parse_output(example, text)
        assert parts is None or (tuple(parts) == task.parts and all(parts.values()))

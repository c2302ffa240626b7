import csv
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hinting.text import segmentation
from hinting.text.segmentation import split_sentences
from hinting.text.sentences import find_sentence

STORY = (
    "Ravi planted beans behind the shed of Dr. Adeyemi.",
    "A week of rain followed, and Ravi forgot about them.",
    "In June the vines had covered the whole door.",
)
FRAGMENTS = [*"aA1.([\"“'`—…?\n 中😀", "...", "Mr. ", "a. ", ".[1,2", "\r\n", "\x1c", "\u2028"]


@pytest.mark.parametrize(
    "sentences",
    [
        ("Omar is 7.", "His sister is 12.", "They walk to school."),
        ("The card read: well done.", "Ivy got an A.", "Tom got a B.", "Ivy was 9.", "Tom was 10."),
        ("Ivy wrote all night.", "She earned a B.", "Her father framed it."),
        ("Kai noted two codes.[771204400000913377,771204400000913402]", "Then he left."),
        ("The queue was long.", "I said no.", "I went home."),
        ("it snowed.", "we stayed in.", "we baked."),
        ("She met J. K. Moss and John F. Kerr.", "They had figs, nuts, etc. for lunch."),
        ("他起晚了。", "他没赶上车。"),
    ],
)
def test_split_sentences_finds_boundaries(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\n\n"])
@pytest.mark.parametrize(
    "lines",
    [
        STORY,
        tuple(sentence.removesuffix(".") for sentence in STORY),
        ("it snowed", "we stayed in", "we baked"),
        ("Ivy woke up", "She ate a plum.", "She lives on Elm St.", "Tom came."),
    ],
)
def test_split_sentences_ends_sentences_at_line_breaks(lines, newline):
    assert split_sentences(newline.join(lines) + newline) == lines


@pytest.mark.parametrize("unterminated_index", range(5))
@pytest.mark.parametrize(
    "first_line",
    [
        "Noor bought a kite at the market by the river.",
        "Noor bought a kite. It was red, with a tail.",
    ],
)
def test_split_sentences_keeps_similar_lines_apart_if_one_lacks_its_period(
    first_line, unterminated_index
):
    lines = [
        first_line,
        "She carried it up the hill behind her school.",
        "The wind was much stronger than she expected.",
        "Her brother had to help her hold the string.",
        "They flew it until the sun had gone down.",
    ]
    lines[unterminated_index] = lines[unterminated_index].removesuffix(".")
    expected = "\n".join(lines).replace(". ", ".\n").splitlines()
    assert list(split_sentences("\n".join(lines))) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Noor saved money all year for a long trip to\nLisbon and the islands.",
        "Noor saved money all year so she could visit\nNew Zealand.",
    ],
)
def test_split_sentences_joins_a_line_that_wraps_before_a_name(text):
    assert split_sentences(text) == (text.replace("\n", " "),)


def test_split_sentences_starts_a_sentence_at_each_list_number():
    text = "1. Kai woke. He sat\n2. He ran. He hid\n3. He fell."
    assert split_sentences(text) == (
        "1. Kai woke.",
        "He sat",
        "2. He ran.",
        "He hid",
        "3. He fell.",
    )


@pytest.mark.parametrize("width", range(20, 130, 3))
def test_split_sentences_joins_hard_wrapped_lines(width):
    assert split_sentences(textwrap.fill(" ".join(STORY), width)) == STORY


@pytest.mark.parametrize(
    ("story", "target", "expected"),
    [
        (("It was  cold.", "We  ran."), "We  ran.", (("It was  cold.", "We  ran."), 1)),
        (("It was cold.", "Zoe\u0308 ran."), "Zoë ran.", (("It was cold.", "Zoe\u0308 ran."), 1)),
        ("It was cold\nWe ran We hid", "We hid", (("It was cold", "We ran", "We hid"), 2)),
    ],
)
def test_find_sentence_ignores_spacing_and_normal_form(story, target, expected):
    assert find_sentence(story, target) == expected


@settings(max_examples=60)
@given(
    fragments=st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=12),
    repeats=st.sampled_from([1, 2, 400]),
)
def test_split_sentences_preserves_characters_and_bounds_chunks(fragments, repeats):
    """yasbd receives chunks of bounded length, whose total is linear in the text length."""
    text, detector, chunks = "".join(fragments) * repeats, segmentation._get_detector(), []
    detect = detector.detect
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(detector, "detect", lambda chunk: chunks.append(chunk) or detect(chunk))
        sentences = split_sentences(text)

    assert "".join("".join(sentences).split()) == "".join(text.split())
    assert all(sentence == " ".join(sentence.split()) != "" for sentence in sentences)
    assert max(map(len, chunks), default=0) <= 1000
    assert sum(map(len, chunks)) <= 3 * len(text)


def test_split_sentences_matches_rocstories(real_data):
    with (real_data / "rocstories/rocstories_first_10000.csv").open(encoding="utf-8") as file:
        stories = [
            tuple(" ".join(row[f"sentence{number}"].split()) for number in range(1, 6))
            for row in csv.DictReader(file)
        ]
    punctuated = [
        story for story in stories if all(re.search(r"[.!?][\"'”’)]*$", text) for text in story)
    ]
    assert len(punctuated) == 9700
    # Release 0.1.0 split 20 of these stories incorrectly.
    assert sum(split_sentences(" ".join(story)) != story for story in punctuated) <= 20

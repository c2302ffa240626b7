import pytest

from hinting.text.paraphrase import ParaphraseDetector

STORY = ["Ana woke up late.", "She missed the bus.", "Bob drove her to the old train station."]


@pytest.mark.parametrize(
    ("text", "sentence_index", "is_paraphrase", "is_restatement"),
    [
        ("Ana misses the bus", 1, True, True),
        ("ana wakes up late!", 0, True, True),
        ("Bob drives Ana to the train station", 2, True, True),
        ("the old train", 2, False, True),
        ("Ana catches the bus", 1, False, False),
        ("Ana doesn't miss the bus", 1, False, False),
        ("Bob wakes up late", 0, False, False),
        ("Ana is at the station", 2, False, False),
        ("Ana feel(s) late", 0, False, False),
        ("", 1, False, False),
    ],
)
def test_detector_classifies_texts(text, sentence_index, is_paraphrase, is_restatement):
    detector, sentence = ParaphraseDetector(STORY), STORY[sentence_index]
    assert detector.is_paraphrase(text, sentence) == is_paraphrase
    assert detector.is_restatement(text, sentence) == is_restatement


def test_detector_matches_a_copy_without_content_words():
    assert ParaphraseDetector(["She did it."]).is_restatement("she did it", "She did it.")

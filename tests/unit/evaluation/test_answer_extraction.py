import pytest

from hinting.evaluation.systems.answer_extraction import extract_answer


@pytest.mark.parametrize(
    "raw_output",
    [
        "Mia is tired.\n\nStory: Leo ran.\nAnswer: Leo is fit.",
        "<think>\nShe ran.\nSo: tired.\n</think>\n\nMia is tired.",
        "<think>a</think><think>b</think> Mia is tired.",
        "She ran.\n</think>\nMia is tired.",
        "Mia is tired.\n<think>Is she",
        "Sure! Here is one:\nMia is tired.",
        "Certainly!\r\n\r\nHere’s an inference about Mia.\r\nMia is tired.\r\nAnything else?",
        "Of course, here is one: Mia is tired.",
        "<think></think>\n**Answer:**\n```text\nMia is tired.\n```",
    ],
)
def test_extract_answer_discards_reasoning_lead_ins_and_later_lines(raw_output):
    assert extract_answer(raw_output) == ("Mia is tired.", True)


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "Sure enough, she wins.",
        "Here is her home.",
        "Of course, she wins.",
        "Time: 10:30",
        "okay.",
    ],
)
def test_extract_answer_preserves_a_plain_answer(answer):
    assert extract_answer(f"\n {answer.replace(' ', '  ')}\n") == (answer, False)


@pytest.mark.parametrize(
    ("raw_output", "prompt"),
    [("<think>She ran, so", ""), ("She ran, so", "[assistant]<think>\n"), ("Here is one:\n", "")],
)
def test_extract_answer_is_empty_if_the_output_ends_before_the_answer(raw_output, prompt):
    assert extract_answer(raw_output, prompt) == ("", True)

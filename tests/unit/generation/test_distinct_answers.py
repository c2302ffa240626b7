"""With `top` above 1, answers differ in their inferred part."""

from dataclasses import replace

import pytest

import hinting
from hinting.core.datatypes import Example, Story
from hinting.generation.generator import TextGenerator
from tests.utils.tiny_models import train_tiny_model

STORY = ["She missed the bus."]
INFERENCES = ["Ana has a bike"] * 4 + ["Ana has the bike"] * 2 + ["Ben is late", "Rain falls"]
GENERAL_WORDS = ["feel", "is", "has", "to", "in", "of"]


@pytest.fixture(scope="module")
def model(tiny_models, tmp_path_factory):
    """Its most probable outputs share one inference, and differ in their general rule."""
    example = Example("a", Story("", tuple(STORY)), 0, "1")
    targets = [
        f"{inference} >Causes/Enables> x ** y >Causes/Enables> {first} {second}"
        for index, inference in enumerate(INFERENCES)
        for first, second in [(GENERAL_WORDS[index % 2], word) for word in GENERAL_WORDS[2:5]]
    ]
    examples = [replace(example, references=(target,)) for target in targets]
    directory = tmp_path_factory.mktemp("distinct")
    train_tiny_model(tiny_models / "gpt2", "glucose", examples, directory, 50, 48)
    return hinting.load(directory, "fp32")


def get_inferences(answers):
    return [answer.parts["specific.subject"].replace(" the ", " a ") for answer in answers]


def test_top_answers_differ_in_the_inferred_part_and_keep_the_best(model, monkeypatch):
    answers = model.infer(STORY, 1, 1, top=3, beams=3)
    assert sorted(get_inferences(answers)) == ["Ana has a bike", "Ben is late", "Rain falls"]
    assert answers[0] == model.infer(STORY, 1, 1, beams=3)[0]
    assert answers == sorted(answers, key=lambda answer: -answer.score)

    monkeypatch.setattr(TextGenerator, "_add_alternative_outputs", lambda *arguments: None)
    assert len(model.infer(STORY, 1, 1, top=3, beams=3)) < 3  # The first search is not enough.


@pytest.mark.parametrize("options", [{"sample": True}, {"free": True}])
def test_sampled_and_free_answers_differ_in_the_inferred_part(model, options):
    answers = [answer for answer in model.infer(STORY, 1, 1, top=8, **options) if answer.parts]
    assert len(set(get_inferences(answers))) == len(answers) > 0


def test_top_answers_differ_elsewhere_if_the_inferred_part_is_hinted(model):
    answers = model.infer(STORY, 1, 1, {"specific.subject": "Ben is late"}, top=3)
    assert get_inferences(answers) == ["Ben is late"] * 3
    assert len({answer.text for answer in answers}) == 3

from dataclasses import replace

import pytest

from hinting.core.datatypes import Example, Hint, PartialHint, Story
from hinting.generation.circularity import CircularityChecker
from hinting.generation.config import DecodingConfig
from hinting.generation.constraints import OutputTemplate, TemplateState, TokenConstraint
from hinting.generation.generator import TextGenerator
from hinting.generation.token_masks import TokenMasks
from hinting.modeling.task_model import load_model
from hinting.tasks.registry import TASKS
from tests.utils.tiny_models import CPU, load_tiny_model, train_tiny_model

SENTENCE = "She missed the bus."
EXAMPLE = Example("a", Story("", ("Ana woke up late.", SENTENCE)), 1, "xWant")


@pytest.fixture(scope="module", params=["flan", "gpt2"])
def generator(request, tiny_models, tmp_path_factory):
    """Its best answer to `EXAMPLE` restates the sentence, and its second best does not."""
    answers = ["Ana missed the bus"] * 4 + ["to walk"] * 2
    examples = [replace(EXAMPLE, references=(answer,)) for answer in answers]
    base, directory = tiny_models / request.param, tmp_path_factory.mktemp("circular")
    return TextGenerator(
        load_model(train_tiny_model(base, "paracomet", examples, directory, 80, 16), CPU)
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "to walk"),
        ({"top": 2}, "to walk"),
        ({"sample": True, "temperature": 0.01}, "to walk"),
        ({"allow_circular": True}, "Ana missed the bus"),
        ({"free": True}, "Ana missed the bus"),
    ],
)
def test_generator_skips_circular_answers_by_default(generator, options, expected):
    assert generator.generate_best_texts([EXAMPLE], DecodingConfig(**options)) == [expected]


def test_generator_keeps_a_circular_answer_that_the_user_hinted(generator):
    examples = [
        EXAMPLE.with_hint(Hint((("object", SENTENCE),))),
        replace(EXAMPLE, partial_hints=(PartialHint("object", "Ana missed"),)),
    ]
    assert generator.generate_best_texts(examples, DecodingConfig()) == [
        SENTENCE,
        "Ana missed the bus",
    ]


@pytest.mark.parametrize(
    ("subject", "inferred", "expected"),
    [
        ("Ana waits", "Ana misses the bus", True),
        ("Ana is late for work", "Ana is late for work", True),
        ("Ana misses the bus", "Ana is late for work", False),
    ],
)
def test_checker_compares_with_the_sentence_and_the_rule(subject, inferred, expected):
    checker = CircularityChecker(TASKS["glucose"], replace(EXAMPLE, relation="6"))
    parts = {"specific.subject": subject, "specific.object": inferred, "general.object": inferred}
    assert checker.is_circular(parts) == expected


def test_template_prunes_a_rule_whose_later_end_repeats_the_inferred_part(tiny_models):
    model, example = load_tiny_model(tiny_models / "t5"), replace(EXAMPLE, relation="3")
    checker = CircularityChecker(model.task, example)
    template, state = (
        OutputTemplate(model, TokenMasks(model), example, checker=checker),
        TemplateState(),
    )
    for token in model.encode_target_texts(["Ana is at home >Enables> Ana is at home"])[0][:-1]:
        assert template.get_constraint(state) != TokenConstraint()
        state = template.get_next_state(state, token)
    assert template.get_constraint(state) == TokenConstraint()

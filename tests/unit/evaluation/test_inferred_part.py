import math

import pytest

from hinting.core.datatypes import Example, Story
from hinting.evaluation.metrics.overlap import OverlapScorer
from hinting.evaluation.metrics.registry import MetricContext
from hinting.evaluation.predictions import Prediction
from hinting.evaluation.statistics.bootstrap import NO_RESAMPLES
from hinting.tasks.registry import TASKS

STORY = Story("a", ("She missed the early bus.",))
RULE = "Ana misses the early bus >Causes/Enables> {} ** a >Causes/Enables> b"
REFERENCE = RULE.format("Ana is late for work")


def score_inferred_part(task, scorer, predictions):
    scores = MetricContext(task, scorer).score_split(predictions, "validation")
    return {k.name: v for k, v in scores.items() if k.name.startswith(("circular", "inferred"))}


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (REFERENCE, {"circular": 0, "inferred_bleu": 100, "inferred_meteor": 99.6}),
        (
            RULE.format("She missed the early bus"),
            {"circular": 100, "inferred_bleu": 0, "inferred_meteor": 0},
        ),
        ("Ana is late for work", {"circular": math.nan, "inferred_bleu": 0, "inferred_meteor": 0}),
    ],
)
def test_scores_ignore_the_restated_half_of_a_rule(wordnet, output, expected):
    predictions = [Prediction(Example("a", STORY, 0, "6", (REFERENCE,)), output)]
    scores = score_inferred_part(
        TASKS["glucose"], OverlapScorer(wordnet, NO_RESAMPLES), predictions
    )
    assert {name: score[0] for name, score in scores.items()} == pytest.approx(
        expected, nan_ok=True
    )


def test_circular_is_a_share_of_the_parsed_outputs(wordnet):
    outputs = [REFERENCE, RULE.format("She missed the early bus"), "no rule", "", "nor this"]
    predictions = [Prediction(Example("a", STORY, 0, "6", (REFERENCE,)), text) for text in outputs]
    scorer = OverlapScorer(wordnet, NO_RESAMPLES)
    assert score_inferred_part(TASKS["glucose"], scorer, predictions)["circular"][0] == 50


def test_a_task_with_one_generated_part_gets_only_the_circular_share(wordnet):
    example = Example("a", STORY, 0, "xWant", ("to walk",))
    predictions = [Prediction(example, output) for output in ("to run", "missed the early bus")]
    scores = score_inferred_part(
        TASKS["paracomet"], OverlapScorer(wordnet, NO_RESAMPLES), predictions
    )
    assert {name: score[0] for name, score in scores.items()} == {"circular": 50}

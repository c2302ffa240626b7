"""Test conditions: the hints with which the test items are decoded, besides no hint at all."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from random import Random
from typing import NamedTuple

from hinting.core.datatypes import Assertion, Example, Hint, Story
from hinting.core.errors import check_choice
from hinting.core.registry import Registry
from hinting.evaluation.predictions import GOLD_HINT, MISMATCHED_HINT, UNHINTED
from hinting.hints.transforms import WordSubstituter, keep_keywords
from hinting.tasks.base import Task
from hinting.tasks.glucose import GlucoseTask

MEASURES = {
    "bleu": "BLEU",
    "exact": "exact",
    "contains": "contains the hint",
    "copied": "copied",
    "rest_bleu": "BLEU of the rest",
}
"""The heading of each score that a condition can get. `ControlScorer` defines them."""
_KEYWORD_COUNT = 2
_MAX_REJECTED_DRAWS = 32


class ConditionContext:
    """What a condition may use besides its item. `items` is the whole test set."""

    def __init__(self, task: Task, items: Sequence[Example], substituter: WordSubstituter) -> None:
        self.task, self.items, self.substituter = task, items, substituter
        self._answers: dict[str, list[tuple[str, Story]]] = defaultdict(list)
        self._stories: dict[str, dict[str, set[Story]]] = defaultdict(lambda: defaultdict(set))
        for item in items:
            text = task.parse_reference(item)[task.get_inferred_part(item)]
            self._answers[item.relation].append((text, item.story))
            self._stories[item.relation][text].add(item.story)

    def iter_foreign_answers(self, item: Example, rng: Random) -> Iterator[str]:
        """Yield other stories' answers to the relation: random ones, then each distinct one."""
        draws = (rng.choice(self._answers[item.relation]) for _ in range(_MAX_REJECTED_DRAWS))
        stories = self._stories[item.relation]
        return chain(
            (text for text, story in draws if story != item.story),
            (text for text in stories if stories[text] != {item.story}),
        )


HintFunction = Callable[[Example, Random, ConditionContext], Assertion | Hint | None]
"""Returns the text of each hinted part, or None to leave the item out."""


class Condition(NamedTuple):
    build_hint: HintFunction
    heading: str
    tasks: Sequence[str]
    measures: Sequence[str]
    recovers_reference: bool


CONDITIONS = Registry[Condition](
    "test condition", __name__, reserved=(UNHINTED, *GlucoseTask.control_conditions)
)


def register_condition(
    name: str,
    *,
    heading: str | None = None,
    tasks: Sequence[str] = (),
    measures: Sequence[str] = ("bleu", "exact", "contains", "rest_bleu"),
    recovers_reference: bool = False,
    model: str | None = None,
) -> Callable[[HintFunction], HintFunction]:
    """Return a decorator that adds a condition, whose scores are `probe_MEASURE_NAME`.

    Args:
        heading: Its label in the report, by default `name`.
        tasks: The tasks that it applies to, by default all.
        measures: Keys of `MEASURES`.
        recovers_reference: Whether the hinted parts should be the reference's, not the hint's.
        model: A directory or `ID@COMMIT` that it loads.
    """
    for measure in measures:
        check_choice("measure", measure, MEASURES)

    def register(function: HintFunction) -> HintFunction:
        condition = Condition(function, heading or name, tasks, measures, recovers_reference)
        CONDITIONS.add_entry(name, condition, model)
        return function

    return register


def list_conditions(task: Task) -> dict[str, Condition]:
    return {name: c for name, c in CONDITIONS.items() if not c.tasks or task.name in c.tasks}


def build_own_hint(task: Task, item: Example) -> Hint:
    return Hint.from_assertion(task.parse_reference(item), [task.get_inferred_part(item)])


@register_condition(GOLD_HINT, measures=("bleu", "exact"))
def _get_own_answer(item: Example, rng: Random, context: ConditionContext) -> Hint:
    return build_own_hint(context.task, item)


@register_condition(MISMATCHED_HINT, measures=("bleu", "exact"))
def _sample_foreign_answer(
    item: Example, rng: Random, context: ConditionContext
) -> Assertion | None:
    part = context.task.get_inferred_part(item)
    parsed = (context.task.parse_output(item, reference) for reference in item.references)
    references = {assertion[part] for assertion in parsed if assertion}
    texts = context.iter_foreign_answers(item, rng)
    return next(({part: text} for text in texts if text not in references), None)


def _register_transformation(name: str, heading: str) -> None:
    """Add a condition with the item's own answer reworded, or else cut to its keywords."""

    @register_condition(
        name, heading=heading, measures=("bleu", "exact", "copied"), recovers_reference=True
    )
    def transform_answer(item: Example, rng: Random, context: ConditionContext) -> Hint | None:
        own = build_own_hint(context.task, item)
        if name == "keywords":
            hint = keep_keywords(own, _KEYWORD_COUNT, rng)
        else:
            hint = context.substituter.substitute_words(own, name, item.story, rng)
        return None if hint == own else hint


_register_transformation("syn", "synonyms")
_register_transformation("ant", "antonyms")
_register_transformation("keywords", "keywords")

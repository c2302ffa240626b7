"""Sampling of the foreign hints in the control queries."""

import sys
from types import SimpleNamespace

import pytest

from hinting.core.datatypes import Example, Story
from hinting.evaluation.predictions import MISMATCHED_HINT
from hinting.evaluation.queries import QueryBuilder, QueryConfig
from hinting.tasks.registry import TASKS


def build_examples(answers):
    return [
        Example(f"item {index}", Story(str(index), (f"Ana ran lap {index}.",)), 0, "xWant", (text,))
        for index, text in enumerate(answers)
    ]


def sample_foreign_hints(examples):
    substituter = SimpleNamespace(substitute_words=lambda hint, *_: hint)
    builder = QueryBuilder(TASKS["paracomet"], QueryConfig(None, None, None), substituter)
    return {
        example.id: example.hint.parts[0][1]
        for group, example in builder.build_queries([], examples, [])
        if group.condition == MISMATCHED_HINT
    }


def count_trace_events(examples):
    """Return the number of calls, lines and returns that Python executes to build the queries."""
    event_count, previous_tracer = 0, sys.gettrace()

    def count_event(*_):
        nonlocal event_count
        event_count += 1
        return count_event

    sys.settrace(count_event)
    try:
        sample_foreign_hints(examples)
    finally:
        sys.settrace(previous_tracer)
    return event_count


@pytest.mark.parametrize("template", ["to rest {}", "to rest"])
def test_build_queries_does_linear_work(template):
    small_count, large_count = (
        count_trace_events(build_examples(map(template.format, range(size)))) for size in (50, 400)
    )
    assert large_count < 8.4 * small_count


def test_foreign_hint_finds_the_only_different_answer():
    hints = sample_foreign_hints(build_examples(["to rest"] * 200 + ["to eat"]))
    assert hints == {f"item {index}": "to eat" for index in range(200)} | {"item 200": "to rest"}


def test_foreign_hint_is_never_from_the_same_story_or_another_relation():
    first, second = (example.story for example in build_examples(["", ""]))
    examples = [
        Example("a", first, 0, "xWant", ("to rest",)),
        Example("b", first, 0, "xWant", ("to eat",)),
        Example("c", second, 0, "xNeed", ("to train",)),
    ]
    assert sample_foreign_hints(examples) == {}

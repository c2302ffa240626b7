"""The inputs that every model of an experiment decodes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from random import Random
from typing import NamedTuple

from hinting.core.config import BaseConfig, bounded_field
from hinting.core.datatypes import Example, Hint, Story, select_stable_subset
from hinting.evaluation.predictions import (
    ANTONYMS,
    GOLD_HINT,
    KEYWORDS,
    MISMATCHED_HINT,
    SYNONYMS,
    QueryGroup,
)
from hinting.hints.transforms import WordSubstituter, keep_keywords
from hinting.tasks.base import Task

_PROBE_KEYWORD_COUNT = 2
_MAX_REJECTED_DRAWS = 32


@dataclass(frozen=True)
class QueryConfig(BaseConfig):
    max_validation: int | None = bounded_field(ge=1)
    max_test: int | None = bounded_field(ge=1)
    max_control: int | None = bounded_field(ge=1)


class Query(NamedTuple):
    group: QueryGroup
    example: Example


class _AnswerPool:
    """The test set's answers to one relation. Sampling takes no longer for a larger pool."""

    def __init__(self) -> None:
        self._answers: list[tuple[str, Story]] = []
        self._stories_by_text: dict[str, set[Story]] = defaultdict(set)

    def add_answer(self, text: str, story: Story) -> None:
        self._answers.append((text, story))
        self._stories_by_text[text].add(story)

    def iter_foreign_texts(self, story: Story, rng: Random) -> Iterator[str]:
        """Yield random answers of stories other than `story`, and then each distinct one."""
        draws = (rng.choice(self._answers) for _ in range(_MAX_REJECTED_DRAWS))
        return chain(
            (text for text, source in draws if source != story),
            (text for text, sources in self._stories_by_text.items() if sources != {story}),
        )


@dataclass(frozen=True)
class QueryBuilder:
    task: Task
    config: QueryConfig
    substituter: WordSubstituter

    def build_queries(
        self,
        validation: Sequence[Example],
        test: Sequence[Example],
        showcase: Sequence[Example],
        extra_tests: Mapping[str, Sequence[Example]] | None = None,
    ) -> Iterator[Query]:
        """Yield unhinted and hinted queries.

        Args:
            showcase: The examples whose outputs the report quotes.
            extra_tests: Other test sets by split name, which are queried without hints.
        """
        validation = select_stable_subset(validation, self.config.max_validation)
        for split, examples in (("validation", validation), ("showcase", showcase)):
            for example in examples:
                yield Query(QueryGroup(split), example)
                hinted = example.with_hint(self._build_gold_hint(example))
                yield Query(QueryGroup(split, GOLD_HINT), hinted)
        for split, examples in {"test": test, **(extra_tests or {})}.items():
            for example in select_stable_subset(examples, self.config.max_test):
                yield Query(QueryGroup(split), example)
        pools = defaultdict[str, _AnswerPool](_AnswerPool)
        for example in test:
            ((_, text),) = self._build_gold_hint(example).parts
            pools[example.relation].add_answer(text, example.story)
        for example in select_stable_subset(test, self.config.max_control):
            for condition, parts in self.task.control_conditions.items():
                hint = Hint.from_assertion(self.task.parse_reference(example), parts)
                for constrained in (False, True):
                    yield Query(QueryGroup("test", condition, constrained), example.with_hint(hint))
            for probe, hint in self._build_probe_hints(example, pools[example.relation]).items():
                yield Query(QueryGroup("test", probe), example.with_hint(hint))

    def _build_probe_hints(self, example: Example, pool: _AnswerPool) -> dict[str, Hint]:
        """Return the hint of each probe, omitting those that would repeat the gold hint."""
        gold, rng = self._build_gold_hint(example), Random(example.id)
        hints = {
            MISMATCHED_HINT: self._sample_mismatched_hint(example, gold, pool, rng),
            SYNONYMS: self.substituter.substitute_words(gold, "syn", example.story, rng),
            ANTONYMS: self.substituter.substitute_words(gold, "ant", example.story, rng),
            KEYWORDS: keep_keywords(gold, _PROBE_KEYWORD_COUNT, rng),
        }
        return {GOLD_HINT: gold} | {probe: hint for probe, hint in hints.items() if hint != gold}

    def _build_gold_hint(self, example: Example) -> Hint:
        part = self.task.get_inferred_part(example)
        return Hint.from_assertion(self.task.parse_reference(example), [part])

    def _sample_mismatched_hint(
        self, example: Example, gold: Hint, pool: _AnswerPool, rng: Random
    ) -> Hint:
        """Return another story's answer to the same relation that is no reference of `example`."""
        ((part, gold_text),) = gold.parts
        parsed = (self.task.parse_output(example, reference) for reference in example.references)
        references = {assertion[part] for assertion in parsed if assertion}
        texts = pool.iter_foreign_texts(example.story, rng)
        text = next((text for text in texts if text not in references), gold_text)
        return replace(gold, parts=((part, text),))

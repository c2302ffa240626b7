"""The inputs that every model of an experiment decodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from hinting.core.config import BaseConfig, bounded_field
from hinting.core.datatypes import Example, Hint, select_stable_subset
from hinting.evaluation.conditions import (
    CONDITIONS,
    ConditionContext,
    build_own_hint,
    list_conditions,
)
from hinting.evaluation.predictions import GOLD_HINT, QueryGroup
from hinting.hints.transforms import WordSubstituter
from hinting.tasks.base import Task


@dataclass(frozen=True)
class QueryConfig(BaseConfig):
    max_validation: int | None = bounded_field(ge=1)
    max_test: int | None = bounded_field(ge=1)
    max_control: int | None = bounded_field(ge=1)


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
    ) -> Iterator[tuple[QueryGroup, Example]]:
        """Yield unhinted and hinted queries.

        Args:
            showcase: The examples whose outputs the report quotes.
            extra_tests: Other test sets by split name, which are queried without hints.
        """
        validation = select_stable_subset(validation, self.config.max_validation)
        for split, examples in (("validation", validation), ("showcase", showcase)):
            for example in examples:
                yield QueryGroup(split), example
                hinted = example.with_hint(build_own_hint(self.task, example))
                yield QueryGroup(split, GOLD_HINT), hinted
        for split, examples in {"test": test, **(extra_tests or {})}.items():
            for example in select_stable_subset(examples, self.config.max_test):
                yield QueryGroup(split), example
        context = ConditionContext(self.task, test, self.substituter)
        for example in select_stable_subset(test, self.config.max_control):
            for condition, parts in self.task.control_conditions.items():
                hint = Hint.from_assertion(self.task.parse_reference(example), parts)
                for constrained in (False, True):
                    yield QueryGroup("test", condition, constrained), example.with_hint(hint)
            rng = Random(example.id)
            for name, (build_hint, *_) in list_conditions(self.task).items():
                if result := build_hint(example, rng, context):
                    if not isinstance(result, Hint):
                        result = self.task.build_hint(result, CONDITIONS.describe_entry(name))
                    yield QueryGroup("test", name), example.with_hint(result)

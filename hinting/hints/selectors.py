"""The method: which training examples get a hint, and which parts of the answer it holds."""

import logging
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import NamedTuple

from hinting.core.datatypes import Assertion, Example
from hinting.core.errors import HintingError
from hinting.core.paths import Run
from hinting.core.registry import Registry
from hinting.hints.config import BASELINE_VARIANT, PLAIN_HINT_VARIANT, HintConfig
from hinting.hints.transforms import REWORDINGS, WordSubstituter, keep_keywords
from hinting.tasks.base import Task

logger = logging.getLogger(__name__)


class SelectorContext(NamedTuple):
    task: Task
    hint: HintConfig
    """The `hint` section of `params.yaml`."""


Selector = Callable[[Example, float, Random, SelectorContext], Assertion | None]
"""Returns the text of each hinted part, or None. The float goes from 0 to 1 over all epochs."""


class Variant(NamedTuple):
    """A value of `configs`: a selector, and the keys of `REWORDINGS` that its hints may get."""

    selector: Selector
    rewordings: Sequence[str]


VARIANTS = Registry[Variant]("configuration", __name__)


def register_selector(
    name: str, *, rewordings: Sequence[str] = (), model: str | None = None
) -> Callable[[Selector], Selector]:
    """Return a decorator that adds the configuration `name`. `model` is one that it loads."""

    def register(selector: Selector) -> Selector:
        VARIANTS.add_entry(name, Variant(selector, rewordings), model)
        return selector

    return register


@register_selector(BASELINE_VARIANT)
def select_nothing(
    example: Example, progress: float, rng: Random, context: SelectorContext
) -> None:
    return None


@register_selector("hint_syn_ant", rewordings=["syn", "ant"])
@register_selector("hint_ant", rewordings=["ant"])
@register_selector("hint_syn", rewordings=["syn"])
@register_selector(PLAIN_HINT_VARIANT)
def select_random_parts(
    example: Example, progress: float, rng: Random, context: SelectorContext
) -> Assertion | None:
    """The paper's selector: with probability `hint.p`, some parts of the answer, but never all."""
    task, config = context
    parts = get_hintable_parts(task, config.parts)
    max_size = min(len(task.parts) - 1, config.max_parts or len(task.parts), len(parts))
    # Parts are sampled for every example, so that a higher `p` only adds hints.
    names = rng.sample(parts, rng.randint(1, max_size))
    if rng.random() >= config.get_hint_probability(progress):
        return None
    answer = task.parse_reference(example)
    return {name: answer[name] for name in names}


def generate_hinted_epochs(
    task: Task,
    examples: Sequence[Example],
    run: Run,
    config: HintConfig,
    substituter: WordSubstituter | None,
    epochs: int,
) -> Iterator[tuple[int, Example]]:
    """Yield (epoch, example) for every epoch from 1, shuffled and with newly selected hints.

    Each kind of choice has its own random stream, so the variants of one seed share their example
    order, and those with one selector share their hints. Only rewordings need `substituter`.
    """
    (selector, kinds), source = VARIANTS[run.variant], VARIANTS.describe_entry(run.variant)
    if unknown := [kind for kind in kinds if kind not in REWORDINGS]:
        raise HintingError(f"{source} has the unknown rewording {unknown[0]!r}")
    context, last_index = SelectorContext(task, config), max(epochs * len(examples) - 1, 1)
    for epoch in range(1, epochs + 1):
        order_rng, hint_rng, substitution_rng, keyword_rng = (
            Random(f"{stream} {run.seed} {epoch}")
            for stream in ("order", "hints", "swaps", "words")
        )
        shuffled = order_rng.sample(examples, len(examples))
        for index, example in enumerate(shuffled, (epoch - 1) * len(examples)):
            if not (parts := selector(example, index / last_index, hint_rng, context)):
                yield epoch, example
                continue
            hint = task.build_hint(parts, source, config.position)
            if config.keywords:
                hint = keep_keywords(hint, config.keywords, keyword_rng)
            if kinds and substituter and substitution_rng.random() < config.swap_p:
                kind = substitution_rng.choice(kinds)
                hint = substituter.substitute_words(hint, kind, example.story, substitution_rng)
            yield epoch, example.with_hint(hint)


def get_hintable_parts(task: Task, requested: Sequence[str] | None) -> list[str]:
    """Return the parts of `task` that `requested` names, or all of them if it names none."""
    matches = [part for part in task.parts if get_part_aliases(part) & set(requested or ())]
    return matches or list(task.parts)


def warn_of_unmatched_parts(experiment: str, task: Task, requested: Sequence[str] | None) -> None:
    """Log the parts that `experiment` hints, if its task lacks an entry of `requested`."""
    aliases = {alias for part in task.parts for alias in get_part_aliases(part)}
    if unmatched := [name for name in requested or () if name not in aliases]:
        logger.warning(
            "hint.parts: the task %s has no part %s, so the experiment %s hints %s",
            task.name,
            " or ".join(unmatched),
            experiment,
            ", ".join(get_hintable_parts(task, requested)),
        )


def get_part_aliases(part: str) -> set[str]:
    """Return the names that select `part`: also `specific` and `subject` for `specific.subject`."""
    return {part, *part.split(".")}

"""The paper's augmentation: which examples get a hint, and which parts it contains."""

import logging
from collections.abc import Iterator, Sequence
from random import Random

from hinting.core.datatypes import Example, Hint
from hinting.core.paths import Run
from hinting.hints.config import BASELINE_VARIANT, HINT_VARIANTS, HintConfig
from hinting.hints.transforms import WordSubstituter, keep_keywords
from hinting.tasks.base import Task

logger = logging.getLogger(__name__)


def generate_hinted_epochs(
    task: Task,
    examples: Sequence[Example],
    run: Run,
    config: HintConfig,
    substituter: WordSubstituter,
    epochs: int,
) -> Iterator[tuple[int, Example]]:
    """Yield (epoch, example) for every epoch from 1, shuffled and with newly sampled hints.

    Each kind of choice has its own random stream, so the variants of one seed share their example
    order, and the hinted variants share their hints.
    """
    hintable_parts, kinds = get_hintable_parts(task, config.parts), HINT_VARIANTS[run.config]
    max_size = min(len(task.parts) - 1, config.max_parts or len(task.parts), len(hintable_parts))
    last_index = max(epochs * len(examples) - 1, 1)
    for epoch in range(1, epochs + 1):
        order_rng, hint_rng, substitution_rng, keyword_rng = (
            Random(f"{stream} {run.seed} {epoch}")
            for stream in ("order", "hints", "swaps", "words")
        )
        shuffled = order_rng.sample(examples, len(examples))
        for index, example in enumerate(shuffled, (epoch - 1) * len(examples)):
            # Parts are sampled for every example, so that a higher `p` only adds hints.
            names = hint_rng.sample(hintable_parts, hint_rng.randint(1, max_size))
            probability = config.get_hint_probability(index / last_index)
            if hint_rng.random() >= probability or run.config == BASELINE_VARIANT:
                yield epoch, example
                continue
            hint = Hint.from_assertion(task.parse_reference(example), names, config.position)
            if config.keywords:
                hint = keep_keywords(hint, config.keywords, keyword_rng)
            if kinds and substitution_rng.random() < config.swap_p:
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

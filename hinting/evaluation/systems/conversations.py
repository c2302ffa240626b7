"""The messages that ask an instruction-tuned model a query. They need no model or tokenizer."""

from collections.abc import Sequence
from functools import cache
from typing import Self

from hinting.core.datatypes import Example, Hint, select_stable_subset
from hinting.core.errors import HintingError
from hinting.core.paths import ExperimentPaths
from hinting.data.io.parquet import read_examples, read_unique_values
from hinting.evaluation.systems.prompt_config import PLACEHOLDER, PromptConfig
from hinting.tasks.base import MAX_STORY_SENTENCES, Task

Message = dict[str, str]
"""It has a `role` and a `content`."""


class ConversationBuilder:
    """Fills `config.prompt`, after the system prompt and `config.shots` examples of `train`.

    The examples have the query's relation if there are enough, and hints for the same parts as
    the query.
    """

    def __init__(self, task: Task, config: PromptConfig, train: Sequence[Example]) -> None:
        self.config = config
        self._task = task
        self._template = (config.prompt or "").strip()
        self._train = select_stable_subset(train, None)
        self._get_shots = cache(self._select_shots)

    @classmethod
    def from_experiment(cls, task: Task, config: PromptConfig, paths: ExperimentPaths) -> Self:
        has_several_relations = len(read_unique_values(paths.queries, "relation")) > 1
        if has_several_relations and "{relation}" not in (config.prompt or ""):
            raise HintingError("`prompt` lacks {relation}, and the data has several relations")
        train = read_examples(paths.get_split_path("train")) if config.shots else []
        return cls(task, config, train)

    def build_messages(self, example: Example) -> list[Message]:
        system_prompt = (self.config.system_prompt or "").strip()
        turns = [("system", system_prompt)] if system_prompt else []
        hinted_parts = [name for name, _ in example.hint.parts] if example.hint else []
        for shot in self._get_shots(example.relation):
            if hinted_parts:
                reference = self._task.parse_reference(shot)
                shot = shot.with_hint(Hint.from_assertion(reference, hinted_parts))
            turns.append(("user", fill_template(self._task, self._template, shot)))
            turns.append(("assistant", self._task.format_target(shot)))
        turns.append(("user", fill_template(self._task, self._template, example)))
        return [{"role": role, "content": content} for role, content in turns]

    def _select_shots(self, relation: str) -> list[Example]:
        return sorted(self._train, key=lambda shot: shot.relation != relation)[: self.config.shots]


def fill_template(task: Task, template: str, example: Example) -> str:
    """Return `template` for `example`, with at most `MAX_STORY_SENTENCES` sentences."""
    relation = task.relations.get(example.relation)
    hint_parts = example.hint.parts if example.hint else ()
    needs_part_names = len(task.generated_parts) > 1
    values = {
        "story": " ".join(example.crop_to_window(MAX_STORY_SENTENCES).story.sentences),
        "sentence": example.sentence,
        "relation": relation.description if relation else example.relation,
        "hint": "; ".join(
            f"{name}: {text}" if needs_part_names else text for name, text in hint_parts
        ),
    }
    lines = [line for line in template.splitlines() if hint_parts or "{hint}" not in line]
    return PLACEHOLDER.sub(lambda match: values[match[1]], "\n".join(lines))

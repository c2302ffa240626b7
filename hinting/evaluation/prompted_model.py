"""An instruction-tuned model that answers a task's queries from a zero- or few-shot prompt."""

from collections.abc import Sequence
from functools import cache

from hinting.core.datatypes import Example, Hint, select_stable_subset
from hinting.evaluation.system_config import PLACEHOLDER
from hinting.modeling.config import ModelConfig
from hinting.modeling.device import DeviceConfig
from hinting.modeling.language_model import TokenIds
from hinting.modeling.precision import prepare_for_inference
from hinting.modeling.pretrained import load_pretrained
from hinting.modeling.prompts import PromptBuilder
from hinting.modeling.task_model import TaskModel
from hinting.tasks.base import MAX_STORY_SENTENCES, Task


class PromptedModel(TaskModel):
    def decode(self, token_ids: TokenIds) -> str:
        """Return the first line, after which a causal model tends to write another example."""
        text = self.tokenizer.decode(token_ids, clean_up_tokenization_spaces=False)
        return " ".join(text.strip().partition("\n")[0].split())


class InstructionPromptBuilder(PromptBuilder):
    """Fills `template`, after `shot_count` answered examples of `train`.

    The examples have the query's relation if there are enough, and hints for the same parts as
    the query. A tokenizer's chat template, if it has one, turns them into a conversation.
    """

    def __init__(
        self, model: TaskModel, template: str, train: Sequence[Example], shot_count: int
    ) -> None:
        super().__init__(
            model.task, model.tokenizer, model.is_encoder_decoder, model.config.max_input_tokens
        )
        self._template = template.strip()
        self._train = select_stable_subset(train, None) if shot_count else []
        self._shot_count = shot_count
        self._get_shots = cache(self._select_shots)

    def _select_shots(self, relation: str) -> list[Example]:
        return sorted(self._train, key=lambda shot: shot.relation != relation)[: self._shot_count]

    def _format_window(self, example: Example, window_size: int) -> str:
        hinted_parts = [name for name, _ in example.hint.parts] if example.hint else []
        turns = []
        for shot in self._get_shots(example.relation):
            if hinted_parts:
                shot = shot.with_hint(
                    Hint.from_assertion(self._task.parse_reference(shot), hinted_parts)
                )
            question = fill_template(self._task, self._template, shot, MAX_STORY_SENTENCES)
            turns.append((question, self._task.format_target(shot)))
        question = fill_template(self._task, self._template, example, window_size)
        if self._tokenizer.chat_template:
            text = self._format_chat([*(text for turn in turns for text in turn), question])
        else:
            text = "\n\n".join([*map(" ".join, turns), question])
        return self.get_oov_mapper(example).replace_oov_words(text)

    def _format_chat(self, texts: Sequence[str]) -> str:
        tokenizer = self._tokenizer
        messages = [
            {"role": "assistant" if index % 2 else "user", "content": text}
            for index, text in enumerate(texts)
        ]
        chat = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        adds_bos = tokenizer.encode("")[:1] == [tokenizer.bos_token_id]
        return str(chat.removeprefix(tokenizer.bos_token) if adds_bos else chat)


def fill_template(task: Task, template: str, example: Example, window_size: int) -> str:
    """Return `template` for `example`, with at most `window_size` sentences of its story."""
    relation = task.relations.get(example.relation)
    hint_parts = example.hint.parts if example.hint else ()
    needs_part_names = len(task.generated_parts) > 1
    values = {
        "story": " ".join(example.crop_to_window(window_size).story.sentences),
        "sentence": example.sentence,
        "relation": relation.description if relation else example.relation,
        "hint": "; ".join(
            f"{name}: {text}" if needs_part_names else text for name, text in hint_parts
        ),
    }
    lines = [line for line in template.splitlines() if hint_parts or "{hint}" not in line]
    return PLACEHOLDER.sub(lambda match: values[match[1]], "\n".join(lines))


def load_prompted_model(
    task: Task, config: ModelConfig, device_config: DeviceConfig
) -> PromptedModel:
    """Load `config.pretrained` as it is, without the special tokens of `task`."""
    hf_model, tokenizer = load_pretrained(config.pretrained)
    hf_model = prepare_for_inference(hf_model, device_config)
    model = PromptedModel(hf_model, tokenizer, config, task.name)
    model.device_config = device_config
    return model

"""An instruction-tuned model that answers a task's queries from a zero- or few-shot prompt."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from itertools import chain

from hinting.core.datatypes import Example, Hint, select_stable_subset
from hinting.core.errors import HintingError
from hinting.evaluation.systems.answer_extraction import REASONING_TAGS
from hinting.evaluation.systems.system_config import PLACEHOLDER
from hinting.modeling.config import ModelConfig
from hinting.modeling.device import DeviceConfig
from hinting.modeling.language_model import TokenIds, encode_texts
from hinting.modeling.precision import prepare_for_inference
from hinting.modeling.pretrained import check_causal_attention, load_pretrained
from hinting.modeling.prompts import PromptBuilder
from hinting.modeling.task_model import TaskModel
from hinting.tasks.base import MAX_STORY_SENTENCES, RESERVED_CHARACTERS, Task

_CURRENT_TIME_PATTERN = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_CHAT_TEMPLATE_DATE = datetime(2024, 7, 26)
"""Replaces the current time in a chat template. It is the default date of Llama 3's templates."""


class PromptedModel(TaskModel):
    """A pretrained model, whose unconstrained tokens are those of transformers' `generate`."""

    separator_characters = f"{RESERVED_CHARACTERS}\n"

    def __post_init__(self) -> None:
        super().__post_init__()
        # A chat model's end-of-turn token may differ from the tokenizer's EOS token.
        declared_ids = self.hf_model.generation_config.eos_token_id
        declared_ids = [declared_ids] if isinstance(declared_ids, int) else declared_ids or []
        self.stop_token_ids = sorted({self.eos_token_id, *declared_ids})

    def get_free_suppressed_token_ids(self) -> TokenIds:
        """Return no token: added tokens such as `<think>` are part of the model's own output."""
        return []

    def decode_free_output(self, token_ids: TokenIds) -> str:
        """Return the text with its whitespace, and without special tokens except reasoning tags."""
        special_ids = {
            token_id
            for token_id, token in self.tokenizer.added_tokens_decoder.items()
            if token.special and token.content not in REASONING_TAGS
        }
        text_ids = [token_id for token_id in token_ids if token_id not in special_ids]
        return str(self.tokenizer.decode(text_ids, clean_up_tokenization_spaces=False))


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

    def build_prompt(self, example: Example) -> str:
        """Return the exact input. Neither the story nor the shots are ever truncated."""
        hinted_parts = [name for name, _ in example.hint.parts] if example.hint else []
        turns = []
        for shot in self._get_shots(example.relation):
            if hinted_parts:
                shot = shot.with_hint(
                    Hint.from_assertion(self._task.parse_reference(shot), hinted_parts)
                )
            question = fill_template(self._task, self._template, shot)
            turns.append((question, self._task.format_target(shot)))
        question = fill_template(self._task, self._template, example)
        replace_oov_words = self.get_oov_mapper(example).replace_oov_words
        if self._tokenizer.chat_template:
            return self._format_chat(list(map(replace_oov_words, chain(*turns, [question]))))
        return replace_oov_words("\n\n".join([*map(" ".join, turns), question]))

    def encode_inputs(self, examples: Sequence[Example]) -> list[TokenIds]:
        """Return each prompt's token ids, or raise if the longest exceeds `max_input_tokens`."""
        prompts = list(map(self.build_prompt, examples))
        # A chat template writes its own special tokens.
        sources = encode_texts(self._tokenizer, prompts, not self._tokenizer.chat_template)
        lengths = list(map(len, sources))
        if (max_length := max(lengths, default=0)) > self._max_input_tokens:
            raise HintingError(
                f"the longest prompt, of {examples[lengths.index(max_length)].id}, has "
                f"{max_length} tokens with shots={self._shot_count}, and max_input_tokens is "
                f"{self._max_input_tokens}; raise max_input_tokens, or shorten the prompt"
            )
        return sources

    def _select_shots(self, relation: str) -> list[Example]:
        return sorted(self._train, key=lambda shot: shot.relation != relation)[: self._shot_count]

    def _format_chat(self, texts: Sequence[str]) -> str:
        messages = [
            {"role": "assistant" if index % 2 else "user", "content": text}
            for index, text in enumerate(texts)
        ]
        chat_template = _CURRENT_TIME_PATTERN.sub(
            lambda match: json.dumps(_CHAT_TEMPLATE_DATE.strftime(match[2])),
            self._tokenizer.get_chat_template(),
        )
        chat = self._tokenizer.apply_chat_template(
            messages, chat_template=chat_template, tokenize=False, add_generation_prompt=True
        )
        return str(chat)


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


def load_prompted_model(
    task: Task, config: ModelConfig, device_config: DeviceConfig
) -> PromptedModel:
    """Load `config.pretrained` as it is, without the special tokens of `task`."""
    hf_model, tokenizer = load_pretrained(config.pretrained)
    check_causal_attention(hf_model, config.pretrained)
    hf_model = prepare_for_inference(hf_model, device_config)
    model = PromptedModel(hf_model, tokenizer, config, task.name)
    model.device_config = device_config
    return model

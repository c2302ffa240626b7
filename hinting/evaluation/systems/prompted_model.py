"""An instruction-tuned model that answers a task's queries from a zero- or few-shot prompt."""

from collections.abc import Sequence

from hinting.core.datatypes import Example
from hinting.core.errors import HintingError
from hinting.evaluation.systems.answer_extraction import REASONING_TAGS
from hinting.evaluation.systems.conversations import ConversationBuilder, Message
from hinting.modeling.chat import format_chat
from hinting.modeling.config import ModelConfig
from hinting.modeling.device import DeviceConfig
from hinting.modeling.language_model import TokenIds, encode_texts
from hinting.modeling.precision import prepare_for_inference
from hinting.modeling.pretrained import check_causal_attention, load_pretrained
from hinting.modeling.prompts import PromptBuilder
from hinting.modeling.task_model import TaskModel
from hinting.tasks.base import RESERVED_CHARACTERS, Task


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
    """Formats a conversation with the tokenizer's chat template, or else as plain paragraphs."""

    def __init__(self, model: TaskModel, conversations: ConversationBuilder) -> None:
        super().__init__(
            model.task, model.tokenizer, model.is_encoder_decoder, model.config.max_input_tokens
        )
        self._conversations = conversations

    def build_prompt(self, example: Example) -> str:
        """Return the exact input. Neither the story nor the shots are ever truncated."""
        replace_oov_words = self.get_oov_mapper(example).replace_oov_words
        messages = [
            message | {"content": replace_oov_words(message["content"])}
            for message in self._conversations.build_messages(example)
        ]
        if self._tokenizer.chat_template:
            return self._format_chat(messages)
        text = "".join(
            (" " if m["role"] == "assistant" else "\n\n") + m["content"] for m in messages
        )
        return text.removeprefix("\n\n")

    def encode_inputs(self, examples: Sequence[Example]) -> list[TokenIds]:
        """Return each prompt's token ids, or raise if the longest exceeds `max_input_tokens`."""
        prompts = list(map(self.build_prompt, examples))
        # A chat template writes its own special tokens.
        sources = encode_texts(self._tokenizer, prompts, not self._tokenizer.chat_template)
        lengths = list(map(len, sources))
        if (max_length := max(lengths, default=0)) > self._max_input_tokens:
            raise HintingError(
                f"the longest prompt, of {examples[lengths.index(max_length)].id}, has "
                f"{max_length} tokens with shots={self._conversations.config.shots}, and "
                f"max_input_tokens is {self._max_input_tokens}; raise it, or shorten the prompt"
            )
        return sources

    def _format_chat(self, messages: list[Message]) -> str:
        chat = format_chat(self._tokenizer, messages)
        if messages[0]["role"] == "system" and messages[0]["content"] not in chat:
            raise HintingError("the chat template omits `system_prompt`; move it to `prompt`")
        return chat


def load_prompted_model(
    task: Task, config: ModelConfig, device_config: DeviceConfig
) -> PromptedModel:
    """Load `config.pretrained` as it is, without the special tokens of `task`."""
    hf_model, tokenizer = load_pretrained(config.pretrained, precision=device_config.precision)
    check_causal_attention(hf_model, config.pretrained)
    hf_model = prepare_for_inference(hf_model, device_config)
    model = PromptedModel(hf_model, tokenizer, config, task.name)
    model.device_config = device_config
    return model

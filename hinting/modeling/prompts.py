"""From examples to the exact text that a model reads and is trained to write."""

from collections.abc import Sequence
from functools import lru_cache, partial

from hinting.core.datatypes import Example
from hinting.core.input_errors import InputError
from hinting.modeling.chat import ChatFormat, derive_chat_format
from hinting.modeling.language_model import TokenIds, TrainingText, encode_texts
from hinting.modeling.oov import OovWordMapper, substitute_character
from hinting.modeling.pretrained import Tokenizer
from hinting.tasks.base import MAX_STORY_SENTENCES, Task

_SEPARATOR_TOKEN = "<|sep|>"
"""Ends the input of a causal model."""
_SAFE_LENGTH_FRACTION = 0.75
"""An input fits if its words, tokenized one by one, take at most this fraction of the limit.

That sum is cached, and is within a few tokens of the real length, whose computation is slow.
"""


def list_special_tokens(task: Task, is_encoder_decoder: bool, chat: bool = False) -> list[str]:
    return [*task.special_tokens, *([] if is_encoder_decoder or chat else [_SEPARATOR_TOKEN])]


def wrap_input(
    task: Task, text: str, is_encoder_decoder: bool, chat_format: ChatFormat | None
) -> str:
    """Return `text`, from `Task.format_input`, as a model of this kind reads it."""
    if chat_format:
        return chat_format.before_question + text + chat_format.after_question
    return task.seq2seq_prefix + text if is_encoder_decoder else f"{text} {_SEPARATOR_TOKEN}"


class PromptBuilder:
    """`tokenizer` must already contain the tokens of `list_special_tokens`."""

    def __init__(
        self,
        task: Task,
        tokenizer: Tokenizer,
        is_encoder_decoder: bool,
        max_input_tokens: int,
        chat: bool = False,
    ) -> None:
        self._task = task
        self._tokenizer = tokenizer
        self._is_encoder_decoder = is_encoder_decoder
        self._max_input_tokens = max_input_tokens
        self._chat_format = derive_chat_format(tokenizer) if chat else None
        self._substitute = lru_cache(maxsize=4096)(partial(substitute_character, tokenizer))
        self._count_word_tokens = lru_cache(maxsize=2**17)(partial(_count_word_tokens, tokenizer))
        self._unhinted_texts: dict[Example, TrainingText] = {}
        self._prompt_lengths: dict[str, int] = {}

    def get_oov_mapper(self, example: Example) -> OovWordMapper:
        hint_texts = (text for _, text in example.hint.parts) if example.hint else ()
        texts = (*example.crop_to_window(MAX_STORY_SENTENCES).story.sentences, *hint_texts)
        return OovWordMapper(" ".join(texts), self._substitute)

    def build_prompt(self, example: Example) -> str:
        """Return the exact input. If it is too long, outer sentences are dropped until it fits.

        Raises:
            InputError: If the target sentence and the hint alone exceed `max_input_tokens`.
        """
        for window_size in range(MAX_STORY_SENTENCES, 0, -1):
            text = self._format_window(example, window_size)
            estimated_length = sum(map(self._count_word_tokens, text.split(" ")))
            if estimated_length <= _SAFE_LENGTH_FRACTION * self._max_input_tokens:
                return text
            if (length := len(self._encode_prompts([text])[0])) <= self._max_input_tokens:
                return text
        [unhinted_ids] = self._encode_prompts([self._format_window(example.with_hint(None), 1)])
        raise InputError(
            f"{example.id}: its sentence and hint alone take {length} tokens, "
            f"and the model's max_input_tokens is {self._max_input_tokens}",
            "input_too_long",
            sentence_number=example.sentence_index + 1,
            fits_without_hint=len(unhinted_ids) <= self._max_input_tokens,
        )

    def build_target(self, example: Example) -> str:
        return self.get_oov_mapper(example).replace_oov_words(self._task.format_target(example))

    def encode_inputs(self, examples: Sequence[Example]) -> list[TokenIds]:
        """Return the token ids of each example's `build_prompt`, tokenized as one batch."""
        return self._encode_prompts(list(map(self.build_prompt, examples)))

    def build_training_texts(self, examples: Sequence[Example]) -> list[TrainingText]:
        """Return the input and target of each example. Unhinted ones are cached across calls."""
        unhinted = [example.with_hint(None) for example in examples]
        self._cache_texts([e for e in dict.fromkeys(unhinted) if e not in self._unhinted_texts])
        texts = map(self._unhinted_texts.__getitem__, unhinted)
        return [
            text._replace(input=self.build_prompt(example), target=self.build_target(example))
            if example.hint
            else text
            for example, text in zip(examples, texts, strict=True)
        ]

    def count_fitting_inputs(self, examples: Sequence[Example]) -> int:
        """Return how many of `examples` fit `max_input_tokens` without losing a sentence."""
        texts = [self._format_window(example, MAX_STORY_SENTENCES) for example in examples]
        return sum(len(ids) <= self._max_input_tokens for ids in self._encode_prompts(texts))

    def _encode_prompts(self, texts: list[str]) -> list[TokenIds]:
        # A chat template writes its own special tokens.
        return encode_texts(self._tokenizer, texts, add_special_tokens=not self._chat_format)

    def _cache_texts(self, examples: Sequence[Example]) -> None:
        """Add `examples` to `_unhinted_texts`. An input that several share is tokenized once."""
        prompts = list(map(self.build_prompt, examples))
        uncounted = list({prompt for prompt in prompts if prompt not in self._prompt_lengths})
        lengths = map(len, self._encode_prompts(uncounted))
        self._prompt_lengths.update(zip(uncounted, lengths, strict=True))
        for example, prompt in zip(examples, prompts, strict=True):
            self._unhinted_texts[example] = TrainingText(
                prompt, self.build_target(example), self._prompt_lengths[prompt]
            )

    def _format_window(self, example: Example, window_size: int) -> str:
        text = self._task.format_input(example.crop_to_window(window_size))
        text = self.get_oov_mapper(example).replace_oov_words(text)
        return wrap_input(self._task, text, self._is_encoder_decoder, self._chat_format)


def _count_word_tokens(tokenizer: Tokenizer, word: str) -> int:
    return len(encode_texts(tokenizer, [f" {word}"], False)[0])

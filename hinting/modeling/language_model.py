"""A causal or sequence-to-sequence model with its tokenizer. It is independent of any task."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from hinting.core.errors import HintingError
from hinting.modeling.chat import derive_chat_format
from hinting.modeling.config import ModelConfig
from hinting.modeling.pretrained import HfModel, Tokenizer

TokenIds = list[int]


class TrainingText(NamedTuple):
    """The columns of a training set that the trainer reads."""

    input: str
    target: str
    unhinted_length: int
    """The number of tokens that `input` would have without its hint."""


def encode_texts(
    tokenizer: Tokenizer, texts: list[str], add_special_tokens: bool
) -> list[TokenIds]:
    """Tokenize `texts` without computing the offsets and masks of a plain tokenizer call."""
    backend = tokenizer.backend_tokenizer
    backend.no_padding()
    backend.no_truncation()
    encodings = backend.encode_batch_fast(texts, add_special_tokens=add_special_tokens)
    return [encoding.ids for encoding in encodings]


@dataclass(eq=False)
class LanguageModel:
    hf_model: HfModel
    tokenizer: Tokenizer
    config: ModelConfig
    task_name: str

    def __post_init__(self) -> None:
        self.eos_token_id: int = self.tokenizer.eos_token_id
        self.stop_token_ids = [self.eos_token_id]
        """The tokens that end a generated output."""
        self.is_encoder_decoder: bool = self.hf_model.config.is_encoder_decoder
        self.target_prefix = "" if self.is_encoder_decoder else " "
        """A causal model's target continues its input, after a space."""
        if self.config.chat:
            self.target_prefix = derive_chat_format(self.tokenizer).before_answer

    @property
    def has_adapter(self) -> bool:
        """Whether `hf_model` is a `PeftModel`, as in training. Inference merges the adapter."""
        return hasattr(self.hf_model, "merge_and_unload")

    @property
    def decoder_start_token_id(self) -> int:
        return int(self.hf_model.generation_config.decoder_start_token_id)

    def encode_target_texts(self, texts: Sequence[str]) -> list[TokenIds]:
        """Return the token ids of each text and the end token, without truncation."""
        encoded = encode_texts(self.tokenizer, [self.target_prefix + text for text in texts], False)
        return [[*token_ids, self.eos_token_id] for token_ids in encoded]

    def decode(self, token_ids: TokenIds) -> str:
        text = self.tokenizer.decode(token_ids, clean_up_tokenization_spaces=False)
        return " ".join(text.split())

    def get_suppressed_token_ids(self) -> TokenIds:
        """Return the logit indices that are not text: special tokens and unused embedding rows."""
        unused = range(len(self.tokenizer), self.hf_model.get_output_embeddings().out_features)
        special = {*self.tokenizer.added_tokens_decoder, *self.tokenizer.all_special_ids, *unused}
        return sorted(special.difference(self.stop_token_ids))

    def check_position_limit(self, input_length: int, output_length: int) -> None:
        """Raise unless the model has position embeddings for sequences of these token counts."""
        lengths = input_length, output_length
        required = max(lengths) if self.is_encoder_decoder else sum(lengths)
        limit = getattr(self.hf_model.config, "max_position_embeddings", None) or required
        if required > limit:
            raise HintingError(
                f"{input_length} input tokens and {output_length} output tokens need {required} "
                f"positions, but {self.config.pretrained} has {limit}; "
                "lower max_input_tokens or max_target_tokens"
            )

    def pad_inputs(
        self, sources: Sequence[TokenIds], pad_to_multiple_of: int = 1
    ) -> dict[str, Any]:
        """Return the model's input arguments, each of shape [len(sources), padded_length]."""
        # The mask comes from the lengths, so the end token can pad without being masked itself.
        mask = self.pad_rows([[1] * len(source) for source in sources], 0, pad_to_multiple_of)
        input_ids = self.pad_rows(sources, self.eos_token_id, pad_to_multiple_of)
        arguments = {"input_ids": input_ids, "attention_mask": mask}
        if not self.is_encoder_decoder:
            arguments["position_ids"] = (mask.cumsum(1) - 1).clamp(0)
        return arguments

    def pad_rows(self, rows: Sequence[TokenIds], value: int, pad_to_multiple_of: int) -> Tensor:
        """Return shape [len(rows), padded_length] on the device. Causal models pad on the left."""
        length = math.ceil(max(map(len, rows)) / pad_to_multiple_of) * pad_to_multiple_of
        with_padding = ((row, [value] * (length - len(row))) for row in rows)
        padded = torch.tensor(
            [row + pad if self.is_encoder_decoder else pad + row for row, pad in with_padding]
        )
        if self.hf_model.device.type != "cuda":
            return padded.to(self.hf_model.device)
        # A copy from pageable memory would wait for the previous step's kernels.
        return padded.pin_memory().to(self.hf_model.device, non_blocking=True)

"""Running a model one token at a time, over a batch whose rows can be reordered or dropped."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from hinting.core.datatypes import Example
from hinting.generation.prefix_cache import (
    build_prefix_cache,
    plan_prefixes,
    supports_prefix_caching,
)
from hinting.generation.prompt_lookup import PromptLookupDecoder
from hinting.generation.t5_shared_cache import T5SharedCacheDecoder
from hinting.modeling.architectures import get_capabilities
from hinting.modeling.language_model import TokenIds
from hinting.modeling.task_model import TaskModel


class IncrementalDecoder(Protocol):
    logits: Tensor
    """The next-token logits, shape [rows, vocabulary_size]."""

    def reorder_cache(self, beam_indices: Tensor, same_inputs: bool) -> None:
        """Reorder the KV cache after a step of beam search.

        Args:
            beam_indices: The source row of each surviving beam, shape [inputs, num_beams].
            same_inputs: Whether every row still belongs to the same input, in which case the
                cross-attention cache stays as it is.
        """

    def decode_step(self, tokens: Tensor) -> None:
        """Append `tokens`, of shape [rows], and update `logits`."""


class Seq2SeqIncrementalDecoder:
    def __init__(self, model: TaskModel, sources: Sequence[TokenIds]) -> None:
        inputs = model.pad_inputs(sources)
        self._hf_model = model.hf_model
        self._mask = inputs["attention_mask"]
        self._encoder_states = self._hf_model.get_encoder()(**inputs).last_hidden_state
        self._cache: Any = None
        self.decode_step(self._mask.new_full((len(sources),), model.decoder_start_token_id))

    def reorder_cache(self, beam_indices: Tensor, same_inputs: bool) -> None:
        rows = beam_indices.flatten()
        self._cache.self_attention_cache.reorder_cache(rows)
        if not same_inputs:
            self._cache.cross_attention_cache.reorder_cache(rows)
            self._mask, self._encoder_states = self._mask[rows], self._encoder_states[rows]

    def decode_step(self, tokens: Tensor) -> None:
        output = self._hf_model(
            encoder_outputs=(self._encoder_states,),
            attention_mask=self._mask,
            decoder_input_ids=tokens[:, None],
            cache=self._cache,
            use_cache=True,
        )
        self.logits, self._cache = output.logits[:, -1], output.cache


class CausalIncrementalDecoder:
    def __init__(self, model: TaskModel, sources: Sequence[TokenIds]) -> None:
        inputs = model.pad_inputs(sources)
        self._hf_model = model.hf_model
        self._mask = inputs["attention_mask"]
        if supports_prefix_caching(self._hf_model) and (plan := plan_prefixes(sources)):
            inputs["cache"] = build_prefix_cache(model, plan, inputs["position_ids"])
            for name in ("input_ids", "position_ids"):
                inputs[name] = inputs[name][:, -plan.suffix_length :]
        output = self._hf_model(**inputs, logits_to_keep=1, use_cache=True)
        self.logits, self._cache = output.logits[:, -1], output.cache

    def reorder_cache(self, beam_indices: Tensor, same_inputs: bool) -> None:
        rows = beam_indices.flatten()
        self._cache.reorder_cache(rows)
        self._mask = self._mask[rows]

    def decode_step(self, tokens: Tensor) -> None:
        position_ids = self._mask.sum(1, keepdim=True)
        self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        self.logits = self._hf_model(
            input_ids=tokens[:, None],
            attention_mask=self._mask,
            position_ids=position_ids,
            cache=self._cache,
            use_cache=True,
        ).logits[:, -1]


def create_incremental_decoder(
    model: TaskModel, examples: Sequence[Example], sources: Sequence[TokenIds], num_beams: int
) -> IncrementalDecoder:
    """Return the fastest decoder for `sources`, which are the token ids of `examples`."""
    if len(sources) == num_beams == 1 and get_capabilities(model.hf_model).prompt_lookup:
        return PromptLookupDecoder(model, sources[0], examples[0])
    if model.hf_model.config.model_type == "t5":
        return T5SharedCacheDecoder(model, sources)
    if model.is_encoder_decoder:
        return Seq2SeqIncrementalDecoder(model, sources)
    return CausalIncrementalDecoder(model, sources)

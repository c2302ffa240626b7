"""Incremental T5 decoding with one KV cache shared by all beams of an input.

transformers stores the cross-attention keys and values once per beam, and copies the whole cache at
every step. Here each input is one batch row, its beams are that row's query positions, and an
attention mask restricts each beam to the cache slots of its ancestors.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface

from hinting.modeling.language_model import TokenIds
from hinting.modeling.pretrained import HfModel
from hinting.modeling.task_model import TaskModel

_ATTENTION_IMPLEMENTATION = "hinting_shared_beams"
_CACHE_GROWTH_STEPS = 12
_MIN_ENCODER_BATCH_SIZE, _MAX_ENCODER_BATCH_COUNT = 16, 20


@contextmanager
def _use_shared_cache_attention(hf_model: HfModel) -> Iterator[None]:
    """Enable the attention implementation that `T5SharedCacheDecoder` needs, until exit."""
    # `set_attn_implementation` visits every submodule, which is too slow for each step.
    config = hf_model.get_decoder().config
    original_implementation = config._attn_implementation
    config._attn_implementation = _ATTENTION_IMPLEMENTATION
    try:
        yield
    finally:
        config._attn_implementation = original_implementation


class T5SharedCacheDecoder:
    """An `IncrementalDecoder` for T5. It leaves the model unchanged between steps."""

    def __init__(self, model: TaskModel, sources: Sequence[TokenIds]) -> None:
        AttentionInterface.register(_ATTENTION_IMPLEMENTATION, _compute_attention)
        inputs = model.pad_inputs(sources)
        self._hf_model = model.hf_model
        self._encoder_states = _run_encoder(model, sources)
        self._encoder_mask = inputs["attention_mask"].bool()[:, None, None]
        self._cross_attention_cache: dict[Any, tuple[Tensor, ...]] = {}
        self._self_attention_cache: dict[Any, tuple[Tensor, ...]] = {}
        """Keys and values by module, [batch_size, num_heads, capacity, head_dim], left-aligned."""
        self._ancestor_mask = self._encoder_mask.new_zeros(len(sources), 1, 0)
        """True at each beam's ancestors, shape [batch_size, num_beams, slot_count]."""
        self._slot_positions = inputs["input_ids"].new_zeros(len(sources), 0)
        """Sequence position of each cache slot, shape [batch_size, slot_count]."""
        self._length = 0
        self._capacity = 1
        self.decode_step(
            inputs["input_ids"].new_full((len(sources),), model.decoder_start_token_id)
        )
        # The cross-attention keys and values are cached now, so a one-token stub is sufficient.
        self._encoder_states = self._encoder_states[:1, :1]

    def reorder_cache(self, beam_indices: Tensor, same_inputs: bool) -> None:
        """Select the beams to continue. The KV cache is copied only if inputs were removed.

        Args:
            beam_indices: Source row of each surviving beam, shape [batch_size, num_beams].
            same_inputs: Unused, as `beam_indices` determines which inputs remain.
        """
        batch_size, num_beams, _ = self._ancestor_mask.shape
        self._ancestor_mask = self._ancestor_mask.flatten(0, 1)[beam_indices]
        input_indices = beam_indices[:, 0] // num_beams
        if len(input_indices) < batch_size:
            self._encoder_mask = self._encoder_mask[input_indices]
            self._cross_attention_cache = {
                module: tuple(states[input_indices] for states in key_value)
                for module, key_value in self._cross_attention_cache.items()
            }
            self._compact_cache(input_indices)

    def decode_step(self, tokens: Tensor) -> None:
        """Append `tokens`, shape [batch_size * num_beams], and set `logits` for the next token."""
        batch_size, num_beams, slot_count = self._ancestor_mask.shape
        if slot_count + num_beams > self._capacity:
            self._compact_cache(torch.arange(batch_size, device=tokens.device))
        identity = torch.eye(num_beams, dtype=torch.bool, device=tokens.device)
        self._ancestor_mask = torch.cat(
            [self._ancestor_mask, identity.expand(batch_size, -1, -1)], dim=2
        )
        self._slot_positions = pad(self._slot_positions, (0, num_beams), value=self._length)
        self._length += 1
        with _use_shared_cache_attention(self._hf_model):
            self.logits: Tensor = self._hf_model(
                encoder_outputs=(self._encoder_states,),
                decoder_input_ids=tokens.view(batch_size, num_beams),
                use_cache=False,
                shared_cache=self,
            ).logits.flatten(0, 1)

    def update_cache(self, module: Any, *new_states: Tensor) -> tuple[Tensor, ...]:
        """Cache this step's keys and values for one attention module.

        Args:
            module: T5 self-attention or cross-attention module.
            *new_states: Keys and values, each [batch_size, num_heads, new_length, head_dim].

        Returns:
            All cached keys and values, each [batch_size, num_heads, key_length, head_dim], and an
            attention mask that broadcasts to [batch_size, num_heads, num_beams, key_length].
        """
        if not module.is_causal:
            if module not in self._cross_attention_cache:
                self._cross_attention_cache[module] = tuple(
                    states.contiguous() for states in new_states
                )
            return *self._cross_attention_cache[module], self._encoder_mask
        if module.has_relative_attention_bias:  # All layers share the first layer's bias.
            position_bias = module.compute_bias(1, self._length, past_seen_tokens=self._length - 1)
            slot_bias = position_bias[0, :, 0][:, self._slot_positions].transpose(0, 1)
            self._attention_bias = torch.where(
                self._ancestor_mask[:, None], slot_bias[:, :, None], -torch.inf
            )
        _, num_beams, slot_count = self._ancestor_mask.shape
        buffers = self._self_attention_cache.setdefault(module, new_states)
        for buffer, states in zip(buffers, new_states, strict=True):
            buffer[:, :, slot_count - num_beams : slot_count] = states
        return *(buffer[:, :, :slot_count] for buffer in buffers), self._attention_bias

    def _compact_cache(self, input_indices: Tensor) -> None:
        """Select `input_indices`, shape [batch_size], drop unreferenced slots and add capacity."""
        _, num_beams, _ = self._ancestor_mask.shape
        is_referenced = self._ancestor_mask.any(1)
        slot_indices = is_referenced.int().argsort(descending=True, stable=True)
        slot_indices = slot_indices[:, : int(is_referenced.sum(1).max())]
        self._ancestor_mask = self._ancestor_mask.gather(
            2, slot_indices[:, None].expand(-1, num_beams, -1)
        )
        self._slot_positions = self._slot_positions[input_indices].gather(1, slot_indices)
        # Spare slots start as copies of slot 0, so one indexing operation fills each new buffer.
        slot_indices = pad(slot_indices, (0, num_beams * _CACHE_GROWTH_STEPS))
        self._capacity = slot_indices.shape[1]
        head_indices = torch.arange(self._hf_model.config.num_heads, device=slot_indices.device)
        index = input_indices[:, None, None], head_indices[:, None], slot_indices[:, None]
        for module, buffers in self._self_attention_cache.items():
            self._self_attention_cache[module] = tuple(buffer[index] for buffer in buffers)


def _run_encoder(model: TaskModel, sources: Sequence[TokenIds]) -> Tensor:
    """Return the encoder states, shape [batch_size, max_length, d_model].

    `sources` is sorted by length, so encoding it in small batches needs almost no padding.
    """
    encoder, max_length = model.hf_model.get_encoder(), max(map(len, sources))
    size = max(_MIN_ENCODER_BATCH_SIZE, len(sources) // _MAX_ENCODER_BATCH_COUNT)
    batches = (sources[start : start + size] for start in range(0, len(sources), size))
    outputs = (encoder(**model.pad_inputs(batch)).last_hidden_state for batch in batches)
    return torch.cat([pad(states, (0, 0, 0, max_length - states.shape[1])) for states in outputs])


def _compute_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    shared_cache: T5SharedCacheDecoder,
    scaling: float,
    **_: object,
) -> tuple[Tensor, None]:
    """Attend over `shared_cache`, as an `AttentionInterface` function.

    `query` has shape [batch_size, num_heads, num_beams, head_dim], and the output has shape
    [batch_size, num_beams, num_heads, head_dim]. See `update_cache` for `key` and `value`.
    """
    keys, values, mask = shared_cache.update_cache(module, key, value)
    output = scaled_dot_product_attention(query, keys, values, mask, scale=scaling)
    return output.transpose(1, 2), None

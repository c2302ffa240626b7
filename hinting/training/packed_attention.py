"""Sequence packing: a batch is concatenated into one row, and attention is computed per example.

Hints make the sequence lengths in a batch uneven, and on a CPU a padding token costs as much as a
real one.
"""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, PreTrainedModel

from hinting.modeling.architectures import get_capabilities
from hinting.modeling.pretrained import HfModel, swap_modules
from hinting.training import cpu_dropout

ATTENTION = "hinting_packed"
"""Name under which packed attention is registered with `AttentionInterface`."""


@dataclass
class PackedSequenceInfo:
    """The token counts of the examples in a packed row, in order."""

    encoder_lengths: list[int]
    decoder_lengths: list[int]
    _bias_cache: dict[bool, list[Tensor]] = field(default_factory=dict)

    def get_self_attention_biases(self, module: Any, query: Tensor) -> list[Tensor]:
        """Return each example's sum of causal mask and T5 relative position bias.

        The biases are computed in the first layer of a stack and cached for its other layers.

        Args:
            module: Self-attention module.
            query: Tensor of any shape that supplies the dtype and device.

        Returns:
            One tensor per example, shape [1 or num_heads, length, length].
        """
        is_causal = module.is_causal
        has_position_bias = getattr(module, "has_relative_attention_bias", False)
        # Gradient checkpointing runs the first layer again, and it must repeat its operations.
        if has_position_bias or is_causal not in self._bias_cache:
            lengths = self.decoder_lengths if is_causal else self.encoder_lengths
            max_length = max(lengths)
            bias = query.new_zeros(1, max_length, max_length)
            if is_causal:
                bias = bias.fill_(-torch.inf).triu(1)
            if has_position_bias:
                bias = bias + module.compute_bias(max_length, max_length)[0]
            self._bias_cache[is_causal] = [
                bias[:, :length, :length].contiguous() for length in lengths
            ]
        return self._bias_cache[is_causal]


def enable_packing(hf_model: HfModel) -> bool:
    """Switch a supported model on a CPU to packed attention and `FastCpuDropout`.

    Returns:
        Whether the model was switched. If so, it accepts only packed batches from then on.
    """
    if hf_model.device.type != "cpu" or not get_capabilities(hf_model).packing:
        return False
    AttentionInterface.register(ATTENTION, _compute_attention)
    for module in hf_model.modules():  # T5's encoder and decoder each have a copy of the config.
        if isinstance(module, PreTrainedModel):
            module.set_attn_implementation(ATTENTION)
    swap_modules(hf_model, nn.Dropout, lambda module: cpu_dropout.FastCpuDropout(module.p))
    return True


def _compute_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    packing: PackedSequenceInfo,
    scaling: float,
    dropout: float,
    sliding_window: int | None = None,
    **_: object,
) -> tuple[Tensor, None]:
    """Attend within each example of a packed row, as an `AttentionInterface` function.

    `query`, `key` and `value` have shape [1, num_heads, total_length, head_dim], and the output has
    shape [1, total_length, num_heads, head_dim]. `key` and `value` may have fewer heads.
    """
    is_decoder = getattr(module, "is_decoder", True)
    query_lengths = packing.decoder_lengths if is_decoder else packing.encoder_lengths
    key_lengths = packing.decoder_lengths if module.is_causal else packing.encoder_lengths
    if is_decoder and not module.is_causal:
        biases = [query.new_zeros(())] * len(query_lengths)
    else:
        biases = packing.get_self_attention_biases(module, query)
    if sliding_window:
        biases = [bias + torch.full_like(bias, -torch.inf).tril(-sliding_window) for bias in biases]
    if (group_size := query.shape[1] // key.shape[1]) > 1:
        key, value = (
            states.transpose(1, 2).repeat_interleave(group_size, 2).transpose(1, 2)
            for states in (key, value)
        )

    def split_examples(states: Tensor, lengths: list[int]) -> list[Tensor]:
        # Split along the outermost axis in memory, so the backward pass is a plain concatenation.
        segments = torch.split(states.squeeze(0).transpose(0, 1), lengths)
        return [segment.transpose(0, 1) for segment in segments]

    outputs = []
    for bias, queries, keys, values in zip(
        biases,
        split_examples(query, query_lengths),
        split_examples(key, key_lengths),
        split_examples(value, key_lengths),
        strict=True,
    ):
        weights = torch.baddbmm(bias, queries, keys.mT, alpha=scaling).softmax(-1)
        weights = cpu_dropout.apply_dropout(weights, dropout)
        outputs.append(torch.bmm(weights, values).transpose(0, 1))
    return torch.cat(outputs)[None], None

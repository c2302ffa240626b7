"""The number of sequences that a device decodes at a time."""

import torch

from hinting.generation.config import DEFAULT_BATCH_SIZE, MAX_BATCH_SIZE
from hinting.modeling.device import DTYPES
from hinting.modeling.task_model import TaskModel

_MEMORY_FRACTION = 0.5
_LOGITS_COPIES = 4
_KV_CACHE_COPIES = 2
"""Reordering a KV cache copies it."""
_PROMPT_ACTIVATION_SIZE = 16
"""The fp32 values that one layer holds for each prompt token, in multiples of the hidden size."""


def select_batch_size(model: TaskModel, num_beams: int = 1) -> int:
    """Return a batch size from the GPU's total memory, so that other processes do not change it."""
    device = model.device_config.device
    if device.type != "cuda":
        return DEFAULT_BATCH_SIZE
    return fit_batch_size(model, torch.cuda.get_device_properties(device).total_memory, num_beams)


def fit_batch_size(model: TaskModel, memory_bytes: int, num_beams: int = 1) -> int:
    """Return how many sequences of the maximum length fit in a fraction of the remaining memory."""
    available_bytes = _MEMORY_FRACTION * (memory_bytes - model.hf_model.get_memory_footprint())
    return min(max(int(available_bytes / _estimate_row_bytes(model, num_beams)), 1), MAX_BATCH_SIZE)


def _estimate_row_bytes(model: TaskModel, num_beams: int) -> int:
    hf_config = model.hf_model.config.get_text_config()
    input_tokens, target_tokens = model.config.max_input_tokens, model.config.max_target_tokens
    if hf_config.model_type == "t5":
        # Beams share the cross-attention cache, and the other cache is copied one layer at a time.
        cached_tokens = _KV_CACHE_COPIES * input_tokens // num_beams + target_tokens
        prompt_size = 0  # The encoder runs on a small part of the batch at a time.
    else:
        cached_tokens = _KV_CACHE_COPIES * (input_tokens + target_tokens)
        prompt_size = _PROMPT_ACTIVATION_SIZE * hf_config.hidden_size * input_tokens // num_beams
    head_count = hf_config.num_attention_heads
    kv_head_count = getattr(hf_config, "num_key_value_heads", None) or head_count
    head_size = getattr(hf_config, "head_dim", None) or hf_config.hidden_size // head_count
    kv_size = 2 * hf_config.num_hidden_layers * kv_head_count * head_size * cached_tokens
    item_size = DTYPES[model.device_config.precision].itemsize
    return int(kv_size * item_size + 4 * (prompt_size + _LOGITS_COPIES * hf_config.vocab_size))

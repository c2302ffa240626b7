"""The number of sequences that a device decodes at a time."""

import torch

from hinting.generation.config import DEFAULT_BATCH_SIZE, MAX_BATCH_SIZE
from hinting.modeling.task_model import TaskModel

_MEMORY_FRACTION = 0.5
_LOGITS_COPIES = 4
_KV_CACHE_COPIES = 2
"""Reordering a KV cache copies it."""


def select_batch_size(model: TaskModel) -> int:
    """Return a batch size from the GPU's total memory, so that other processes do not change it."""
    device = model.device_config.device
    if device.type != "cuda":
        return DEFAULT_BATCH_SIZE
    return fit_batch_size(model, torch.cuda.get_device_properties(device).total_memory)


def fit_batch_size(model: TaskModel, memory_bytes: int) -> int:
    """Return how many sequences of the maximum length fit in a fraction of `memory_bytes`."""
    hf_config = model.hf_model.config
    token_count = model.config.max_input_tokens + model.config.max_target_tokens
    item_size = 2 if model.device_config.precision == "bf16" else 4
    kv_bytes = 2 * hf_config.num_hidden_layers * hf_config.hidden_size * token_count * item_size
    row_bytes = _KV_CACHE_COPIES * kv_bytes + _LOGITS_COPIES * 4 * hf_config.vocab_size
    return min(max(int(_MEMORY_FRACTION * memory_bytes / row_bytes), 1), MAX_BATCH_SIZE)

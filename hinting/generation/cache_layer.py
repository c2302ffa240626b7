"""A layer of a KV cache for long inputs, which transformers would copy in each decoding step."""

from typing import Any

from torch import Tensor
from torch.nn.functional import pad
from transformers.cache_utils import DynamicLayer

_SPARE_SLOT_COUNT = 32


class PreallocatedCacheLayer(DynamicLayer):
    """`keys` and `values` are views of buffers, shape [rows, num_heads, capacity, head_dim]."""

    def update(
        self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        """Append states of shape [rows, num_heads, length, head_dim], and return all states."""
        start = self.get_seq_length()
        end = start + key_states.shape[2]
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
            self._buffers = [key_states[:, :, :0], value_states[:, :, :0]]
        if (missing_count := end - self._buffers[0].shape[2]) > 0:
            padding = 0, 0, 0, missing_count + _SPARE_SLOT_COUNT
            self._buffers = [pad(buffer, padding) for buffer in self._buffers]
        for buffer, states in zip(self._buffers, (key_states, value_states), strict=True):
            buffer[:, :, start:end] = states
        return self._update_views(end)

    def reorder_cache(self, beam_idx: Tensor) -> None:
        self._buffers = [buffer.index_select(0, beam_idx) for buffer in self._buffers]
        self._update_views(self.get_seq_length())

    def _update_views(self, length: int) -> tuple[Tensor, Tensor]:
        self.keys, self.values = keys, values = [buffer[:, :, :length] for buffer in self._buffers]
        return keys, values

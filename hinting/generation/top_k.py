"""Top-k selection over a vocabulary."""

import torch
from torch import Tensor

_CHUNK_SIZE = 128


def select_top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return `scores.topk(k)` for `scores` of shape [row_count, vocab_size].

    On a CPU `amax` is vectorized and `topk` is not, so only the `k` chunks with the highest maxima
    and the remainder after the last full chunk are searched.
    """
    chunk_count, device = scores.shape[1] // _CHUNK_SIZE, scores.device
    if device.type != "cpu" or chunk_count <= k:
        return scores.topk(k)
    maxima = scores.unfold(1, _CHUNK_SIZE, _CHUNK_SIZE).amax(2)
    chunks = maxima.topk(k).indices[:, :, None] * _CHUNK_SIZE + torch.arange(_CHUNK_SIZE)
    remainder = torch.arange(chunk_count * _CHUNK_SIZE, scores.shape[1]).expand(len(scores), -1)
    columns = torch.cat([chunks.flatten(1), remainder], 1)
    values, indices = scores.gather(1, columns).topk(k)
    return values, columns.gather(1, indices)

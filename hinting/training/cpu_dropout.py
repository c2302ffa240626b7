"""Fast CPU dropout. torch's own spends a quarter of a training step generating random numbers."""

import numpy as np
import torch
from torch import Tensor, nn

_UINT16_RANGE = 2**16


def apply_dropout(values: Tensor, probability: float) -> Tensor:
    """Apply dropout to `values`, a CPU tensor of any shape, with 16 random bits per element.

    The mask is seeded from torch's global RNG, so `torch.manual_seed` makes it reproducible.
    """
    if probability == 0:
        return values
    threshold = round(probability * _UINT16_RANGE)
    rng = np.random.SFC64(int(torch.randint(2**62, ())))
    samples = rng.random_raw(values.numel() // 4 + 1).view(np.uint16)[: values.numel()]
    scale = np.float32(_UINT16_RANGE / (_UINT16_RANGE - threshold))
    mask = torch.from_numpy(np.multiply(samples >= threshold, scale, dtype=np.float32))
    return values * mask.view(values.shape).to(values.dtype)


class FastCpuDropout(nn.Dropout):
    """A replacement for `nn.Dropout` that uses `apply_dropout`."""

    def forward(self, input: Tensor) -> Tensor:
        """Apply dropout to `input`, of any shape, in training mode only."""
        return apply_dropout(input, self.p if self.training else 0)

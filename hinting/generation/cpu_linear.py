"""A linear layer optimized for the small batches of CPU decoding."""

import math

import torch
from torch import Tensor, nn

from hinting.modeling.device import DeviceConfig
from hinting.modeling.pretrained import HfModel, swap_modules

_MAX_SMALL_BATCH_ROWS = 128


class SmallBatchLinear(nn.Module):
    """Computes `weight @ inputs.T` as a batched product with one weight shard per thread.

    With the usual operand order, BLAS copies the weights on every call and uses only one thread
    for a single row. The layer shares the parameters of `linear`.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias, self.out_features = linear.weight, linear.bias, linear.out_features

    def forward(self, inputs: Tensor) -> Tensor:
        """Map `inputs`, shape [..., in_features], to shape [..., out_features]."""
        rows = inputs.flatten(0, -2)
        if len(rows) > _MAX_SMALL_BATCH_ROWS or self.bias is not None:
            return nn.functional.linear(inputs, self.weight, self.bias)
        shard_count = math.gcd(torch.get_num_threads(), self.out_features)
        weight_shards = self.weight.view(shard_count, -1, rows.shape[1])
        product = torch.bmm(weight_shards, rows.T.expand(shard_count, -1, -1)).flatten(0, 1).T
        return product.contiguous().view(*inputs.shape[:-1], -1)


def replace_linear_layers(hf_model: HfModel, device_config: DeviceConfig) -> None:
    """Replace each `nn.Linear` with a `SmallBatchLinear`, if the model runs in fp32 on a CPU."""
    if device_config.device.type == "cpu" and device_config.precision == "fp32":
        swap_modules(hf_model, nn.Linear, SmallBatchLinear)

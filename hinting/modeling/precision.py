"""Mixed precision: bf16 matrix products, with the residual stream and the logits in fp32.

GPT-2's logits are near -100, where adjacent bf16 values are 0.5 apart, so rounding them reorders
tokens and candidates.
"""

import torch
from torch import Tensor, nn

from hinting.modeling.device import DeviceConfig
from hinting.modeling.pretrained import HfModel, cast_projections


class Float32Linear(nn.Linear):
    """A linear layer that autocast does not affect. It shares the parameters of `linear`."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__(linear.in_features, linear.out_features, bias=False, device="meta")
        self.weight, self.bias = linear.weight, linear.bias

    def forward(self, input: Tensor) -> Tensor:
        """Map `input`, shape [..., in_features], to an fp32 tensor, shape [..., out_features]."""
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


def prepare_for_training(hf_model: HfModel, device_config: DeviceConfig) -> HfModel:
    """Move `hf_model` to the device. Call the result under `device_config.autocast()`."""
    lm_head = hf_model.get_output_embeddings()
    # An adapter wraps a tied head in a layer that computes in fp32 itself.
    if device_config.precision == "bf16" and isinstance(lm_head, nn.Linear):
        hf_model.set_output_embeddings(Float32Linear(lm_head))
    return hf_model.to(device_config.device)


def prepare_for_inference(hf_model: HfModel, device_config: DeviceConfig) -> HfModel:
    """Like `prepare_for_training`, but cast each projection's weights once, not in every call."""
    if device_config.precision == "bf16":
        cast_projections(hf_model)
    return prepare_for_training(hf_model, device_config)

"""Mixed precision: bf16 matrix products, with the residual stream and the logits in fp32.

GPT-2's logits are near -100, where adjacent bf16 values are 0.5 apart, so rounding them reorders
tokens and candidates.
"""

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from hinting.modeling.device import DeviceConfig
from hinting.modeling.pretrained import HfModel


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
    """Move an fp32 `hf_model` to the device. Call the result under `device_config.autocast()`."""
    if device_config.precision == "bf16":
        hf_model.set_output_embeddings(Float32Linear(hf_model.get_output_embeddings()))
    return hf_model.to(device_config.device)


def prepare_for_inference(hf_model: HfModel, device_config: DeviceConfig) -> HfModel:
    """Like `prepare_for_training`, but cast each projection's weights once, not in every call."""
    if device_config.precision == "bf16":
        for parameter in list_projection_parameters(hf_model):
            parameter.data = parameter.data.bfloat16()
    return prepare_for_training(hf_model, device_config)


def list_projection_parameters(hf_model: HfModel) -> list[nn.Parameter]:
    """Return the parameters that autocast casts to bf16: every linear layer's but the LM head's."""
    lm_head = hf_model.get_output_embeddings()
    return [
        parameter
        for module in hf_model.modules()
        if isinstance(module, nn.Linear | Conv1D) and module is not lm_head
        for parameter in module.parameters()
    ]

"""This machine's GPUs, and the time of a training step. The functions import torch."""

from time import perf_counter
from typing import NamedTuple

import psutil

from hinting.core.config import Precision
from hinting.core.errors import HintingError
from hinting.modeling.config import ModelConfig

_INPUT_TOKENS = 80
"""About five sentences."""
_TRAINING_BYTES_PER_PARAMETER = 16


class StepTiming(NamedTuple):
    parameter_count: int
    seconds_per_example: float


def list_gpus() -> list[str]:
    import torch

    return [f"cuda:{index}" for index in range(torch.cuda.device_count())]


def detect_device(precision: Precision) -> tuple[str, str]:
    """Return the device and the precision that a stage would select."""
    from hinting.modeling.device import DeviceConfig

    config = DeviceConfig.detect(precision)
    return str(config.device), config.precision


def time_training_step(model: ModelConfig, batch_size: int, precision: Precision) -> StepTiming:
    """Time an update of `model`, built from its config alone, on targets of half its limit."""
    import torch

    from hinting.modeling.device import DeviceConfig, configure_runtime, handle_out_of_memory
    from hinting.modeling.pretrained import create_meta_model

    configure_runtime()
    config, hf_model = DeviceConfig.detect(precision), create_meta_model(model.pretrained)
    required_bytes = hf_model.num_parameters() * _TRAINING_BYTES_PER_PARAMETER
    if config.device.type == "cpu" and required_bytes > psutil.virtual_memory().available:
        raise HintingError(f"training needs {required_bytes / 1e9:.0f} GB, more than is free")
    target_length = (model.max_target_tokens + 1) // 2
    input_length = min(_INPUT_TOKENS, model.max_input_tokens)
    if not hf_model.config.is_encoder_decoder:
        input_length = target_length = input_length + target_length
    with handle_out_of_memory("raise recipe.accumulation"):
        hf_model.to_empty(device=config.device)
        for tensor in (*hf_model.parameters(), *hf_model.buffers()):
            tensor.data.fill_(0.01)
        # `scale_decoder_outputs=False` is the only sign of an untied T5 head, as in flan-t5.
        hf_model.tie_weights()
        if not getattr(hf_model.config, "scale_decoder_outputs", True):
            hf_model.lm_head.weight = torch.nn.Parameter(hf_model.lm_head.weight.clone())
        optimizer = torch.optim.AdamW(hf_model.parameters(), fused=True)
        input_ids, labels = (
            torch.ones(batch_size, length, dtype=torch.long, device=config.device)
            for length in (input_length, target_length)
        )
        for _ in range(2):  # The first step allocates the optimizer's state.
            start = perf_counter()
            with config.autocast():
                loss = hf_model(input_ids=input_ids, labels=labels).loss
            loss.backward()
            optimizer.step()
            loss.item()
    return StepTiming(hf_model.num_parameters(), (perf_counter() - start) / batch_size)

"""The speed of this machine's device, and the arithmetic of a model. These import torch."""

from collections.abc import Callable, Iterable
from time import perf_counter
from typing import NamedTuple

from hinting.core.config import Precision
from hinting.core.errors import HintingError

_PROBE_SECONDS = 0.1
_MATRIX_SIZES = {"cpu": 512, "cuda": 2048}
_COPY_ELEMENTS = 2**24


class DeviceSpeed(NamedTuple):
    """The rates of one job."""

    device: str
    precision: str
    flops_per_second: float
    bytes_per_second: float


class ModelSize(NamedTuple):
    parameter_count: int
    source_flops: int
    """The FLOPs of a forward pass, per input token."""
    target_flops: int
    """The same, per output token."""


def list_gpus() -> list[str]:
    import torch

    return [f"cuda:{index}" for index in range(torch.cuda.device_count())]


def measure_device(precision: Precision) -> DeviceSpeed:
    """Time a matrix product and a copy on the device that a stage would select."""
    import torch

    from hinting.modeling.device import DTYPES, DeviceConfig

    config = DeviceConfig.detect(precision)
    size = _MATRIX_SIZES.get(config.device.type, _MATRIX_SIZES["cpu"])
    matrix = torch.ones(size, size, dtype=DTYPES[config.precision], device=config.device)
    source, destination = torch.ones(2, _COPY_ELEMENTS, device=config.device)

    def measure_calls_per_second(operation: Callable[[], torch.Tensor]) -> float:
        rates: list[float] = []
        deadline = perf_counter() + _PROBE_SECONDS
        while len(rates) < 3 or perf_counter() < deadline:
            start = perf_counter()
            operation().flatten()[0].item()
            rates.append(1 / (perf_counter() - start))
        return max(rates)

    return DeviceSpeed(
        str(config.device),
        config.precision,
        2 * size**3 * measure_calls_per_second(lambda: matrix @ matrix),
        2 * source.nbytes * measure_calls_per_second(lambda: destination.copy_(source)),
    )


def measure_models(names: Iterable[str]) -> dict[str, ModelSize | HintingError]:
    """Return the size of each model from its config alone, or the error that loading it raised."""
    from hinting.modeling.device import silence_transformers

    silence_transformers()
    sizes: dict[str, ModelSize | HintingError] = {}
    for name in set(names):
        try:
            sizes[name] = _measure_model(name)
        except HintingError as error:
            sizes[name] = error
    return sizes


def _measure_model(name: str) -> ModelSize:
    from hinting.modeling.pretrained import create_meta_model

    hf_model = create_meta_model(name)
    head_size = hf_model.get_output_embeddings().weight.numel()
    # scale_decoder_outputs=False is the only indication of an untied T5 LM head, as in flan-t5.
    has_untied_head = not getattr(hf_model.config, "scale_decoder_outputs", True)
    decoder = hf_model.get_decoder() if hf_model.config.is_encoder_decoder else hf_model.base_model
    encoder = hf_model.get_encoder() if hf_model.config.is_encoder_decoder else decoder
    return ModelSize(
        hf_model.num_parameters() + has_untied_head * head_size,
        2 * encoder.num_parameters(exclude_embeddings=True),
        2 * (decoder.num_parameters(exclude_embeddings=True) + head_size),
    )

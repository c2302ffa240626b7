"""The peak memory of an experiment's stages. The functions import torch, but load no weights."""

from typing import NamedTuple

from hinting.core.paths import ExperimentPaths
from hinting.data.io.parquet import count_rows
from hinting.generation.config import DEFAULT_BATCH_SIZE
from hinting.project.schema import PipelineConfig
from hinting.runner.batch_shapes import BatchShape, find_largest_micro_batch
from hinting.runner.hardware import DeviceInfo, detect_device

MODEL_STAGES = ("preflight", "train", "predict")
_PROCESS_BYTES = 700_000_000
"""The libraries in RAM, or the CUDA context and workspaces on a GPU."""
_FRAGMENTATION = 1 / 3
"""What an allocator holds unused, as a fraction of the tensors that each step allocates."""
_PREFLIGHT_BYTES_PER_PARAMETER = 10
"""The fp32 model, and its fp32 and bf16 copies during a save."""
_MIN_TRACED_PARAMETERS = 10_000_000


class MemoryEstimate(NamedTuple):
    shape: BatchShape
    trainable_count: int
    fixed_bytes: int
    """The part of `peak_bytes` that no smaller batch reduces."""
    peak_bytes: int


def estimate_training(config: PipelineConfig, name: str, device: DeviceInfo) -> MemoryEstimate:
    """Return the memory that `train` takes on `device` for the experiment `name`."""
    from hinting.modeling.architectures import get_capabilities
    from hinting.runner.memory_trace import create_training_model, trace_training

    experiment = config.experiments[name]
    precision = device.select_precision(config.train.precision)
    recipe, hf_model = experiment.recipe, create_training_model(experiment, precision)
    capabilities = get_capabilities(hf_model)
    is_padded = device.is_gpu or not capabilities.packing
    traced_shape = shape = find_largest_micro_batch(config, name, is_padded)
    if recipe.loss_on == "all" and not hf_model.config.is_encoder_decoder:
        traced_shape = BatchShape(shape.row_count, 1, shape.input_length + shape.target_length - 1)
    is_plain = not (recipe.lora or recipe.gradient_checkpointing)
    uses_cuda_graphs = device.is_gpu and capabilities.full_mask and is_plain
    keeps_gradients = recipe.accumulation > 1 or uses_cuda_graphs
    tensors = trace_training(hf_model, traced_shape, precision, keeps_gradients, not is_padded)
    trainable_count = sum(p.numel() for p in hf_model.parameters() if p.requires_grad)
    return MemoryEstimate(shape, trainable_count, *_add_overhead(*tensors))


def estimate_prediction(config: PipelineConfig, name: str, device: DeviceInfo) -> MemoryEstimate:
    """Return the memory that `predict` takes, with queries as long as the longest examples.

    If `predict.batch_size` is null, a GPU sizes its batches itself, and this counts one input.
    """
    from hinting.runner.memory_trace import trace_decoding

    model, queries = config.experiments[name].model, ExperimentPaths(name).queries
    num_beams = config.predict.beams or model.beams
    row_count = config.predict.batch_size or (1 if device.is_gpu else DEFAULT_BATCH_SIZE)
    input_count = max(row_count // num_beams, 1)
    if queries.exists():
        input_count = min(input_count, count_rows(queries))
    shape = find_largest_micro_batch(config, name, True)._replace(row_count=input_count)
    precision = device.select_precision(config.predict.precision)
    tensors = trace_decoding(model.pretrained, shape, precision, num_beams)
    return MemoryEstimate(shape, 0, *_add_overhead(*tensors))


def estimate_stage_bytes(config: PipelineConfig, base_name: str, name: str) -> int:
    """Return the peak RAM of one of `MODEL_STAGES`, for the experiment `name`, on this CPU."""
    from hinting.runner.memory_trace import create_base_model

    parameter_count = create_base_model(config.experiments[name].model.pretrained).num_parameters()
    if base_name == "preflight" or parameter_count < _MIN_TRACED_PARAMETERS:
        return _PROCESS_BYTES + _PREFLIGHT_BYTES_PER_PARAMETER * int(parameter_count)
    estimate = estimate_training if base_name == "train" else estimate_prediction
    return estimate(config, name, detect_device()).peak_bytes


def _add_overhead(resident_bytes: int, fixed_bytes: int, peak_bytes: int) -> tuple[int, int]:
    unused_bytes = round(_FRAGMENTATION * (peak_bytes - resident_bytes))
    return _PROCESS_BYTES + fixed_bytes, _PROCESS_BYTES + peak_bytes + unused_bytes

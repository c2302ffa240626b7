"""The time of a training step, on a model with dummy weights. The function imports torch."""

from time import perf_counter

from hinting.core.config import Precision
from hinting.core.errors import HintingError
from hinting.project.schema import ExperimentConfig
from hinting.runner.batch_shapes import BatchShape

_INPUT_TOKENS = 80
"""About five sentences."""
_MAX_CPU_PARAMETERS = 1_000_000_000


def time_training_step(
    experiment: ExperimentConfig, largest_shape: BatchShape, precision: Precision
) -> float:
    """Return the seconds per example of a typical micro-batch, no larger than `largest_shape`.

    Raises:
        HintingError: If the step would take minutes, or the GPU runs out of memory.
    """
    import torch

    from hinting.modeling.device import DeviceConfig, configure_runtime, handle_out_of_memory
    from hinting.runner.memory_trace import (
        compute_dummy_loss,
        create_training_model,
        materialize_model,
    )

    configure_runtime()
    config = DeviceConfig.detect(precision)
    meta_model = create_training_model(experiment, config.precision)
    if config.device.type == "cpu" and meta_model.num_parameters() > _MAX_CPU_PARAMETERS:
        raise HintingError(f"over {_MAX_CPU_PARAMETERS:,} parameters are too slow to time on a CPU")
    shape = BatchShape(
        largest_shape.row_count,
        min(largest_shape.input_length, _INPUT_TOKENS),
        min(largest_shape.target_length, (experiment.model.max_target_tokens + 1) // 2),
    )
    with handle_out_of_memory("raise recipe.accumulation, unless another process is using it"):
        hf_model = materialize_model(
            meta_model, lambda tensor: torch.full_like(tensor, 0.01, device=config.device)
        )
        trainable = [parameter for parameter in hf_model.parameters() if parameter.requires_grad]
        optimizer = torch.optim.AdamW(trainable, fused=True)
        for _ in range(2):  # The first step allocates the optimizer's state.
            start = perf_counter()
            loss = compute_dummy_loss(hf_model, shape, config)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            loss.item()
    return (perf_counter() - start) / shape.row_count

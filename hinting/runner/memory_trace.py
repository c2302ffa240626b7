"""The memory of a model's passes, traced on fake tensors, which have a shape but no data."""

import copy
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch._subclasses import FakeTensorMode
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from hinting.core.errors import HintingError
from hinting.modeling.device import DeviceConfig
from hinting.modeling.model_reference import parse_model_reference
from hinting.modeling.precision import prepare_for_inference, prepare_for_training
from hinting.modeling.pretrained import HfModel, cast_projections, create_meta_model
from hinting.project.schema import ExperimentConfig
from hinting.runner.batch_shapes import BatchShape
from hinting.tasks.registry import TASKS
from hinting.training.step import compute_cross_entropy

_ADAM_MOMENTS = 2
_LOGITS_COPIES = 3
_META = torch.device("meta")


class TensorBytes(NamedTuple):
    resident: int
    """The weights and, in training, the optimizer's state."""
    fixed: int
    """`resident` and the gradients."""
    peak: int


class AllocationTracker(TorchDispatchMode):
    """Counts the bytes of the live storages that operators return, and their maximum."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.live_bytes = self.peak_bytes = 0
        self._sizes: dict[int, int] = {}

    def add_tensors(self, tensors: Any) -> None:
        for tensor in tree_leaves(tensors):
            if isinstance(tensor, Tensor):
                storage = tensor.untyped_storage()
                if id(storage) not in self._sizes:
                    self._sizes[id(storage)] = storage.nbytes()
                    self.live_bytes += storage.nbytes()
                    weakref.finalize(storage, self._remove_storage, id(storage))
        self.peak_bytes = max(self.peak_bytes, self.live_bytes)

    def _remove_storage(self, key: int) -> None:
        self.live_bytes -= self._sizes.pop(key)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.add_tensors(result := func(*args, **kwargs or {}))
        return result


def create_base_model(pretrained: str, dropout: float | None = None) -> HfModel:
    """Return the fp32 model `pretrained` on the meta device, with the ties of its checkpoint."""
    hf_model = create_meta_model(pretrained, dropout).float()
    # `scale_decoder_outputs=False` is the only sign of an untied T5 head, as in flan-t5.
    if not getattr(hf_model.config, "scale_decoder_outputs", True):
        hf_model.lm_head.weight = nn.Parameter(hf_model.lm_head.weight.clone())
        hf_model.config.tie_word_embeddings = False
    return hf_model


def create_training_model(experiment: ExperimentConfig, precision: str) -> HfModel:
    """Return the model that `train` would update, on the meta device."""
    model_config, recipe = experiment.model, experiment.recipe
    hf_model = create_base_model(model_config.pretrained, recipe.dropout)
    if recipe.lora:
        from hinting.modeling.adapters import attach_adapter

        if precision == "bf16":
            cast_projections(hf_model)
        token_ids = list(range(len(TASKS[experiment.task].special_tokens)))
        base = parse_model_reference(model_config.pretrained)
        with _META:
            hf_model = attach_adapter(hf_model, recipe.lora, token_ids, base)
    if recipe.gradient_checkpointing and hf_model.supports_gradient_checkpointing:
        hf_model.activation_checkpointing_enable()
    return prepare_for_training(hf_model, DeviceConfig(_META, precision)).train()


def materialize_model(meta_model: HfModel, create_tensor: Callable[[Tensor], Tensor]) -> HfModel:
    """Return a copy with `create_tensor(tensor)` for each parameter and buffer. Ties are kept."""
    tensors = {id(buffer): create_tensor(buffer) for buffer in meta_model.buffers()}
    for parameter in meta_model.parameters():
        tensors[id(parameter)] = nn.Parameter(create_tensor(parameter), parameter.requires_grad)
    return copy.deepcopy(meta_model, tensors)


def compute_dummy_loss(hf_model: HfModel, shape: BatchShape, config: DeviceConfig) -> Tensor:
    """Return the scalar training loss of a batch of `shape` whose token ids are all 1."""
    with config.autocast():
        logits = hf_model(**_create_inputs(hf_model, shape, config), use_cache=False).logits
    return compute_cross_entropy(logits, logits.new_ones(logits.shape[:2], dtype=torch.long))


def trace_training(
    meta_model: HfModel, shape: BatchShape, precision: str, keeps_gradients: bool, is_packed: bool
) -> TensorBytes:
    """Trace the forward and backward passes of one micro-batch.

    Args:
        keeps_gradients: Whether the gradients of an earlier micro-batch are still live.
        is_packed: Whether attention is packed, which stores what SDPA's math backend does.
    """
    config, tracker = DeviceConfig(torch.device("cpu"), precision), AllocationTracker()
    with _use_fake_tensors(meta_model):
        hf_model = materialize_model(meta_model, _create_fake)
        trainable = [parameter for parameter in hf_model.parameters() if parameter.requires_grad]
        tracker.add_tensors(list(hf_model.parameters()))
        weight_bytes, gradient_bytes = tracker.live_bytes, sum(p.nbytes for p in trainable)
        with tracker, sdpa_kernel(SDPBackend.MATH) if is_packed else nullcontext():
            for parameter in trainable if keeps_gradients else ():
                parameter.grad = torch.empty_like(parameter)
            compute_dummy_loss(hf_model, shape, config).backward()
    optimizer_bytes = _ADAM_MOMENTS * gradient_bytes
    resident_bytes = weight_bytes + optimizer_bytes
    peak_bytes = tracker.peak_bytes + optimizer_bytes
    return TensorBytes(resident_bytes, resident_bytes + gradient_bytes, peak_bytes)


def trace_decoding(
    pretrained: str, shape: BatchShape, precision: str, num_beams: int
) -> TensorBytes:
    """Trace the first step on `shape.row_count` inputs, and scale its KV cache to the last."""
    config, tracker = DeviceConfig(torch.device("cpu"), precision), AllocationTracker()
    meta_model = prepare_for_inference(
        create_base_model(pretrained), DeviceConfig(_META, precision)
    )
    with _use_fake_tensors(meta_model), torch.no_grad():
        hf_model = materialize_model(meta_model, _create_fake).eval()
        tracker.add_tensors(list(hf_model.parameters()))
        weight_bytes = tracker.live_bytes
        with tracker, config.autocast():
            inputs = _create_inputs(hf_model, shape._replace(target_length=1), config)
            output = hf_model(**inputs, use_cache=True)
    logits_bytes = output.logits.nbytes
    cache_bytes = tracker.live_bytes - weight_bytes - logits_bytes
    # The beams of a T5 share their input's cache.
    input_copies = 1 if hf_model.config.model_type == "t5" else num_beams
    growth = input_copies + num_beams * shape.target_length / shape.input_length
    last_step_bytes = round(growth * cache_bytes) + _LOGITS_COPIES * num_beams * logits_bytes
    peak_bytes = max(tracker.peak_bytes, weight_bytes + last_step_bytes)
    return TensorBytes(weight_bytes, weight_bytes, peak_bytes)


@contextmanager
def _use_fake_tensors(hf_model: HfModel) -> Iterator[None]:
    """Enter `FakeTensorMode`, and report a model whose control flow reads tensor values."""
    try:
        with FakeTensorMode():
            yield
    except RuntimeError as error:  # torch's errors for this share no narrower class.
        cause = str(error).strip().partition("\n")[0]
        raise HintingError(
            f"a {hf_model.config.model_type} model does not run on fake tensors: {cause}"
        ) from error


def _create_fake(tensor: Tensor) -> Tensor:
    return torch.empty(tensor.shape, dtype=tensor.dtype)


def _create_inputs(hf_model: HfModel, shape: BatchShape, config: DeviceConfig) -> dict[str, Any]:
    def create_ids(length: int) -> Tensor:
        return torch.ones(shape.row_count, length, dtype=torch.long, device=config.device)

    if hf_model.config.is_encoder_decoder:
        input_ids, target_ids = map(create_ids, shape[1:])
        return {"input_ids": input_ids, "decoder_input_ids": target_ids}
    input_ids = create_ids(shape.input_length + shape.target_length - 1)
    return {"input_ids": input_ids, "logits_to_keep": shape.target_length}

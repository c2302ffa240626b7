"""One optimizer step over a batch's micro-batches, with AdamW."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from hinting.modeling.device import DeviceConfig
from hinting.modeling.pretrained import HfModel
from hinting.training.batching import IGNORE_INDEX
from hinting.training.config import OptimizationConfig
from hinting.training.cuda_graphs import CudaGraphRunner


class MicroBatch(NamedTuple):
    inputs: dict[str, Any]
    labels: Tensor
    """Shape [row_count, target_length]."""
    loss_scale: Tensor
    """A scalar: the micro-batch's fraction of the batch's target tokens."""


def compute_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean loss of `logits`, shape [row_count, target_length, vocab_size]."""
    return cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), ignore_index=IGNORE_INDEX)


class TrainingStep:
    """Runs the forward and backward passes under autocast, and then the optimizer.

    Args:
        hf_model: The model, whose trainable fp32 parameters are updated in place.
        use_cuda_graphs: Whether to replay the passes from CUDA graphs.
    """

    def __init__(
        self,
        hf_model: HfModel,
        config: OptimizationConfig,
        device_config: DeviceConfig,
        use_cuda_graphs: bool,
    ) -> None:
        self._hf_model = hf_model
        self._clip_norm = config.clip_norm
        self._device_config = device_config
        self._use_cuda_graphs = use_cuda_graphs
        self._parameters = [param for param in hf_model.parameters() if param.requires_grad]
        param_groups: list[dict[str, Any]] = [
            {"params": [param for param in self._parameters if param.ndim > 1]},
            {"params": [param for param in self._parameters if param.ndim == 1], "weight_decay": 0},
        ]
        self.optimizer = torch.optim.AdamW(
            param_groups, weight_decay=config.weight_decay, fused=True
        )
        self._run_micro_batch: Callable[..., Tensor] = self._forward_backward
        if use_cuda_graphs:
            self._run_micro_batch = CudaGraphRunner(self._forward_backward)

    def __call__(self, micro_batches: Sequence[MicroBatch], learning_rate: float) -> Tensor:
        """Update the weights, and return the batch's mean loss per target token as a scalar."""
        if not self._hf_model.training:
            self._hf_model.train()
        scaled_losses = [
            self._run_micro_batch(loss_scale=loss_scale, labels=labels, **inputs)
            for inputs, labels, loss_scale in micro_batches
        ]
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate
        self._update_weights()
        self.optimizer.zero_grad(set_to_none=not self._use_cuda_graphs)
        return torch.stack(scaled_losses).sum()

    def load_state(self, weights: dict[str, Tensor], optimizer_state: dict[str, Any]) -> None:
        """`weights` has the trainable parameters only."""
        self._hf_model.load_state_dict(weights, strict=False)
        self.optimizer.load_state_dict(optimizer_state)

    def compute_loss(self, inputs: dict[str, Any], labels: Tensor) -> Tensor:
        """Return the mean loss for `labels`, shape [row_count, target_length]."""
        return compute_cross_entropy(self._compute_logits(self._hf_model, inputs), labels)

    def _compute_logits(self, hf_model: HfModel, inputs: dict[str, Any]) -> Any:
        with self._device_config.autocast():
            return hf_model(**inputs, use_cache=False).logits

    def _forward_backward(self, loss_scale: Tensor, labels: Tensor, **inputs: Any) -> Tensor:
        """Accumulate the gradients of the loss times `loss_scale`, and return that loss."""
        scaled_loss = self.compute_loss(inputs, labels) * loss_scale
        scaled_loss.backward()
        return scaled_loss.detach()

    def _update_weights(self) -> None:
        if self._clip_norm is not None:
            torch.nn.utils.clip_grad_norm_(self._parameters, self._clip_norm)
        self.optimizer.step()

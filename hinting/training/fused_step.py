"""A training step with fewer kernels, for a GPU: `train.fused_step`.

A small batch leaves a GPU waiting on thousands of short kernels. This step removes the casts of
the weights and the additions into zeroed gradients, compiles each transformer block, and puts the
optimizer inside the CUDA graph.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_layers import GradientCheckpointingLayer

from hinting.modeling.device import DeviceConfig
from hinting.modeling.pretrained import HfModel, list_projection_parameters
from hinting.training.config import OptimizationConfig
from hinting.training.step import MicroBatch, TrainingStep, compute_cross_entropy

COMPILE_BACKEND = "inductor"
MIN_STEPS_TO_COMPILE = 20_000
"""Each padded shape is compiled separately, which a shorter run would not earn back."""
_RECOMPILE_LIMIT = 1024


class FusedTrainingStep(TrainingStep):
    """Computes with a working copy of `hf_model`, which keeps the fp32 master weights.

    Under bf16 the copy's projections are bf16 tensors, and it shares every other parameter.
    Without compilation, the weights after each step are bitwise those of `TrainingStep`.

    Args:
        compile_blocks: Whether to compile the blocks and the loss. Shapes are static, so that the
            kernels of a resumed run do not depend on which batch it saw first.
    """

    def __init__(
        self,
        hf_model: HfModel,
        config: OptimizationConfig,
        device_config: DeviceConfig,
        use_cuda_graphs: bool,
        compile_blocks: bool,
    ) -> None:
        super().__init__(hf_model, config, device_config, use_cuda_graphs)
        is_bf16 = device_config.precision == "bf16"
        self._master_weights = list_projection_parameters(hf_model) if is_bf16 else []
        self._working_weights = [nn.Parameter(p.detach().bfloat16()) for p in self._master_weights]
        replacements = {id(parameter): parameter for parameter in self._parameters}
        replacements |= zip(map(id, self._master_weights), self._working_weights, strict=True)
        self._working_model = copy.deepcopy(hf_model, replacements).train()
        self._working_parameters = list(self._working_model.parameters())
        self._gradients = [torch.zeros_like(parameter) for parameter in self._parameters]
        for parameter, gradient in zip(self._parameters, self._gradients, strict=True):
            parameter.grad = gradient
        self._learning_rate = torch.zeros((), device=device_config.device)
        self._loss_fn = compute_cross_entropy
        if device_config.device.type == "cuda":
            # Deterministic mode would otherwise run a kernel to fill every new tensor.
            torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        if compile_blocks:
            self._compile_blocks()

    def __call__(self, micro_batches: Sequence[MicroBatch], learning_rate: float) -> Tensor:
        """Update the weights, and return the batch's mean loss per target token as a scalar."""
        self._learning_rate.fill_(learning_rate)
        for group in self.optimizer.param_groups:
            group["lr"] = self._learning_rate if self._use_cuda_graphs else learning_rate
            group["capturable"] = self._use_cuda_graphs
        scaled_losses = [
            self._run_micro_batch(
                is_first=index == 0,
                is_last=index == len(micro_batches) - 1,
                loss_scale=loss_scale,
                labels=labels,
                **inputs,
            )
            for index, (inputs, labels, loss_scale) in enumerate(micro_batches)
        ]
        return torch.stack(scaled_losses).sum()

    def load_state(self, weights: dict[str, Tensor], optimizer_state: dict[str, Any]) -> None:
        super().load_state(weights, optimizer_state)
        self._copy_master_weights()

    def _forward_backward(
        self,
        loss_scale: Tensor,
        labels: Tensor,
        is_first: bool = True,
        is_last: bool = True,
        **inputs: Any,
    ) -> Tensor:
        """Write or add the gradients, and after the last micro-batch update the weights."""
        logits = self._compute_logits(self._working_model, inputs)
        scaled_loss = self._loss_fn(logits, labels) * loss_scale
        gradients = torch.autograd.grad(
            scaled_loss, self._working_parameters, materialize_grads=True
        )
        for dtype in (torch.float32, torch.bfloat16):  # The foreach kernels take one source dtype.
            pairs = [p for p in zip(self._gradients, gradients, strict=True) if p[1].dtype == dtype]
            if pairs:
                store: Any = torch._foreach_copy_ if is_first else torch._foreach_add_
                store(*zip(*pairs, strict=True))
        if is_last:
            self._update_weights()
            self._copy_master_weights()
        return scaled_loss.detach()

    @torch.no_grad()
    def _copy_master_weights(self) -> None:
        if self._master_weights:
            torch._foreach_copy_(list(self._working_weights), list(self._master_weights))

    def _compile_blocks(self) -> None:
        dynamo_config = torch._dynamo.config
        dynamo_config.recompile_limit = dynamo_config.accumulated_recompile_limit = _RECOMPILE_LIMIT
        options: dict[str, Any] = {"backend": COMPILE_BACKEND, "dynamic": False, "fullgraph": True}
        self._loss_fn = torch.compile(compute_cross_entropy, **options)
        for module in self._working_model.modules():
            if isinstance(module, GradientCheckpointingLayer):
                module.compile(**options)

"""The training loop."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor
from tqdm.auto import tqdm

from hinting.core.errors import HintingError
from hinting.modeling.architectures import get_capabilities
from hinting.modeling.checkpoint import CheckpointManager
from hinting.modeling.device import DeviceConfig
from hinting.modeling.language_model import LanguageModel
from hinting.modeling.precision import prepare_for_training
from hinting.training.batching import (
    Batch,
    collate_packed,
    collate_padded,
    include_prompt_in_labels,
)
from hinting.training.config import OptimizationConfig
from hinting.training.cuda_graphs import PAD_TO_MULTIPLE_OF
from hinting.training.fused_step import MIN_STEPS_TO_COMPILE, FusedTrainingStep
from hinting.training.packed_attention import enable_packing
from hinting.training.step import MicroBatch, TrainingStep

_LOGS_PER_EPOCH = 25


class LossRecord(NamedTuple):
    """One point of the loss curve. The field names are the header of the curve's CSV file."""

    step: int
    split: str
    loss: float


class Trainer:
    """Trains a model with AdamW, with sequence packing on a CPU and CUDA graphs on a GPU.

    Args:
        model: Model to train in place.
        config: Optimizer, schedule and micro-batch settings.
        device_config: Device and precision.
        epochs: Number of epochs, which sets the length of the learning rate schedule.
        steps_per_epoch: Number of batches in each epoch.
        checkpoint: If given, training resumes from it and saves to it periodically.
        on_log: Called with each record that is appended to `loss_history`.
        fused_step: Whether to use `FusedTrainingStep`.
    """

    def __init__(
        self,
        model: LanguageModel,
        config: OptimizationConfig,
        device_config: DeviceConfig,
        epochs: int,
        steps_per_epoch: int,
        checkpoint: CheckpointManager | None = None,
        on_log: Callable[[LossRecord], None] = lambda record: None,
        fused_step: bool = False,
    ) -> None:
        self.model = model
        self.config = config
        self.device_config = device_config
        self.steps_per_epoch = steps_per_epoch
        self.last_step = epochs * steps_per_epoch
        self.step = 0
        self.loss_history: list[LossRecord] = []
        self.thread_counts: set[int] = set()
        self.device_names: set[str] = set()
        """With `thread_counts`, every value that a step ran with, also before a resume."""
        self._pending_losses: list[Tensor] = []
        self._started_epoch_count = 0
        self._checkpoint = checkpoint
        self._on_log = on_log
        self._hf_model = prepare_for_training(model.hf_model, device_config)
        if config.gradient_checkpointing:
            _enable_gradient_checkpointing(model)
        is_plain = not (model.has_adapter or config.gradient_checkpointing)
        fused_step = fused_step and is_plain
        # `packing` differs for every batch, so compiled blocks need padding.
        is_packed = not fused_step and enable_packing(self._hf_model)
        self._collate_fn = partial(collate_packed if is_packed else collate_padded, model)
        has_static_shapes = is_plain and get_capabilities(self._hf_model).full_mask
        use_cuda_graphs = has_static_shapes and device_config.device.type == "cuda"
        compile_blocks = has_static_shapes and fused_step and self.last_step >= MIN_STEPS_TO_COMPILE
        if use_cuda_graphs or compile_blocks:
            self._collate_fn = partial(collate_padded, model, pad_to_multiple_of=PAD_TO_MULTIPLE_OF)
        arguments = self._hf_model, config, device_config, use_cuda_graphs
        self._step_fn = (
            FusedTrainingStep(*arguments, compile_blocks)
            if fused_step
            else TrainingStep(*arguments)
        )
        if checkpoint and (state := checkpoint.load()):
            self._load_state_dict(state)

    def train_epoch(
        self,
        batches: Iterable[Batch],
        validation_batches: Sequence[Batch],
        validation_count: int,
        description: str,
    ) -> None:
        """Train for one epoch, and append its losses to `loss_history`.

        After resuming, call this for every epoch from the first: completed steps are skipped.

        Args:
            batches: The epoch's `steps_per_epoch` training batches.
            validation_batches: Batches for the validation loss.
            validation_count: Number of evenly spaced evaluations in the epoch.
            description: Label of the progress bar.

        Raises:
            HintingError: If a logged loss is not finite.
        """
        logging_steps = self._get_evenly_spaced_steps(_LOGS_PER_EPOCH)
        validation_steps = self._get_evenly_spaced_steps(validation_count)
        completed_steps = self.step - self._started_epoch_count * self.steps_per_epoch
        self._started_epoch_count += 1
        if completed_steps >= self.steps_per_epoch:
            return
        self.thread_counts.add(torch.get_num_threads())
        self.device_names.add(self.device_config.device_name)
        remaining_batches = islice(batches, completed_steps, None)
        with tqdm(
            remaining_batches,
            description,
            self.steps_per_epoch,
            initial=completed_steps,
            unit="step",
        ) as progress:
            for batch in progress:
                self._pending_losses.append(self.training_step(batch))
                if self.step in logging_steps:  # Not every step: item() synchronizes the device.
                    self._log_loss("train", torch.stack(self._pending_losses).mean().item())
                    self._pending_losses.clear()
                if self.step in validation_steps:
                    self._log_loss("validation", self.evaluate(validation_batches))
                if self._checkpoint:
                    self._checkpoint.save_if_due(self._get_state_dict)
                latest = {
                    record.split: record.loss for record in self.loss_history[-_LOGS_PER_EPOCH:]
                }
                progress.set_postfix(latest, refresh=False)

    def training_step(self, batch: Batch) -> Tensor:
        """Run one optimizer step, and return the mean loss per target token as a scalar tensor."""
        batch = include_prompt_in_labels(self.model, batch, self.config)
        micro_batches = []
        for examples in self._split_micro_batches(batch):
            inputs, labels = self._collate_fn(examples)
            token_fraction = _count_target_tokens(examples) / _count_target_tokens(batch)
            loss_scale = labels.new_full((), token_fraction, dtype=torch.float32)
            micro_batches.append(MicroBatch(inputs, labels, loss_scale))
        learning_rate = self.config.get_learning_rate(self.step, self.last_step)
        loss = self._step_fn(micro_batches, learning_rate)
        self.step += 1
        return loss

    @torch.no_grad()
    def evaluate(self, batches: Sequence[Batch]) -> float:
        """Return the mean loss per target token over `batches`, in eval mode."""
        self._hf_model.eval()
        micro_batches = [
            micro_batch for batch in batches for micro_batch in self._split_micro_batches(batch)
        ]
        total_loss = sum(
            self.compute_loss(micro_batch) * _count_target_tokens(micro_batch)
            for micro_batch in micro_batches
        )
        return float(total_loss) / sum(map(_count_target_tokens, micro_batches))

    def compute_loss(self, batch: Batch) -> Tensor:
        """Return the mean loss per target token of `batch` as a scalar tensor."""
        return self._step_fn.compute_loss(*self._collate_fn(batch))

    def _split_micro_batches(self, batch: Batch) -> list[Batch]:
        size = math.ceil(len(batch) / self.config.accumulation)
        return [batch[start : start + size] for start in range(0, len(batch), size)]

    def _get_evenly_spaced_steps(self, count: int) -> set[int]:
        """Return up to `count` evenly spaced steps of the next epoch, ending at its last step."""
        start = self._started_epoch_count * self.steps_per_epoch
        return {
            start + math.ceil(self.steps_per_epoch * index / count) for index in range(1, count + 1)
        }

    def _log_loss(self, split: str, loss: float) -> None:
        if not math.isfinite(loss):
            raise HintingError(
                f"the {split} loss is {loss} at step {self.step}, so no model is saved; "
                f"lower learning_rate (currently {self.config.learning_rate}) "
                f"or set clip_norm (currently {self.config.clip_norm})"
            )
        self.loss_history.append(LossRecord(self.step, split, round(loss, 5)))
        self._on_log(self.loss_history[-1])

    def _get_state_dict(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "curve": list(map(tuple, self.loss_history)),
            "thread_counts": sorted(self.thread_counts),
            "device_names": sorted(self.device_names),
            "pending_losses": self._pending_losses,
            "model": {
                name: parameter.detach()
                for name, parameter in self._hf_model.named_parameters()
                if parameter.requires_grad
            },
            "optimizer": self._step_fn.optimizer.state_dict(),
            "rng": self._get_rng_module().get_rng_state(),
        }

    def _load_state_dict(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self.loss_history = [LossRecord(*record) for record in state["curve"]]
        self.thread_counts = set(state["thread_counts"])
        self.device_names = set(state["device_names"])
        self._pending_losses = [
            loss.to(self.device_config.device) for loss in state["pending_losses"]
        ]
        self._step_fn.load_state(state["model"], state["optimizer"])
        self._get_rng_module().set_rng_state(state["rng"])

    def _get_rng_module(self) -> Any:
        """Return the module (`torch` or `torch.cuda`, for example) whose RNG dropout uses."""
        device = self.device_config.device
        return torch if device.type == "cpu" else torch.get_device_module(device)


def _enable_gradient_checkpointing(model: LanguageModel) -> None:
    if not model.hf_model.supports_gradient_checkpointing:
        raise HintingError(f"{model.config.pretrained} does not support gradient_checkpointing")
    model.hf_model.activation_checkpointing_enable()


def _count_target_tokens(batch: Batch) -> int:
    return sum(len(example.target) for example in batch)

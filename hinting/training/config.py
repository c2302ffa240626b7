"""The `train` and `experiments.*.recipe` sections of `params.yaml`."""

from dataclasses import dataclass, field
from typing import Literal

from hinting.core.config import BaseConfig, Precision, bounded_field
from hinting.modeling.config import LoraConfig


@dataclass(frozen=True)
class OptimizationConfig(BaseConfig):
    """An experiment's `recipe` section: loss, optimizer and learning rate schedule.

    Attributes:
        loss_on: Whether the loss covers only the target tokens or also the prompt.
        warmup: Fraction of all steps with a linearly increasing learning rate.
        clip_norm: Maximum gradient norm, or None to disable clipping.
        dropout: Dropout probability, or None to use the pretrained model's.
        decay: Final fraction of the steps after warmup with a linearly decreasing learning rate.
        accumulation: Number of micro-batches per batch. It does not change the batch size.
        lora: The adapter to train on the frozen model, or None to train all weights.
        gradient_checkpointing: Whether to recompute each block in the backward pass, in place of
            storing its activations.
    """

    loss_on: Literal["target", "all"]
    learning_rate: float = bounded_field(gt=0, le=1)
    batch_size: int = bounded_field(ge=1, le=4096)
    warmup: float = bounded_field(ge=0, lt=1)
    weight_decay: float = bounded_field(ge=0)
    clip_norm: float | None = bounded_field(gt=0)
    dropout: float | None = field(default=None, metadata={"ge": 0, "lt": 1})
    decay: float = field(default=1, metadata={"gt": 0, "le": 1})
    accumulation: int = field(default=1, metadata={"ge": 1})
    lora: LoraConfig | None = None
    gradient_checkpointing: bool = False

    def get_learning_rate(self, step: int, total_steps: int) -> float:
        """Return the learning rate after `step` updates of a warmup-stable-decay schedule."""
        warmup_steps = int(self.warmup * total_steps)
        if step < warmup_steps:
            return self.learning_rate * (step / warmup_steps)
        decay_steps = self.decay * (total_steps - warmup_steps)
        return self.learning_rate * min((total_steps - step) / decay_steps, 1)


@dataclass(frozen=True)
class TrainConfig(BaseConfig):
    """The `train` section, which applies to all experiments.

    Attributes:
        stored_as: Dtype of the saved weights.
        keep_epochs: Whether to also save the model after each intermediate epoch.
        fused_step: Whether to use `FusedTrainingStep` on a GPU.
    """

    precision: Precision
    stored_as: Literal["bf16", "fp32"]
    keep_epochs: bool
    validations_per_epoch: int = bounded_field(ge=1)
    fused_step: bool = False

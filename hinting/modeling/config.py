"""The `experiments.*.model` section of `params.yaml`, which is saved with each trained model."""

from dataclasses import dataclass

from hinting.core.config import BaseConfig, bounded_field


@dataclass(frozen=True)
class ModelConfig(BaseConfig):
    """The base model (directory or hub reference), length limits and default beam width."""

    pretrained: str
    max_input_tokens: int = bounded_field(ge=16)
    max_target_tokens: int = bounded_field(ge=2)
    beams: int = bounded_field(ge=1, le=64)

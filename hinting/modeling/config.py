"""The `experiments.*.model` section of `params.yaml`, which is saved with each trained model."""

from dataclasses import dataclass, field

from hinting.core.config import BaseConfig, bounded_field


@dataclass(frozen=True)
class ModelConfig(BaseConfig):
    """The base model (directory or hub reference), length limits and default beam width.

    Attributes:
        chat: Whether inputs and targets are turns in the tokenizer's chat template.
    """

    pretrained: str
    max_input_tokens: int = bounded_field(ge=16)
    max_target_tokens: int = bounded_field(ge=2)
    beams: int = bounded_field(ge=1, le=64)
    chat: bool = False


@dataclass(frozen=True)
class LoraConfig(BaseConfig):
    """An experiment's `recipe.lora` section. An update is scaled by `alpha / rank`."""

    rank: int = bounded_field(ge=1, le=1024)
    alpha: int | None = field(default=None, metadata={"ge": 1})

    def get_alpha(self) -> int:
        return self.alpha or 2 * self.rank

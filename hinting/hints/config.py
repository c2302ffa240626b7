"""The `hint` and `experiments.*.examples` sections of `params.yaml`."""

from dataclasses import dataclass

from hinting.core.config import BaseConfig, bounded_field
from hinting.core.datatypes import HintPosition

BASELINE_VARIANT, PLAIN_HINT_VARIANT = "none", "hint"
"""The configurations that every other one is tested against."""


@dataclass(frozen=True)
class HintConfig(BaseConfig):
    position: HintPosition
    parts: list[str] | None
    p: float = bounded_field(ge=0, le=1)
    final_p: float | None = bounded_field(ge=0, le=1)
    swap_p: float = bounded_field(ge=0, le=1)
    max_parts: int | None = bounded_field(ge=1)
    keywords: int | None = bounded_field(ge=1)

    def get_hint_probability(self, progress: float) -> float:
        """Interpolate from `p` to `final_p` as `progress` goes from 0 to 1 over all epochs."""
        return self.p if self.final_p is None else self.p + (self.final_p - self.p) * progress


@dataclass(frozen=True)
class ExamplesConfig(BaseConfig):
    epochs: int = bounded_field(ge=1)
    max_train: int | None = bounded_field(ge=1)
    max_validation: int | None = bounded_field(ge=1)
    truncate_targets: bool = False

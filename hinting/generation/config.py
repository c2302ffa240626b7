"""The decoding options, and the `predict` section of `params.yaml`."""

from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, get_args

from hinting.core.config import BaseConfig, Precision, bounded_field
from hinting.core.errors import HintingError, check_type

MAX_BATCH_SIZE, MAX_BEAMS, MAX_TOP = 16_384, 64, 32
DEFAULT_BATCH_SIZE = 320
"""It suits a CPU. A `batch_size` of None sizes the batches to the memory of a GPU."""
_ACCEPTED_TYPES: dict[Any, Any] = {int: Integral, float: Real}


@dataclass(frozen=True)
class PredictConfig(BaseConfig):
    precision: Precision
    batch_size: int | None = bounded_field(ge=1, le=MAX_BATCH_SIZE)
    beams: int | None = bounded_field(ge=1, le=MAX_BEAMS)


def _define_option(default: object, description: str) -> Any:
    return field(default=default, metadata={"help": description})


@dataclass(frozen=True, kw_only=True)
class DecodingConfig:
    """The library's keywords, the command's flags and the API's keys all come from these fields."""

    free: bool = _define_option(False, "Decode without constraints, as the paper does.")
    allow_circular: bool = _define_option(False, "Keep answers that only restate the sentence.")
    top: int = _define_option(1, "The maximum number of distinct answers.")
    beams: int | None = _define_option(None, "By default the model's own, or twice top if more.")
    sample: bool = _define_option(False, "Sample the answers instead of searching.")
    seed: int = _define_option(0, "The seed for sampling.")
    temperature: float = _define_option(1.0, "The temperature for sampling.")
    min_plausibility: float | None = _define_option(
        None, "Drop answers that the verifier rates lower."
    )
    batch_size: int | None = _define_option(
        DEFAULT_BATCH_SIZE, "Sequences per batch: questions times beams."
    )

    def __post_init__(self) -> None:
        for option in fields(self):
            kinds: tuple[Any, ...] = get_args(option.type) or (option.type,)
            types = [_ACCEPTED_TYPES.get(kind, kind) for kind in kinds]
            check_type(option.name, getattr(self, option.name), *types)
        for name, limit in (("top", MAX_TOP), ("beams", MAX_BEAMS), ("batch_size", MAX_BATCH_SIZE)):
            if (value := getattr(self, name)) is not None and not 1 <= value <= limit:
                raise HintingError(f"{name} must be from 1 to {limit}, got {value!r}")
        if not 0.01 <= self.temperature <= 100:
            raise HintingError(f"temperature must be from 0.01 to 100, got {self.temperature}")
        if not 0 <= (self.min_plausibility or 0) <= 1:
            raise HintingError(f"min_plausibility must be from 0 to 1, got {self.min_plausibility}")
        if self.sample and (self.beams or 1) > 1:
            raise HintingError(f"`sample` cannot be combined with beams={self.beams}")
        if not self.sample and (self.seed, self.temperature) != (0, 1):
            raise HintingError("setting a seed or a temperature needs `sample`")
        if not self.sample and (self.beams or self.top) < self.top:
            raise HintingError(
                f"beams must be at least top, got beams={self.beams}, top={self.top}"
            )

    def resolve_num_beams(self, saved_beams: int) -> int:
        """Return the beam width for a model that was saved with `saved_beams`."""
        # Hypotheses often differ only in case or punctuation, so `top` needs extra beams.
        default_beams = max(saved_beams, 2 * self.top if self.top > 1 else 1)
        return 1 if self.sample else self.beams or default_beams

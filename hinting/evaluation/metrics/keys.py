"""The identity of a score, and its flat name in `metrics/`."""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

Value = TypeVar("Value")


class MetricKey(NamedTuple):
    name: str
    split: str = "test"
    constrained: bool = False
    dimension: str | None = None
    """The one relation that the score covers, or None for all."""

    @property
    def flat_name(self) -> str:
        """Such as `validation_bleu`, `constrained_control_bleu` or `specific_bleu/3`."""
        split = "" if self.split == "test" else f"{self.split}_"
        decoding = "constrained_" if self.constrained else ""
        dimension = "" if self.dimension is None else f"/{self.dimension}"
        return f"{split}{decoding}{self.name}{dimension}"


def add_keys(
    scores: Mapping[str, Value], split: str = "test", constrained: bool = False
) -> dict[MetricKey, Value]:
    return {MetricKey(name, split, constrained): score for name, score in scores.items()}

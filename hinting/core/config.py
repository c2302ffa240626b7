"""Base class of the `params.yaml` schemas. Imports only the standard library."""

from dataclasses import field
from typing import Any, ClassVar, Literal

Precision = Literal["auto", "bf16", "fp32"]


class BaseConfig:
    """Base of the frozen dataclasses that `ParamsFile.load` validates."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "allow_inf_nan": False}


def bounded_field(**bounds: float) -> Any:
    """Return a required dataclass field with pydantic bounds: `ge`, `gt`, `le` or `lt`."""
    return field(metadata=bounds)

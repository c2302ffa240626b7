"""Hinting: controllable commonsense inference about a sentence in a story."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hinting.core.errors import HintingError
    from hinting.generation.config import DecodingConfig
    from hinting.inference.inputs import Answer, Question
    from hinting.inference.model import Model, load
    from hinting.verification.verifier import Verifier, load_verifier

__all__ = [
    "Answer",
    "DecodingConfig",
    "HintingError",
    "Model",
    "Question",
    "Verifier",
    "load",
    "load_verifier",
]
_LAZY_MODULES = (
    "core.errors",
    "generation.config",
    "inference.inputs",
    "verification.verifier",
    "inference.model",
)


def __getattr__(name: str) -> Any:
    """Import a public name lazily, because every stage and `hinting --help` import this package."""
    if name not in __all__:
        raise AttributeError(f"module 'hinting' has no attribute {name!r}")
    modules = (import_module(f"hinting.{module_name}") for module_name in _LAZY_MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))

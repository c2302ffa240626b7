"""Hinting: controllable commonsense inference about a sentence in a story."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hinting.core.errors import HintingError as HintingError
    from hinting.evaluation.conditions import register_condition as register_condition
    from hinting.evaluation.metrics.registry import register_metric as register_metric
    from hinting.generation.config import DecodingConfig as DecodingConfig
    from hinting.hints.selectors import register_selector as register_selector
    from hinting.hints.selectors import select_random_parts as select_random_parts
    from hinting.hints.transforms import register_rewording as register_rewording
    from hinting.inference.inputs import Answer as Answer
    from hinting.inference.inputs import Question as Question
    from hinting.inference.model import Model as Model
    from hinting.inference.model import load as load
    from hinting.tasks.assertions import AssertionsTask as AssertionsTask
    from hinting.tasks.registry import register_task as register_task
    from hinting.verification.verifier import Verifier as Verifier
    from hinting.verification.verifier import load_verifier as load_verifier

_EXPORTS = {
    "core.errors": ["HintingError"],
    "evaluation.conditions": ["register_condition"],
    "evaluation.metrics.registry": ["register_metric"],
    "generation.config": ["DecodingConfig"],
    "hints.selectors": ["register_selector", "select_random_parts"],
    "hints.transforms": ["register_rewording"],
    "inference.inputs": ["Answer", "Question"],
    "inference.model": ["Model", "load"],
    "tasks.assertions": ["AssertionsTask"],
    "tasks.registry": ["register_task"],
    "verification.verifier": ["Verifier", "load_verifier"],
}
__all__ = [name for names in _EXPORTS.values() for name in names]


def __getattr__(name: str) -> Any:
    """Import a public name lazily, because every stage and `hinting --help` import this package."""
    for module_name, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"hinting.{module_name}"), name)
    raise AttributeError(f"module 'hinting' has no attribute {name!r}")

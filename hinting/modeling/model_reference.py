"""Model names: a directory, a hub ID or `ID@REVISION`. This module does not import torch."""

from pathlib import Path
from typing import NamedTuple


class ModelReference(NamedTuple):
    """The directory or hub ID of a model, and its hub revision."""

    source: str
    revision: str


def parse_model_reference(name: str) -> ModelReference:
    """Split `name` at `@`, unless it is an existing directory. The default revision is `main`."""
    source, _, revision = (name, "", "") if Path(name).is_dir() else name.partition("@")
    return ModelReference(source, revision or "main")

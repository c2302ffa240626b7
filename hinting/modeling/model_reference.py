"""Model names: a directory, a hub ID or `ID@REVISION`. This module does not import torch."""

import re
from pathlib import Path
from typing import NamedTuple

from hinting.core.errors import HintingError


class ModelReference(NamedTuple):
    """The directory or hub ID of a model, and its hub revision."""

    source: str
    revision: str


def parse_model_reference(name: str) -> ModelReference:
    """Split `name` at `@`, unless it is an existing directory. The default revision is `main`."""
    source, _, revision = (name, "", "") if Path(name).is_dir() else name.partition("@")
    return ModelReference(source, revision or "main")


def resolve_revision(name: str) -> str:
    """Return `ID@COMMIT` for a hub model. A directory or an `ID@COMMIT` is returned unchanged.

    If the hub is unreachable, the commit is the one in the local cache.
    """
    source, revision = parse_model_reference(name)
    if Path(name).is_dir() or re.fullmatch("[0-9a-f]{40}", revision):
        return name
    try:
        path = download_model_file(name, "config.json")
    except HintingError as error:
        try:
            path = download_model_file(name, "adapter_config.json")
        except HintingError:
            raise error from error.__cause__
    return f"{source}@{path.parent.name}"


def download_model_file(name: str, file_name: str) -> Path:
    """Return the path of a hub model's file in the local cache, in its commit's directory."""
    from huggingface_hub import hf_hub_download

    source, revision = parse_model_reference(name)
    try:
        return Path(hf_hub_download(source, file_name, revision=revision))
    except Exception as error:  # The hub's errors share no narrower class.
        cause = str(error).strip().partition("\n")[0]
        raise HintingError(
            f"cannot load the model {name}: it is neither a directory nor a hub model with an "
            f"accessible {file_name} ({type(error).__name__}: {cause})"
        ) from error

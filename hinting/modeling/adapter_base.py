"""The base model of an adapter: how `adapter_config.json` pins it, and where it is found."""

import hashlib
import json
from pathlib import Path

from transformers.utils.peft_utils import find_adapter_config_file

from hinting.core.errors import HintingError
from hinting.modeling.model_reference import (
    ModelReference,
    parse_model_reference,
    resolve_revision,
)

_DIGEST_PREFIX = "sha256:"


def pin_base_model(name: str, local_copy: Path | None = None) -> ModelReference:
    """Return a hub model with its commit, or a directory with a digest of its weights."""
    if (directory := local_copy or Path(name)).is_dir():
        return ModelReference(name, _compute_digest(directory))
    return parse_model_reference(resolve_revision(name))


def find_base_model(name: str, verify: bool = False) -> str | None:
    """Return the base model of the adapter `name`, or None if `name` is not an adapter.

    A relative path is searched for in the working directory, and in the adapter's ancestors, one of
    which is the project that trained it.

    Args:
        verify: Whether to compare the weights in a directory with their recorded digest.
    """
    source, revision = parse_model_reference(resolve_revision(name))
    if not (config_path := find_adapter_config_file(source, revision=revision)):
        return None
    config = json.loads(Path(config_path).read_bytes())
    base, revision = config["base_model_name_or_path"], config.get("revision") or "main"
    if not revision.startswith(_DIGEST_PREFIX):
        return str(base) if Path(base).is_dir() else f"{base}@{revision}"
    candidates = dict.fromkeys(root / base for root in (*Path(name).resolve().parents, Path.cwd()))
    if not (directories := list(filter(Path.is_dir, candidates))):
        raise HintingError(f"the adapter {name} needs its base model, but {base} does not exist")
    for directory in directories:
        if not verify or _compute_digest(directory) == revision:
            return str(directory)
    raise HintingError(f"the adapter {name} was trained on other weights than {base} has now")


def _compute_digest(directory: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(directory.glob("*.safetensors")):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return _DIGEST_PREFIX + digest.hexdigest()

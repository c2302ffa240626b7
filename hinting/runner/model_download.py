"""Filling the hub's cache with a stage's models, for nodes that have no network."""

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from hinting.core.errors import HintingError
from hinting.core.paths import EXTERNAL_DIRECTORY, LINKS_DIRECTORY
from hinting.data.prepared import UNUSED
from hinting.modeling.model_reference import parse_model_reference

_FILE_PATTERNS = ["*.json", "*.jinja", "*.model", "*.txt", "*model*.safetensors"]
"""Configs, tokenizers and weights. Many repositories repeat the weights in other formats."""


def download_models(dependencies: Iterable[Path]) -> None:
    """Download the hub models, and the adapters' base models, among a stage's `dependencies`.

    Args:
        dependencies: Paths from the project's root. `check` has written the models' revisions.
    """
    for path in dependencies:
        name_path = path if path.parent == LINKS_DIRECTORY / "systems" else path / "hub_id"
        is_model = path.parent in (EXTERNAL_DIRECTORY / "models", LINKS_DIRECTORY / "systems")
        is_hub_model = is_model and not path.is_symlink()
        name = name_path.read_text(encoding="utf-8").strip() if is_hub_model else None
        if name != UNUSED:
            _download_base_model(_download_snapshot(name) if name else path)


def _download_base_model(directory: Path) -> None:
    if (config_path := directory / "adapter_config.json").is_file():
        config = json.loads(config_path.read_bytes())
        name, revision = config["base_model_name_or_path"], config.get("revision") or "main"
        if not (Path(name).is_dir() or revision.startswith("sha256:")):  # A directory's digest.
            _download_snapshot(f"{name}@{revision}")


@cache
def _download_snapshot(name: str) -> Path:
    from huggingface_hub import snapshot_download

    source, revision = parse_model_reference(name)
    try:
        return Path(snapshot_download(source, revision=revision, allow_patterns=_FILE_PATTERNS))
    except Exception as error:  # The hub's errors share no narrower class.
        cause = str(error).strip().partition("\n")[0]
        raise HintingError(f"cannot download the model {name}: {cause}") from error

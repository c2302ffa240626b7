"""The pooling that a sentence-transformers model declares in `modules.json`."""

import json
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError
from torch import Tensor

from hinting.core.errors import HintingError
from hinting.modeling.model_reference import parse_model_reference, resolve_revision
from hinting.modeling.pretrained import translate_load_errors

PoolingFunction = Callable[[Tensor], Tensor]
"""Maps unpadded states, shape [batch_size, length, hidden_size], to [batch_size, hidden_size]."""

_POOLING_FUNCTIONS: dict[str, PoolingFunction] = {
    "mean": lambda states: states.mean(1),
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.amax(1),
}


def load_pooling_function(name: str) -> PoolingFunction:
    """Return the pooling that the encoder `name` declares, or the mean if it declares none.

    Raises:
        HintingError: If it declares an unsupported pooling mode or module, such as `Dense`.
    """
    with translate_load_errors(f"the pooling of {name}"):
        modes = _read_pooling_modes(resolve_revision(name))
    if len(modes) != 1 or modes[0] not in _POOLING_FUNCTIONS:
        raise HintingError(
            f"{name} declares the pooling modes {modes}; "
            f"choose an encoder with one of {', '.join(_POOLING_FUNCTIONS)}"
        )
    return _POOLING_FUNCTIONS[modes[0]]


def _read_pooling_modes(name: str) -> list[str]:
    modules_path = _find_model_file(name, "modules.json")
    modules = json.loads(modules_path.read_bytes()) if modules_path else []
    directories = {module["type"].rpartition(".")[2]: module["path"] for module in modules}
    if unsupported := directories.keys() - {"Transformer", "Pooling", "Normalize"}:
        raise ValueError(f"modules.json has the unsupported module {min(unsupported)}")
    if "Pooling" not in directories:
        return ["mean"]
    file_name = f"{directories['Pooling']}/config.json"
    if not (config_path := _find_model_file(name, file_name)):
        raise ValueError(f"{file_name} is missing")
    config = json.loads(config_path.read_bytes())
    if modes := config.get("pooling_mode"):
        return [modes] if isinstance(modes, str) else list(modes)
    # The other format has a flag for each mode, such as `pooling_mode_cls_token`.
    flags = (key for key, is_set in config.items() if key.startswith("pooling_mode_") and is_set)
    return [flag.split("_", 2)[2].removesuffix("_tokens").removesuffix("_token") for flag in flags]


def _find_model_file(name: str, file_name: str) -> Path | None:
    """Return None only if the model has no such file. An unreachable hub raises instead."""
    if Path(name).is_dir():
        return path if (path := Path(name, file_name)).is_file() else None
    source, revision = parse_model_reference(name)
    cached = huggingface_hub.try_to_load_from_cache(source, file_name, revision=revision)
    if cached is huggingface_hub._CACHED_NO_EXIST:
        return None
    try:
        return Path(huggingface_hub.hf_hub_download(source, file_name, revision=revision))
    except EntryNotFoundError as error:
        # A mirror's 404 lacks the hub's error code, so it is wrapped like a connection error.
        cause = error if isinstance(error, HfHubHTTPError) else error.__cause__
        if isinstance(cause, HfHubHTTPError) and cause.response.status_code == HTTPStatus.NOT_FOUND:
            return None
        raise

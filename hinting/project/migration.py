"""Bringing the `params.yaml` of an earlier release up to date, with its values and comments."""

from pathlib import Path

from hinting.core.errors import HintingError
from hinting.core.params import ParamsFile
from hinting.project.profiles import create_yaml, dump_yaml

_ADDED_ALIGN_KEYS = {
    "method": "heuristic",
    "validation_events": 0,
    "test_events": 0,
    "batch_size": 1,
    "dense": {},
}
"""With the values that earlier releases assumed. `dvc.yaml` names them, so they must exist."""


def migrate_params(path: Path) -> str | None:
    """Return the new text of the file at `path`, or None if it is up to date."""
    if not (missing_keys := _list_missing_keys(ParamsFile(path))):
        return None
    values = create_yaml().load(path)
    for index, key in enumerate(missing_keys):
        # At the end, a key would follow the comment that introduces the next section.
        values["align"].insert(index, key, _ADDED_ALIGN_KEYS[key])
    return dump_yaml(values)


def require_current_params(params: ParamsFile) -> None:
    if missing_keys := _list_missing_keys(params):
        raise HintingError(
            f"{params.path}: align.{missing_keys[0]}: missing key. `hinting upgrade` adds it"
        )


def _list_missing_keys(params: ParamsFile) -> list[str]:
    section = params.load("align", dict)
    return [key for key in _ADDED_ALIGN_KEYS if key not in section]

"""Parameter profiles. `profiles/base.yaml` defines the defaults, and other files override them."""

from copy import deepcopy
from io import StringIO
from itertools import count, filterfalse
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import RoundTripRepresenter

from hinting.core.errors import HintingError, add_error_context, check_choice
from hinting.core.fileio import write_text
from hinting.core.params import PARAMS_PATH, ParamsFile, diff_values

BASE_PROFILE = Path("profiles/base.yaml")
BACKUP_PATH = Path("params.yaml.bak")
_EXTENDS_KEY = "extends"


class _ExplicitNullRepresenter(RoundTripRepresenter):
    """Writes None as `null`. It is a subclass because representers are registered by class."""


_ExplicitNullRepresenter.add_representer(
    type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
)


def find_profile(root: Path, name: str) -> Path:
    """Return the overlay file of the profile `name` in the project at `root`.

    Raises:
        HintingError: If `root` has no base profile, or `name` is unknown.
    """
    if not (root / BASE_PROFILE).exists():
        raise HintingError(
            f"{root.resolve()} has no {BASE_PROFILE}: run this in a project's root directory"
        )
    paths = sorted(set(root.glob("profiles/*.yaml")) - {root / BASE_PROFILE})
    profiles = {path.stem: path for path in paths}
    check_choice("profile", name, profiles)
    return profiles[name]


def apply_profile(root: Path, name: str) -> list[str]:
    """Replace `params.yaml` with the profile `name`, and return a description of each change.

    A previous file that differs is copied to `BACKUP_PATH`, and an earlier backup gets a number.
    """
    text, path = render_params(root / BASE_PROFILE, find_profile(root, name)), root / PARAMS_PATH
    changes = []
    if path.exists():
        try:
            previous_values = ParamsFile(path).values
        except HintingError:
            previous_values = "an invalid file"
        for key, old, new in diff_values(previous_values, YAML(typ="safe").load(text)):
            change = "removed" if new is ... else f"{'unset' if old is ... else old} -> {new}"
            changes.append(f"{key or PARAMS_PATH}: {change}")
        if path.read_bytes() != text.encode():
            changes = changes or [f"{PARAMS_PATH}: only comments or formatting differ"]
            _back_up_file(path, root / BACKUP_PATH)
    write_text(path, text)
    return changes


def render_params(base: Path, overlay: Path) -> str:
    """Return the YAML of `base`, with its comments, after merging `overlay` into it.

    If `overlay` has `extends: NAME`, the file `NAME.yaml` beside it is merged first.
    """
    _read_mapping(base)
    overlays = [overlay]
    while name := _read_mapping(overlays[0]).get(_EXTENDS_KEY):
        parent = overlay.parent / f"{name}.yaml"
        if parent in overlays or not parent.is_file():
            problem = "is a cycle" if parent in overlays else "names no profile"
            raise HintingError(f"{overlays[0]}: `{_EXTENDS_KEY}: {name}` {problem}")
        overlays.insert(0, parent)
    values = create_yaml().load(base)
    for path in overlays:
        with add_error_context(str(path)):
            _merge_overlay(values, create_yaml().load(path), "")
    return dump_yaml(values)


def create_yaml() -> YAML:
    """Return a loader and dumper that keeps comments and quotes."""
    yaml = YAML()
    yaml.width, yaml.preserve_quotes, yaml.Representer = 120, True, _ExplicitNullRepresenter
    return yaml


def dump_yaml(values: Any) -> str:
    buffer = StringIO()
    create_yaml().dump(values, buffer)
    return buffer.getvalue()


def _back_up_file(path: Path, backup_path: Path) -> None:
    if backup_path.exists():
        numbered_paths = (Path(f"{backup_path}.{number}") for number in count(1))
        backup_path.rename(next(filterfalse(Path.exists, numbered_paths)))
    backup_path.write_bytes(path.read_bytes())


def _read_mapping(path: Path) -> dict[str, Any]:
    if not isinstance(values := ParamsFile(path).values, dict):
        raise HintingError(f"{path} must contain a YAML mapping of parameters")
    return values


def _merge_overlay(values: Any, overlay: Any, prefix: str) -> None:
    """Merge `overlay` into `values` recursively, in place.

    A null experiment is deleted, and one with `extends: NAME` starts as a copy of that experiment.
    """
    for key, value in overlay.items():
        if key == _EXTENDS_KEY and not prefix:
            continue
        if prefix == "experiments." and isinstance(value, dict) and _EXTENDS_KEY in value:
            if (name := str(value.pop(_EXTENDS_KEY))) not in values:
                raise HintingError(f"{prefix}{key}: `{_EXTENDS_KEY}: {name}` names no experiment")
            values[key] = deepcopy(values[name])
        if isinstance(values.get(key), dict) and isinstance(value, dict):
            _merge_overlay(values[key], value, f"{prefix}{key}.")
        elif prefix == "experiments." and value is None:
            values.pop(key, None)
        else:
            values[key] = value

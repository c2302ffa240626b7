"""Loading and validating sections of `params.yaml`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from hinting.core.errors import HintingError

Section = TypeVar("Section")
PARAMS_PATH = Path("params.yaml")
MAX_BYTES, MAX_DEPTH, MAX_NODES = 10**6, 20, 20_000
_REQUIRED = object()
_ERROR_MESSAGES = {"unexpected_keyword_argument": "unknown key", "missing": "missing key"}


class ParamsFile:
    """A YAML 1.2 file, parsed with the same library as in DVC so that both get equal values."""

    def __init__(self, path: Path = PARAMS_PATH) -> None:
        self.path = path
        content = path.read_bytes()
        try:
            _check_size(content)
            self.values = YAML(typ="safe").load(content)
        except (YAMLError, ValueError) as error:
            raise HintingError(f"{path} is not valid YAML: {error}") from error

    def get(self, key: str, default: Any = _REQUIRED) -> Any:
        """Return the unvalidated value at the dotted `key`. An empty key selects the whole file."""
        value = self.values
        for name in filter(None, key.split(".")):
            if not isinstance(value, dict) or name not in value:
                if default is _REQUIRED:
                    raise HintingError(f"{self.path}: {key}: missing key")
                return default
            value = value[name]
        return value

    def load(self, key: str, schema: type[Section], default: Any = _REQUIRED) -> Section:
        """Return the value at the dotted `key`, validated and converted to `schema`.

        Raises:
            HintingError: If validation fails. The message has one line per invalid key.
        """
        adapter, raw_value = TypeAdapter(schema), self.get(key, default)
        try:
            section = adapter.validate_python(raw_value)
        except ValidationError as error:
            message = "\n".join(
                f"{self.path}: {_describe_error(key, error_details)}"
                for error_details in error.errors()
            )
            raise HintingError(message) from error
        if name := next(_find_coerced_booleans(raw_value, adapter.dump_python(section), key), None):
            raise HintingError(f"{self.path}: {name}: expected a number, got a boolean")
        return section


def diff_values(old: Any, new: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Yield each dotted key at or under `key` whose two values differ. A missing one is `...`."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            child_key = f"{key}.{name}".lstrip(".")
            yield from diff_values(old.get(name, ...), new.get(name, ...), child_key)
    elif old != new:
        yield key, old, new


def _check_size(content: bytes) -> None:
    """Raise ValueError if the document is too large or too deep once its aliases are expanded."""
    if len(content) > MAX_BYTES:
        raise ValueError(f"the file has more than {MAX_BYTES:,} bytes")
    node_count = 0
    anchor_sizes: dict[str, int] = {}
    open_collections: list[tuple[str, int]] = []
    for event in YAML(typ="safe").parse(content):
        if isinstance(event, events.AliasEvent):
            is_recursive = any(anchor == event.anchor for anchor, _ in open_collections)
            node_count += MAX_NODES if is_recursive else anchor_sizes.get(event.anchor, 1)
        elif isinstance(event, events.NodeEvent):
            if isinstance(event, events.CollectionStartEvent):
                open_collections.append((event.anchor, node_count))
            node_count += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, start = open_collections.pop()
            anchor_sizes[anchor] = node_count - start
        if node_count > MAX_NODES or len(open_collections) > MAX_DEPTH:
            raise ValueError(
                f"the file has more than {MAX_NODES:,} values or {MAX_DEPTH} nested levels"
            )


def _find_coerced_booleans(raw_value: Any, validated_value: Any, key: str) -> Iterator[str]:
    """Yield the dotted keys at which pydantic converted `true` or `false` to a number."""
    if isinstance(raw_value, dict):
        for name in raw_value:
            yield from _find_coerced_booleans(
                raw_value[name], validated_value[name], f"{key}.{name}".lstrip(".")
            )
    elif isinstance(raw_value, bool) and not isinstance(validated_value, bool):
        yield key


def _describe_error(key: str, error_details: Any) -> str:
    """Format one entry of pydantic's `ValidationError.errors()` with its dotted key."""
    location = ".".join(str(name) for name in (key, *error_details["loc"]) if name != "")
    if error_details["type"] in _ERROR_MESSAGES:
        return f"{location}: {_ERROR_MESSAGES[error_details['type']]}"
    if error_details["type"] == "value_error":
        return f"{location}: {error_details['ctx']['error']}".removeprefix(": ")
    return f"{location}: {error_details['msg']}, not {error_details['input']!r:.80}"

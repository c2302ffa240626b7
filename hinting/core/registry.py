"""Registries of named components, which the library and the files in `plugins/` add to."""

import sys
import traceback
from collections.abc import Iterator, Mapping
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from hinting.core.errors import HintingError
from hinting.core.fileio import PACKAGE_DIRECTORY

Entry = TypeVar("Entry")
PLUGINS_DIRECTORY = Path("plugins")


class Registration(NamedTuple):
    module: str
    """The module that defines the registry."""
    plugin: str
    """The file, relative to the project's root."""
    model: str | None


REGISTRATIONS: list[Registration] = []
_imported_roots: set[Path] = set()


class Registry(Mapping[str, Entry]):
    """Entries in order of registration. The project's plugins are imported on first need.

    Args:
        kind: What an entry is called in messages.
        module: The module that defines the registry. Stages that import it depend on its plugins.
        reserved: Names that mean something else where the entries' names are used.
    """

    def __init__(self, kind: str, module: str, reserved: tuple[str, ...] = ()) -> None:
        self._kind, self._module, self._reserved = kind, module, reserved
        self._entries: dict[str, Entry] = {}
        self._origins: dict[str, str] = {}

    def add_entry(self, name: str, entry: Entry, model: str | None = None) -> None:
        """Add `entry`. `model` is a directory or `ID@COMMIT` that its results depend on."""
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
            raise HintingError(
                f"a {self._kind}'s name has only letters, digits and _, not {name!r}"
            )
        if name in self._entries or name in self._reserved:
            owner = self._origins.get(name, "the library")
            raise HintingError(f"the {self._kind} name {name!r} is in use by {owner}")
        self._entries[name] = entry
        # A plugin may be the first to import a registry, whose own entries are not the plugin's.
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
        module = next(f.f_globals["__name__"] for f in frames if f.f_code.co_name == "<module>")
        if module.startswith(f"{PLUGINS_DIRECTORY}."):
            self._origins[name] = f"{module.replace('.', '/')}.py"
            REGISTRATIONS.append(Registration(self._module, self._origins[name], model))

    def describe_entry(self, name: str) -> str:
        """Return a phrase for messages, which starts with the file if a plugin added the entry."""
        origin = f"{self._origins[name]}: " if name in self._origins else ""
        return f"{origin}the {self._kind} {name}"

    def __getitem__(self, name: str) -> Entry:
        if name not in self._entries:
            import_plugins()
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        import_plugins()
        return iter(self._entries)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def import_plugins(root: Path = PACKAGE_DIRECTORY.parent) -> None:
    """Import each file in the `plugins/` of the project at `root`, once.

    Raises:
        HintingError: If one fails. The message is one line, with the file and the line number.
    """
    if root in _imported_roots:
        return
    _imported_roots.add(root)
    if root == PACKAGE_DIRECTORY.parent and not (root / "dvc.yaml").exists():
        return  # An installed package has no project, and `root` is site-packages.
    for path in sorted((root / PLUGINS_DIRECTORY).glob("[!.]*.py")):
        if str(root) not in sys.path:
            sys.path.append(str(root))
            invalidate_caches()
        try:
            import_module(f"{PLUGINS_DIRECTORY}.{path.stem}")
        except Exception as error:
            raise HintingError(_describe_failure(path, error)) from error


def _describe_failure(path: Path, error: Any) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    line_numbers = [frame.lineno for frame in frames if Path(frame.filename) == path]
    line_number = line_numbers[-1] if line_numbers else getattr(error, "lineno", 1)
    error_type = "" if isinstance(error, HintingError) else f"{type(error).__name__}: "
    cause = " ".join(str(error).split())
    return f"{PLUGINS_DIRECTORY / path.name}, line {line_number}: {error_type}{cause}"

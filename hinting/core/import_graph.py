"""The source files that can affect what a module computes, from its import statements.

The fingerprints of stages and of checkpoints are both derived from this.
"""

import ast
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from hinting.core.errors import HintingError
from hinting.core.fileio import PACKAGE_DIRECTORY

RESULT_NEUTRAL_MODULES = frozenset(
    {
        "hinting.core.config",
        "hinting.core.errors",
        "hinting.core.fileio",
        "hinting.core.import_graph",
        "hinting.core.input_errors",
        "hinting.core.logging_config",
        "hinting.core.params",
        "hinting.core.paths",
        "hinting.core.registry",
        "hinting.modeling.checkpoint",
        "hinting.modeling.model_card",
        "hinting.reporting.live_curves",
        "hinting.runner.ray_executor",
        "stages",
    }
)
"""Modules that cannot change a weight, a prediction or a score. Editing one reruns nothing."""


class Dependencies(NamedTuple):
    files: list[Path]
    """Sorted, and relative to the project root."""
    libraries: set[str]
    """The top-level names of the imported modules that are not in the project."""


def find_dependencies(
    modules: Iterable[str],
    root: Path = PACKAGE_DIRECTORY.parent,
    excluded: Collection[str] = RESULT_NEUTRAL_MODULES,
    imports_cache: dict[Path, set[str]] | None = None,
) -> Dependencies:
    """Return what `modules` import, transitively and including themselves.

    Args:
        modules: Dotted names of modules under `root`.
        root: The directory that contains the `hinting` package.
        excluded: Modules that are neither listed nor followed. A package's `__init__.py` is only
            listed if a name is imported from it.
        imports_cache: The imports of each file, to share between calls while no file changes.
    """
    files: set[Path] = set()
    libraries: set[str] = set()
    imports = {} if imports_cache is None else imports_cache
    pending, visited = set(modules), set[str]()
    while pending:
        visited.add(module := pending.pop())
        path = _find_source_file(module, root)
        if path is None:
            libraries.add(module.partition(".")[0])
        elif module not in excluded:
            files.add(path)
            if path not in imports:
                imports[path] = set(_iter_imports(root / path, root))
            pending |= imports[path] - visited
    return Dependencies(sorted(files), libraries)


def _find_source_file(module: str, root: Path) -> Path | None:
    base = Path(*module.split("."))
    candidates = (base.with_suffix(".py"), base / "__init__.py")
    return next((path for path in candidates if (root / path).is_file()), None)


def _iter_imports(path: Path, root: Path) -> Iterator[str]:
    """Yield the modules that the file at `path` imports, also inside a function."""
    try:
        nodes = _parse_import_nodes(path.read_bytes())
    except SyntaxError as error:
        raise HintingError(f"{path.relative_to(root)}, line {error.lineno}: {error.msg}") from error
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        else:
            package = path.relative_to(root).parts[: -node.level] if node.level else ()
            module = ".".join(filter(None, (*package, node.module)))
            for alias in node.names:
                submodule = f"{module}.{alias.name}"
                yield submodule if _find_source_file(submodule, root) else module


@cache
def _parse_import_nodes(source: bytes) -> list[ast.Import | ast.ImportFrom]:
    nodes = ast.walk(ast.parse(source))
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]

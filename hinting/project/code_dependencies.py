"""The source files and libraries that each stage's results depend on, from its script's imports."""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from hinting.core.errors import HintingError
from hinting.core.import_graph import RESULT_NEUTRAL_MODULES, find_dependencies
from hinting.core.paths import MANUAL_DIRECTORY
from hinting.core.pins import LIBRARIES
from hinting.core.registry import REGISTRATIONS, Registration, import_plugins
from hinting.core.stage_inputs import CHECK_STAGE, CODE_DIRECTORY, compute_code_fingerprint
from hinting.project.declarations import StageDeclaration

_DISTRIBUTIONS = {
    "statsmodels": ("statsmodels", "scipy"),
    "transformers": ("transformers", "tokenizers"),
    "yasbd": ("yasbd-lib",),
}
"""By imported name, where it is not just the distribution of that name that does the work."""


def compute_code_fingerprints(
    stages: Mapping[str, StageDeclaration],
) -> dict[str, dict[str, str | None]]:
    """Return the fingerprint of each script that a stage other than `check` runs.

    Raises:
        HintingError: If an edit to a script, or to a file that it imports, would rerun nothing.
    """
    imports: dict[str, set[str]] = {}
    for stage in stages.values():
        if stage.script and stage.name != CHECK_STAGE:
            if (path := CODE_DIRECTORY / stage.script) not in stage.dependencies:
                raise HintingError(f"dvc.yaml: add {path} to the `deps` of {stage.name}")
            imports.setdefault(stage.script, set()).update(stage.meta.imports)
    fingerprints, imports_cache = {}, dict[Path, set[str]]()
    for script, modules in imports.items():
        files, libraries = _find_script_dependencies(script, modules, imports_cache)
        for file in files:
            if not any(map(file.is_relative_to, stages[CHECK_STAGE].dependencies)):
                raise HintingError(
                    f"dvc.yaml: add {file} to the `deps` of check, as stages/{script}.py uses it"
                )
        fingerprints[script] = compute_code_fingerprint([*libraries, *map(Path.as_posix, files)])
    return fingerprints


def list_outdated_scripts(stages: Mapping[str, StageDeclaration]) -> list[str]:
    """Return the scripts whose fingerprints `check` would change."""
    return [
        script
        for script, fingerprint in compute_code_fingerprints(stages).items()
        if not (path := CODE_DIRECTORY / script).exists()
        or json.loads(path.read_bytes()) != fingerprint
    ]


def _find_script_dependencies(
    script: str, extra_modules: Collection[str], imports_cache: dict[Path, set[str]]
) -> tuple[list[Path], list[str]]:
    modules, root = [f"stages.{script}", *extra_modules], Path.cwd()
    excluded = RESULT_NEUTRAL_MODULES - set(extra_modules)
    files, imported = find_dependencies(modules, root, excluded, imports_cache)
    import_plugins()
    plugins = [e for e in REGISTRATIONS if Path(f"{e.module.replace('.', '/')}.py") in files]
    if plugins:
        modules += (entry.plugin.removesuffix(".py").replace("/", ".") for entry in plugins)
        files, imported = find_dependencies(modules, root, excluded, imports_cache)
        files += sorted({file for entry in plugins for file in _list_model_files(entry)})
    libraries = {library for name in imported for library in _DISTRIBUTIONS.get(name, [name])}
    return files, [name for name in LIBRARIES if name in libraries]


def _list_model_files(entry: Registration) -> list[Path]:
    """A hub model has none, as the plugin's source fixes its commit."""
    if not entry.model or re.fullmatch(r".+@[0-9a-f]{40}", entry.model):
        return []
    if not ((path := Path(entry.model)).is_relative_to(MANUAL_DIRECTORY) and path.exists()):
        raise HintingError(
            f"{entry.plugin}: the model {entry.model} is neither in {MANUAL_DIRECTORY}/ nor a hub "
            "model as ID@COMMIT, with the 40 digits of the commit"
        )
    return list(filter(Path.is_file, [path, *path.rglob("*")]))

"""Generates the code and library dependencies in `dvc.yaml`. `make deps` runs this module."""

import re
from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from hinting.core.fileio import PACKAGE_DIRECTORY, write_text
from hinting.core.import_graph import RESULT_NEUTRAL_MODULES, find_dependencies
from hinting.core.paths import FINGERPRINTS_DIRECTORY, METRICS_DIRECTORY, PREPARED_DIRECTORY
from hinting.core.pins import LIBRARIES
from hinting.data.registry import TASK_COMPONENTS
from hinting.tasks.registry import TASK_MODULES

PIPELINE_PATH = PACKAGE_DIRECTORY.parent / "dvc.yaml"
_STAGE_COMMAND = re.compile(r"python -m (stages\.\w+) ?(\S*)")
_LIBRARY_PREFIX = f"{FINGERPRINTS_DIRECTORY.as_posix()}/libraries/"
_DISTRIBUTIONS = {
    "statsmodels": ("statsmodels", "scipy"),
    "transformers": ("transformers", "tokenizers"),
    "yasbd": ("yasbd-lib",),
}
"""By imported name, where it is not just the distribution of that name that does the work."""
_RENDERERS = {
    "stages.curves": "hinting.pipeline.live_curves",
    "stages.export": "hinting.modeling.model_card",
}
"""The result-neutral module that writes a stage's output, on which that stage does depend."""


def render_pipeline() -> str:
    """Return the text of `dvc.yaml` with current dependencies, and a stage for each new task."""
    yaml, text = YAML(), StringIO()
    yaml.width = 120
    yaml.indent(mapping=2, sequence=4, offset=2)
    pipeline = yaml.load(PIPELINE_PATH)
    stages = pipeline["stages"]
    for task_name, components in TASK_COMPONENTS.items():
        if not components.prepare_stage and (name := f"prepare_{task_name}") not in stages:
            stages.insert(
                list(stages).index("prepare_dataset"), name, _build_prepare_stage(task_name)
            )
    for entry in stages.values():
        stage = entry.get("do", entry)
        if command := _STAGE_COMMAND.match(str(stage["cmd"])):
            retained = [path for path in stage.get("deps", ()) if not _is_generated(path)]
            stage["deps"] = retained + list_generated_dependencies(*command.groups())
    yaml.dump(pipeline, text)
    return text.getvalue()


def list_generated_dependencies(stage_module: str, argument: str = "") -> list[str]:
    """Return the library fingerprints and source files that a stage's results depend on."""
    modules = [stage_module, *_iter_registry_modules(stage_module, argument)]
    # `check` writes the library fingerprints, and validates with the result-neutral code.
    is_check = stage_module == "stages.check"
    excluded = {"stages"} if is_check else RESULT_NEUTRAL_MODULES - {_RENDERERS.get(stage_module)}
    files, imported = find_dependencies(modules, excluded=excluded)
    if Path("hinting/tasks/registry.py") in files:
        files, imported = find_dependencies(modules + TASK_MODULES, excluded=excluded)
    libraries = {library for name in imported for library in _DISTRIBUTIONS.get(name, [name])}
    if stage_module == "stages.wordnet":
        libraries.add("wn")  # It reads that distribution's files, without importing it.
    fingerprints = [_LIBRARY_PREFIX + name for name in LIBRARIES if name in libraries]
    return ([] if is_check else fingerprints) + [path.as_posix() for path in files]


def _iter_registry_modules(stage_module: str, argument: str) -> Iterator[str]:
    """Yield the modules that a stage loads by name through `TASK_COMPONENTS`."""
    for task_name, components in TASK_COMPONENTS.items():
        functions: dict[str, list[str | None]] = {
            "stages.prepare": [components.reader] if task_name == argument else [],
            "stages.evaluate": [components.extra_metrics],
            "stages.report": [components.quality_section, components.control_section],
        }
        for function_name in filter(None, functions.get(stage_module, ())):
            yield function_name.partition(":")[0]


def _is_generated(path: str) -> bool:
    return path.startswith(("hinting/", "stages/", _LIBRARY_PREFIX)) and not path.endswith(".json")


def _build_prepare_stage(task_name: str) -> dict[str, Any]:
    components = TASK_COMPONENTS[task_name]
    data_key = f"data.{components.data_keys[0]}"
    sample = [components.sample_path.as_posix()] if components.sample_path else []
    return {
        "cmd": f"python -m stages.prepare {task_name}",
        "deps": [
            f"{FINGERPRINTS_DIRECTORY.as_posix()}/tasks/{task_name}",
            f"${{{data_key}}}",
            *sample,
        ],
        "params": ["assertions", data_key],
        "outs": [(PREPARED_DIRECTORY / task_name).as_posix()],
        "metrics": [{(METRICS_DIRECTORY / f"{task_name}.json").as_posix(): {"cache": False}}],
    }


if __name__ == "__main__":
    write_text(PIPELINE_PATH, render_pipeline())

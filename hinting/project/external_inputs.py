"""Inputs that `dvc.yaml` cannot list as dependencies: code, base models and ignored files.

The `check` stage gives each a path in `data/fingerprints/`, `data/external/models/` or
`data/links/`, and every other stage depends on the paths of those that it uses.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dvc.utils.flatten import flatten
from dvc.utils.serialize import dumps_yaml

from hinting.alignment.config import METHODS
from hinting.core.errors import HintingError, add_error_context
from hinting.core.fileio import atomic_write, remove_path, write_json, write_text
from hinting.core.params import ParamsFile
from hinting.core.paths import (
    EXTERNAL_DIRECTORY,
    FINGERPRINTS_DIRECTORY,
    LINKS_DIRECTORY,
    MANUAL_DIRECTORY,
    PREPARED_DIRECTORY,
    RAW_DIRECTORY,
)
from hinting.core.stage_inputs import CHECKED_PARAMS_PATH, CODE_DIRECTORY, MANIFEST_PATH
from hinting.data.io.download import hash_gated_files
from hinting.data.prepared import UNUSED
from hinting.data.registry import DATA_KEYS
from hinting.data.sources import SOURCES, GatedFiles
from hinting.modeling.model_reference import resolve_revision
from hinting.project.code_dependencies import compute_code_fingerprints
from hinting.project.declarations import StageDeclaration
from hinting.project.schema import PipelineConfig
from hinting.project.subprocess_utils import run_git

_MODELS_DIRECTORY = EXTERNAL_DIRECTORY / "models"
"""A stage that depends on KEY in it depends on the model at the dotted KEY of `params.yaml`."""
_LOCAL_STATE = EXTERNAL_DIRECTORY / "local.txt"
"""Ignored by git and a dependency of `check`, which thus reruns in a copy of the workspace."""
_PIPELINE_LINK = EXTERNAL_DIRECTORY / "pipeline.yaml"
"""Makes `check` depend on `dvc.yaml`, which DVC refuses as a dependency under its own name."""
Stages = Mapping[str, StageDeclaration]


def copy_untracked_inputs(source_root: Path, destination_root: Path, params: ParamsFile) -> None:
    """Copy the data and model files that a copy of `source_root` made through git lacks."""
    for name in _iter_untracked_inputs(source_root, params):
        if not (destination := destination_root / name).exists():
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source_root / name, destination)


def record_external_inputs(config: PipelineConfig, params: ParamsFile, stages: Stages) -> None:
    """Rewrite the fingerprints and the links, for the validated `params`."""
    models, sources = _list_models(config, stages), _list_sources(config)
    _reject_stage_outputs(models | sources, stages)
    code = compute_code_fingerprints(stages)
    resolved = {key: _resolve_model(key, name) for key, name in models.items() if name}
    for name, system in config.systems.items():
        if not system.predictions:
            key = f"systems.{name}.{'model' if system.model else 'checkpoint'}"
            sources[f"systems.{name}"] = resolved[key] = _resolve_model(key, system.source)

    with atomic_write(_MODELS_DIRECTORY) as directory:
        directory.mkdir()
        for key in models:
            _write_link(directory / key, resolved.get(key, UNUSED), directory / key / "hub_id")
    # These are not in `data/external/`, where a link to a file that has moved would fail `check`.
    remove_path(LINKS_DIRECTORY)
    for key, source in sources.items():
        _write_link(link := LINKS_DIRECTORY.joinpath(*key.split(".")), source, link)
    local_models = {key: name for key, name in models.items() if name and Path(name).is_dir()}
    state = [f"{key}: {name}\n" for key, name in (local_models | sources).items()]
    state += _create_unused_inputs(config)
    files = (file for name in config.used_sources for file in SOURCES[name])
    has_gated_files = any(isinstance(file, GatedFiles) for file in files)
    if has_gated_files or any(_iter_untracked_inputs(Path(), params)):
        state.append("untracked data\n")
    _PIPELINE_LINK.unlink(missing_ok=True)
    _PIPELINE_LINK.symlink_to("../../dvc.yaml")
    remove_path(_LOCAL_STATE)
    if state:
        write_text(_LOCAL_STATE, "".join(state))

    manifest = {
        "models": {key: name for key, name in resolved.items() if name != params.get(key, name)},
        "stages": {
            name: {"deps": list(map(str, stage.dependencies)), "params": stage.parameter_keys}
            for name, stage in stages.items()
        },
    }
    with atomic_write(FINGERPRINTS_DIRECTORY) as directory:
        for key, text in _get_fingerprints(config).items():
            write_text(directory / key, f"{text}\n")
        for script, fingerprint in code.items():
            write_json(directory / CODE_DIRECTORY.name / script, fingerprint)
        write_text(directory / CHECKED_PARAMS_PATH.name, dumps_yaml(params.values))
        write_json(directory / MANIFEST_PATH.name, manifest)


def _get_fingerprints(config: PipelineConfig) -> dict[str, str]:
    """Return whether each input is used, and the optional keys that `dvc.yaml` cannot name."""
    fingerprints = {}
    for name in DATA_KEYS:
        fingerprints[f"tasks/{name}"] = "used" if name in config.used_tasks else UNUSED
    for name in config.datasets:
        fingerprints[f"datasets/{name}"] = "used" if name in config.used_datasets else UNUSED
    for name in config.fetch:
        is_used = name in config.used_sources
        fingerprints[f"sources/{name}"] = hash_gated_files(SOURCES[name]) if is_used else UNUSED
    for name, experiment in config.experiments.items():
        optional_values = [experiment.dataset, experiment.test_datasets, experiment.align_method]
        fingerprints[f"splits/{name}"] = json.dumps(optional_values)
    for method in METHODS:
        is_used = method in config.used_align_methods
        fingerprints[f"alignment/{method}"] = "used" if is_used else UNUSED
    return fingerprints


def _list_models(config: PipelineConfig, stages: Stages) -> dict[str, str]:
    """Return the models that `stages` depend on by key, with an empty name for an unused one."""
    models = {}
    for stage in stages.values():
        for key in (path.name for path in stage.dependencies if path.parent == _MODELS_DIRECTORY):
            value: Any = config
            for name in key.split("."):
                value = value.get(name) if isinstance(value, dict) else getattr(value, name, None)
            if not isinstance(value, str):
                raise HintingError(f"dvc.yaml: {stage.name}: {key} is no model in params.yaml")
            models[key] = "" if key in config.unused_model_keys else value
    return models


def _list_sources(config: PipelineConfig) -> dict[str, str]:
    return {f"systems.{name}": system.source for name, system in config.systems.items()} | {
        f"datasets.{name}": source.path if name in config.used_datasets else ""
        for name, source in config.datasets.items()
    }


def _reject_stage_outputs(sources: Mapping[str, str], stages: Stages) -> None:
    """DVC does not follow a link when it orders stages, so a link to an output would be stale."""
    outputs = {path.resolve(): stage.name for stage in stages.values() for path in stage.outputs}
    for key, source in sources.items():
        path = Path(source).resolve()
        for output, stage in outputs.items() if source else ():
            if path.is_relative_to(output) or output.is_relative_to(path):
                raise HintingError(
                    f"{key}: {source} holds an output of the stage {stage}, which may rewrite it. "
                    f"Copy it to {MANUAL_DIRECTORY}/, and name the copy"
                )


def _resolve_model(key: str, name: str) -> str:
    with add_error_context(key):
        return resolve_revision(name)


def _write_link(link: Path, source: str, name_path: Path) -> None:
    """Link to a local `source`, or else write its name, such as `ID@COMMIT`, to `name_path`."""
    if source and Path(source).exists():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(Path("../../..", source))
    else:
        write_text(name_path, f"{source}\n")


def _create_unused_inputs(config: PipelineConfig) -> list[str]:
    """Create the dependencies that DVC requires but no stage reads, and return a line for each."""
    plugin_tasks = {experiment.task for experiment in config.experiments.values()} - set(DATA_KEYS)
    paths = [*config.unfetched_paths.values()]
    paths += (PREPARED_DIRECTORY / name for name in sorted(plugin_tasks))
    for path in paths:
        if not path.exists():
            write_text(path / UNUSED, "No experiment uses this data set.\n")
    return [f"{path}: {UNUSED}\n" for path in paths]


def _iter_untracked_inputs(root: Path, params: ParamsFile) -> Iterator[str]:
    """Yield the files that git does not track, in `data/manual/` or a path that `params` names."""
    texts = (v for v in flatten(params.values).values() if isinstance(v, str) and v.isprintable())
    paths = map(Path, {str(MANUAL_DIRECTORY), *texts})
    inside = [
        str(path)
        for path in paths
        if path.parts
        and not (path.is_absolute() or ".." in path.parts or path.is_relative_to(RAW_DIRECTORY))
    ]
    listing = run_git(root, "--literal-pathspecs", "ls-files", "-z", "--others", "--", *inside)
    for name in filter(None, listing.split("\0")):
        # git lists a symbolic link to a directory, or a nested repository, as one entry.
        files = (root / name).rglob("*") if (root / name).is_dir() else [root / name]
        for file in filter(Path.is_file, files):
            if ".git" not in (relative := file.relative_to(root)).parts:
                yield str(relative)

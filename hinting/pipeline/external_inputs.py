"""Inputs that `dvc.yaml` cannot list as dependencies: libraries, base models and ignored files.

The `check` stage gives each a path in `data/fingerprints/`, `data/external/models/` or
`data/links/`, and every other stage depends on the paths of those that it uses.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from hinting.alignment.config import DenseConfig
from hinting.core.errors import HintingError
from hinting.core.fileio import atomic_write, remove_path, write_text
from hinting.core.params import ParamsFile
from hinting.core.paths import (
    EXTERNAL_DIRECTORY,
    FINGERPRINTS_DIRECTORY,
    LINKS_DIRECTORY,
    MANUAL_DIRECTORY,
    RAW_DIRECTORY,
)
from hinting.core.pins import get_installed_versions
from hinting.data.dataset_config import DatasetSource
from hinting.data.download import find_gated_files, get_search_directories
from hinting.data.prepared import UNUSED
from hinting.data.registry import TASK_COMPONENTS
from hinting.data.sources import SOURCES, GatedFiles
from hinting.evaluation.system_config import SystemConfig
from hinting.pipeline.schema import PipelineConfig
from hinting.pipeline.subprocess_utils import run_git
from hinting.verification.config import VerifierConfig

_MODELS = EXTERNAL_DIRECTORY / "models"
_LOCAL_STATE = EXTERNAL_DIRECTORY / "local.txt"
"""Ignored by git and a dependency of `check`, which thus reruns in a copy of the workspace."""


def copy_untracked_inputs(source_root: Path, destination_root: Path, params: ParamsFile) -> None:
    """Copy the data and model files that a copy of `source_root` made through git lacks."""
    for name in _iter_untracked_inputs(source_root, params):
        if not (destination := destination_root / name).exists():
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source_root / name, destination)


def record_external_inputs(project: PipelineConfig, params: ParamsFile) -> None:
    """Rewrite the fingerprints and the links for the validated `params`."""
    fingerprints = {f"libraries/{name}": text for name, text in get_installed_versions().items()}
    for name in TASK_COMPONENTS:
        fingerprints[f"tasks/{name}"] = "used" if name in project.used_tasks else UNUSED
    for name in project.datasets:
        fingerprints[f"datasets/{name}"] = "used" if name in project.used_datasets else UNUSED
    for name, experiment in project.experiments.items():  # dvc.yaml cannot name an optional key.
        optional_values = [experiment.dataset, experiment.test_datasets, experiment.align_method]
        fingerprints[f"splits/{name}"] = json.dumps(optional_values)
    fingerprints |= _get_alignment_fingerprints(project)
    fingerprints |= {f"sources/{name}": UNUSED for name in project.fetch}
    gated_sources = {
        name: [file for file in SOURCES[name] if isinstance(file, GatedFiles)]
        for name in project.used_sources
    }
    for name, gated in gated_sources.items():  # A checksum fixes the contents of the other files.
        paths = (
            path for files in gated for path in find_gated_files(files, get_search_directories())
        )
        fingerprints[f"sources/{name}"] = _hash_files(paths)

    with atomic_write(FINGERPRINTS_DIRECTORY) as directory:
        for key, text in fingerprints.items():
            write_text(directory / key, f"{text}\n")

    state = _link_models(project) + _link_sources(project)
    if any(gated_sources.values()) or any(_iter_untracked_inputs(Path(), params)):
        state.append("untracked data\n")
    remove_path(_LOCAL_STATE)
    if state:
        write_text(_LOCAL_STATE, "".join(state))


def _get_alignment_fingerprints(project: PipelineConfig) -> dict[str, str]:
    """Return `align.method`, and the optional keys of `align` that each method in use reads."""
    align = project.align
    fingerprints: dict[str, str] = {"alignment/method": align.method}
    options = {"heuristic": {"batch_size": align.batch_size}, "dense": asdict(align.dense)}
    held_out = {"validation_events": align.validation_events, "test_events": align.test_events}
    for method, values in options.items():
        is_used = method in project.used_align_methods
        fingerprints[f"alignment/{method}"] = json.dumps(values | held_out) if is_used else UNUSED
    return fingerprints


def _link_models(project: PipelineConfig) -> list[str]:
    """Represent a local model by a symbolic link, and a hub model by a file with its name.

    Returns:
        A line that describes each link.
    """
    models = {name: experiment.model.pretrained for name, experiment in project.experiments.items()}
    models["align.reranker"] = project.align.reranker
    models["align.dense.encoder"] = project.align.dense.encoder
    models |= {f"verifiers.{name}": config.encoder for name, config in project.verifiers.items()}
    lines = []
    with atomic_write(_MODELS) as directory:
        directory.mkdir()
        for name, pretrained in models.items():
            if Path(pretrained).is_dir():
                (directory / name).symlink_to(Path("../../..", pretrained))
                lines.append(f"{name}: {pretrained}\n")
            else:
                write_text(directory / name / "hub_id", f"{pretrained}\n")
    return lines


def _link_sources(project: PipelineConfig) -> list[str]:
    """Represent the source of each data set and system by a link, or by a file with its hub name.

    They are not in `data/external/`, where a link to a file that has moved would fail `check`.

    Returns:
        A line that describes each entry.
    """
    sources = {f"systems/{name}": system.source for name, system in project.systems.items()} | {
        f"datasets/{name}": source.path if name in project.used_datasets else ""
        for name, source in project.datasets.items()
    }
    remove_path(LINKS_DIRECTORY)
    for name, source in sources.items():
        link = LINKS_DIRECTORY / name
        if not (source and Path(source).exists()):
            write_text(link, f"{source}\n")
        elif link.resolve().is_relative_to(Path(source).resolve()):
            raise HintingError(
                f"{name.replace('/', '.')}: {source} contains the pipeline's outputs"
            )
        else:
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(Path("../../..", source))
    return [f"{name}: {source}\n" for name, source in sources.items()]


def _iter_untracked_inputs(root: Path, params: ParamsFile) -> Iterator[str]:
    models = (
        params.get(f"experiments.{e}.model.pretrained") for e in params.load("experiments", dict)
    )
    data = params.load("data", dict[str, str]).values()
    datasets = params.load("datasets", dict[str, DatasetSource], {}).values()
    systems = params.load("systems", dict[str, SystemConfig], {}).values()
    sources = [dataset.path for dataset in datasets] + [system.source for system in systems]
    for verifier in params.load("verifiers", dict[str, VerifierConfig], {}).values():
        sources += map(str, (verifier.encoder, verifier.pasta, verifier.ckbp, verifier.glucose))
    aligners = params.get("align.reranker"), params.get("align.dense.encoder", DenseConfig.encoder)
    paths = (Path(str(name)) for name in (MANUAL_DIRECTORY, *aligners, *data, *models, *sources))
    inside = [
        str(path)
        for path in paths
        if not (path.is_absolute() or ".." in path.parts or path.is_relative_to(RAW_DIRECTORY))
    ]
    listing = run_git(root, "--literal-pathspecs", "ls-files", "-z", "--others", "--", *inside)
    for name in filter(None, listing.split("\0")):
        # git lists a symbolic link to a directory, or a nested repository, as one entry.
        files = (root / name).rglob("*") if (root / name).is_dir() else [root / name]
        for file in filter(Path.is_file, files):
            if ".git" not in (relative := file.relative_to(root)).parts:
                yield str(relative)


def _hash_files(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()

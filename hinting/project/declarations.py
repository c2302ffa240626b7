"""What `dvc.yaml` declares about each stage. No other file lists the stages."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dvc.dependency import ParamsDependency
from pydantic import TypeAdapter, ValidationError

from hinting.core.errors import HintingError
from hinting.core.params import PARAMS_PATH

SCRIPT_COMMAND = re.compile(r"python -m stages\.(\w+)")


@dataclass(frozen=True)
class StageMeta:
    """The keys of a stage's `meta` that the pipeline reads. It may have others."""

    gpu: bool = False
    """Whether `hinting run` assigns it a GPU, if the machine has one."""
    imports: list[str] = field(default_factory=list)
    """Modules that affect its outputs, but are result-neutral or not imported by name."""


@dataclass(frozen=True)
class StageDeclaration:
    """One stage, after DVC has expanded `foreach` and `matrix`. Paths are from the root."""

    name: str
    script: str | None
    """The NAME of a command that starts with `python -m stages.NAME`."""
    dependencies: list[Path]
    parameter_keys: list[str]
    """Dotted keys of `params.yaml`. An empty key is the whole file."""
    outputs: list[Path]
    meta: StageMeta


def read_declarations(repo: Any) -> dict[str, StageDeclaration]:
    """Return the stages of DVC's `repo` that have a command, by name."""
    meta_adapter, declarations = TypeAdapter(StageMeta), {}

    def get_path(entry: Any) -> Path:
        return Path(repo.fs.relpath(entry.fs_path, repo.root_dir))

    for stage in (stage for stage in repo.index.stages if stage.cmd):
        name = stage.addressing
        try:
            meta = meta_adapter.validate_python(stage.meta if isinstance(stage.meta, dict) else {})
        except ValidationError as error:
            details = error.errors()[0]
            raise HintingError(f"{name}: meta.{details['loc'][0]}: {details['msg']}") from error
        params = [
            entry
            for entry in stage.deps
            if isinstance(entry, ParamsDependency) and get_path(entry) == PARAMS_PATH
        ]
        command = SCRIPT_COMMAND.match(str(stage.cmd))
        declarations[name] = StageDeclaration(
            name,
            command[1] if command else None,
            [get_path(e) for e in stage.deps if e.protocol == "local" and e not in params],
            [key for entry in params for key in entry.params or [""]],
            list(map(get_path, stage.outs)),
            meta,
        )
    return declarations

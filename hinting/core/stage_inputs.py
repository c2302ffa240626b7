"""Keeping DVC from recording a stage's outputs under inputs that did not produce them.

DVC hashes a stage's inputs after its command, so the command must fail if one changed meanwhile.
"""

import hashlib
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from hinting.core.errors import HintingError
from hinting.core.params import PARAMS_PATH, ParamsFile, diff_values
from hinting.core.paths import FINGERPRINTS_DIRECTORY
from hinting.core.pins import LIBRARIES, get_installed_version

CHECK_STAGE = "check"
CODE_DIRECTORY = FINGERPRINTS_DIRECTORY / "code"
"""Has a JSON file for each script in `stages/`, with the result of `compute_code_fingerprint`."""
CHECKED_PARAMS_PATH = FINGERPRINTS_DIRECTORY / "params.yaml"
MANIFEST_PATH = FINGERPRINTS_DIRECTORY / "stages.json"
"""Has each stage's `deps` and `params`, and the commit of each unpinned hub model by its key."""
_IGNORED_NAMES = ("__pycache__", ".DS_Store", ".*.partial")


def compute_code_fingerprint(names: Iterable[str]) -> dict[str, str | None]:
    """Return the hash of each file (None if missing) and the version of each library."""
    return {
        name: get_installed_version(name) if name in LIBRARIES else _hash_file(Path(name))
        for name in names
    }


@contextmanager
def open_stage_params() -> Iterator[ParamsFile]:
    """Yield the parameters that `check` validated, and guard the inputs of this DVC stage.

    Outside DVC, and in `check`, it yields `params.yaml` and guards nothing.
    """
    if (stage := os.environ.get("DVC_STAGE", CHECK_STAGE)) == CHECK_STAGE:
        yield ParamsFile()
        return
    manifest = json.loads(MANIFEST_PATH.read_bytes())
    if not (inputs := manifest["stages"].get(stage)):
        raise HintingError(f"{stage} is new since `check` ran: run `dvc repro check` first")
    params = ParamsFile(CHECKED_PARAMS_PATH)
    with guard_inputs(list(map(Path, inputs["deps"])), ParamsFile(params.path), inputs["params"]):
        for key, name in manifest["models"].items():
            section, _, field = key.rpartition(".")
            params.get(section)[field] = name
        yield params


@contextmanager
def guard_inputs(paths: Sequence[Path], params: ParamsFile, keys: Sequence[str]) -> Iterator[None]:
    """Raise `HintingError` before or after the block if an input has changed.

    Args:
        paths: Files and directories, which must not be written while the block runs. The sources
            and libraries in a code fingerprint among them must also match it.
        params: The expected values of `params.yaml`.
        keys: The dotted keys to compare.
    """
    code = {
        name: value
        for path in paths
        if path.parent == CODE_DIRECTORY
        for name, value in json.loads(path.read_bytes()).items()
    }
    # A module that is imported later could be read between an edit and its reversal.
    names = {Path(name).with_suffix("").as_posix().replace("/", ".") for name in code}
    modules = (sys.modules.get(name.removesuffix(".__init__")) for name in (*names, "__main__"))
    loaded = {vars(module).get("__file__") for module in modules if module}
    lazy = [path for path in map(Path, code) if str(path.absolute()) not in loaded]
    expected_states = dict(_iter_file_states([*paths, *lazy]))

    def verify_inputs() -> None:
        states, current_params = dict(_iter_file_states([*paths, *lazy])), ParamsFile()
        changes = [
            *(
                name
                for name, value in compute_code_fingerprint(code).items()
                if value != code[name]
            ),
            *sorted({str(path) for path, _ in states.items() ^ expected_states.items()}),
            *(
                f"{name} in {PARAMS_PATH}"
                for key in keys
                for name, *_ in diff_values(params.get(key), current_params.get(key, None), key)
            ),
        ]
        if changes:
            raise HintingError(describe_changed_inputs(changes))

    verify_inputs()
    yield
    verify_inputs()


def describe_changed_inputs(names: Iterable[str]) -> str:
    unique_names = list(dict.fromkeys(names))
    others = f" and {len(unique_names) - 5} more" if len(unique_names) > 5 else ""
    return (
        f"{', '.join(unique_names[:5])}{others} changed after the pipeline started, so this stage "
        "is not recorded: run the pipeline again, including `check`"
    )


def _iter_file_states(paths: Iterable[Path]) -> Iterator[tuple[Path, tuple[int, int]]]:
    for path in paths:
        # Like DVC, `rglob` follows no link to a directory inside a directory.
        for file in filter(Path.is_file, (path, *path.rglob("*"))):
            if not any(fnmatch(part, name) for part in file.parts for name in _IGNORED_NAMES):
                status = file.stat()
                yield file, (status.st_size, status.st_mtime_ns)


def _hash_file(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]

"""Helpers that run git and DVC as subprocesses."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from hinting.core.errors import HintingError
from hinting.core.process import SUPERVISOR_VARIABLE

# DVC writes its configuration files as ASCII, which fails for a non-ASCII project path.
_DVC_PROGRAM = """
import configobj, dvc.cli, functools, sys
config = configobj.ConfigObj
config.__init__ = functools.partialmethod(config.__init__, default_encoding="utf-8")
sys.exit(dvc.cli.main())
"""


def run_git(directory: Path, *arguments: str, **variables: str) -> str:
    """Run git in `directory` and return its stripped stdout. Raise `HintingError` if it fails."""
    command = ["git", *arguments]
    result = subprocess.run(command, cwd=directory, env=os.environ | variables, capture_output=True)
    if result.returncode:
        message = " ".join(os.fsdecode(result.stderr).split())
        raise HintingError(f"git failed in {directory}: {message}")
    return os.fsdecode(result.stdout).strip()


def run_dvc(directory: Path, *arguments: str, python: str = sys.executable) -> None:
    """Run DVC in `directory` with its output sent to stderr. Raise `HintingError` if it fails.

    DVC rewrites `dvc.lock` in place, so it must never receive a signal: it runs in a new process
    group, and is stopped by killing its stages. `python` runs both DVC and the stages.
    """
    process = subprocess.Popen(
        [python, "-c", _DVC_PROGRAM, *arguments],
        cwd=directory,
        env=os.environ | get_stage_environment(python),
        stdout=sys.stderr,
        stderr=sys.stderr,
        start_new_session=True,
    )
    try:
        if process.wait():
            raise HintingError(f"`dvc {' '.join(arguments)}` failed; see its output above")
    finally:
        while process.poll() is None:
            kill_descendants(process.pid)
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=0.1)


def get_stage_environment(python: str = sys.executable) -> dict[str, str]:
    """Return the variables with which stages use `python`, and exit if this process is killed."""
    return {
        "PATH": os.pathsep.join([str(Path(python).parent), *os.get_exec_path()]),
        SUPERVISOR_VARIABLE: str(os.getpid()),
    }


def kill_descendants(pid: int | None) -> None:
    if pid is not None:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(pid).children(recursive=True):
                child.kill()


def get_stage_base_name(stage: str) -> str:
    """Return the name before the `@`, such as `train` for `train@glucose_t5-hint-0`."""
    return stage.partition("@")[0]


def require_project(root: Path) -> None:
    """Raise `HintingError` unless `root` contains a `dvc.yaml`."""
    if not (root / "dvc.yaml").exists():
        raise HintingError(
            f"{root.resolve()} has no dvc.yaml: run this in a project's root directory"
        )

"""A resident process that imports the large libraries once, and forks a child for each stage.

It imports none of the project's code, so a stage reads the source as it is when it starts.
"""

import gc
import multiprocessing
import os
import re
import runpy
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from dvc.stage.run import _make_cmd, get_executable
from dvc.utils import fix_env

from hinting.core.process import exit_with_parent
from hinting.project.subprocess_utils import get_stage_environment, kill_descendants
from hinting.runner.hardware import list_gpus

Result = TypeVar("Result")

LIGHT_MODULES = [
    "dvc.repo",
    "dvc.repo.experiments",
    "dvc.scm",
    "dvc_data.hashfile.state",
    "dvclive.live",
    "matplotlib.figure",
    "nltk",
    "pandas",
    "pyarrow.dataset",
    "pyarrow.parquet",
    "pydantic.type_adapter",
    "sacrebleu",
    "typer",
]
TORCH_MODULES = [
    "torch._dynamo",  # Every optimizer imports it.
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
    "transformers.models.gpt2.modeling_gpt2",
    "transformers.models.t5.modeling_t5",
]
_MODULE_COMMAND_PATTERN = re.compile(r"python -m (stages\.\w+)((?: [\w.@-]+)*)")


class StageCommand(NamedTuple):
    lines: Sequence[str]
    """The stage's shell commands."""
    working_directory: str
    environment: Mapping[str, str]
    log_path: Path
    dependencies: Sequence[Path] = ()
    outputs: Sequence[Path] = ()
    """Those that DVC removes before the stage runs."""


class ForkServer:
    """Starts the server, which imports in the background.

    Args:
        environment: Variables for every child. Libraries read some of them only on import.
        preloads_torch: Whether to import `TORCH_MODULES`, which takes most of the time.
    """

    def __init__(self, environment: Mapping[str, str], preloads_torch: bool = True) -> None:
        os.environ.update(environment, **get_stage_environment())
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(LIGHT_MODULES + TORCH_MODULES * preloads_torch)
        forkserver.ensure_running()
        self._needs_new_interpreter = False

    def find_gpus(self) -> list[str]:
        """Return the CUDA devices. If there is one, all later work starts a new interpreter.

        A forked child cannot use CUDA if an import in the server has initialized the driver.
        """
        gpus = [] if os.environ.get("HINTING_DEVICE") == "cpu" else self.call_function(list_gpus)
        self._needs_new_interpreter = bool(gpus)
        return gpus

    def start_command(self, command: StageCommand) -> BaseProcess:
        process = self._context.Process(
            target=_run_command, args=(command, self._needs_new_interpreter)
        )
        process.start()
        return process

    def call_function(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Return `function(*arguments)`, computed in a child: this process has no torch."""
        context = (
            multiprocessing.get_context("spawn") if self._needs_new_interpreter else self._context
        )
        with ProcessPoolExecutor(1, context) as executor:
            return executor.submit(function, *arguments).result()


def get_command_arguments(line: str) -> list[str]:
    """Return the process arguments for one line of a stage's `cmd`."""
    if _MODULE_COMMAND_PATTERN.fullmatch(line):
        return line.split()  # A shell would exit on SIGTERM before the stage saves a checkpoint.
    # Like DVC, skip the shell's startup files, which may put another `python` on the PATH.
    return list(_make_cmd(get_executable(), line))


def kill_process_tree(process: BaseProcess) -> None:
    kill_descendants(process.pid)
    process.kill()
    process.join()


def _run_command(command: StageCommand, needs_new_interpreter: bool) -> None:
    gc.freeze()  # Scanning the server's objects would be slow, and would copy their pages.
    with command.log_path.open("ab") as log_file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log_file.fileno(), stream.fileno())
    os.chdir(command.working_directory)
    os.environ.update(command.environment)
    match = _MODULE_COMMAND_PATTERN.fullmatch("\n".join(command.lines))
    if match and not needs_new_interpreter:
        sys.argv = [match[1], *match[2].split()]
        sys.path.insert(0, command.working_directory)
        runpy.run_module(match[1], run_name="__main__", alter_sys=True)
        return
    exit_with_parent()
    for line in command.lines:
        if exit_code := subprocess.call(get_command_arguments(line), env=fix_env(None)):
            sys.exit(exit_code)

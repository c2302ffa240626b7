"""Running `dvc`, `hinting` and their stages in forks of a process that has imported the libraries.

A new interpreter spends more time importing torch than a tiny model spends training. The project's
own code is still imported anew by each command and stage.
"""

import gc
import multiprocessing
import os
import re
import runpy
import subprocess
import sys
import traceback
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

PROGRAMS = ("dvc", "hinting")
_STAGE_COMMAND = re.compile(r"python( -m stages\.\w+( [\w.@-]+)*)")


def run_preloaded(command, directory, environment):
    """Like `subprocess.run` with captured text, for a command of `PROGRAMS`."""
    with TemporaryDirectory() as log_directory:
        log_paths = [Path(log_directory, name) for name in ("stdout", "stderr")]
        arguments = list(map(str, command)), str(directory), environment, log_paths
        process = get_preloaded_context().Process(target=_run_program, args=arguments)
        process.start()
        process.join()
        outputs = (path.read_text() for path in log_paths)
        return subprocess.CompletedProcess(command, process.exitcode, *outputs)


@cache
def get_preloaded_context():
    """Return the multiprocessing context of this process's one fork server."""
    from hinting.runner.fork_server import LIGHT_MODULES, TORCH_MODULES

    context = multiprocessing.get_context("forkserver")
    extra_modules = ["dvc.cli.parser", "pytest", "scipy.stats", "statsmodels.stats.weightstats"]
    context.set_forkserver_preload([*LIGHT_MODULES, *TORCH_MODULES, *extra_modules])
    with patch.dict(os.environ, HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1"):
        forkserver.ensure_running()
    return context


def _run_program(command, directory, environment, log_paths):
    gc.freeze()
    for descriptor, path in enumerate(log_paths, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    subprocess.Popen = _ForkingPopen
    # `hinting run` forks its stages from this process, instead of starting a server of its own.
    fork_context = multiprocessing.get_context("fork")
    multiprocessing.get_context, forkserver.ensure_running = lambda _: fork_context, lambda: None
    uses_project_code = command[:2] != ["hinting", "upgrade"]
    _run_python(["-m", *command], directory, environment, uses_project_code)


def _run_python(arguments, directory, environment, uses_project_code=True):
    """Do what `python -m MODULE ...` or `python -c PROGRAM ...` does."""
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    for name in [name for name in sys.modules if name.split(".")[0] in ("hinting", "stages")]:
        del sys.modules[name]
    if uses_project_code:
        sys.path.insert(0, os.fspath(Path.cwd()))
    sys.dont_write_bytecode = False
    option, *sys.argv = arguments
    if option == "-m":
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        exec(sys.argv[0], {})


class _ForkingPopen(subprocess.Popen):
    """Forks for a stage that DVC starts, and for the DVC that `hinting` starts."""

    def _execute_child(self, args, executable, preexec_fn, close_fds, pass_fds, cwd, env, *rest):
        if args[:2] == [sys.executable, "-c"]:
            arguments = args[1:]
        elif match := _STAGE_COMMAND.fullmatch(str(args[-1])):
            arguments = match[1].split()
        else:
            options = executable, preexec_fn, close_fds, pass_fds, cwd, env
            return super()._execute_child(args, *options, *rest)
        sys.stdout.flush()
        self.pid = os.fork()
        self._child_created = True
        if self.pid == 0:
            os._exit(_get_exit_code(lambda: _run_python(arguments, cwd, dict(env))))


def _get_exit_code(function):
    try:
        function()
        return 0
    except SystemExit as exit_request:
        if isinstance(exit_request.code, str):
            print(exit_request.code, file=sys.stderr)
        return int(bool(exit_request.code))
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()

"""Running `dvc`, `hinting` and their stages in forks of a process that has imported the libraries.

A new interpreter spends more time importing torch than a tiny model spends training. The project's
own code is still imported anew by each command and stage.
"""

import gc
import importlib
import multiprocessing
import os
import re
import runpy
import select
import signal
import subprocess
import sys
import threading
import traceback
import warnings
from contextlib import suppress
from functools import cache
from multiprocessing import forkserver, resource_tracker
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from unittest.mock import patch

PROGRAMS = ("dvc", "hinting")
_STAGE_COMMAND = re.compile(r"python( -m stages\.\w+( [\w.@-]+)*)")
_EXTRA_MODULES = [
    *("dvc.cli.parser", "dvc.repo.reproduce", "dvc.repo.status", "dulwich.porcelain", "pygit2"),
    *("fontTools.subset", "pooch", "pydantic.dataclasses", "rouge_score.rouge_scorer", "yasbd"),
    *("rich.progress", "scipy.stats", "statsmodels.stats.weightstats", "tests.utils.warm_up"),
]


def run_preloaded(command, directory, environment):
    """Like `subprocess.run` with captured text, for a command of `PROGRAMS`."""
    with TemporaryDirectory() as log_directory:
        log_paths = [Path(log_directory, name) for name in ("stdout", "stderr")]
        process = start_preloaded(command, directory, environment, log_paths)
        process.join()
        outputs = (path.read_text() for path in log_paths)
        return subprocess.CompletedProcess(command, process.exitcode, *outputs)


def start_preloaded(command, directory, environment, log_paths, new_session=False):
    """Return the `multiprocessing.Process` of `command`. `log_paths` get its stdout and stderr."""
    arguments = list(map(str, command)), str(directory), environment, log_paths, new_session
    process = get_preloaded_context().Process(target=_run_program, args=arguments)
    process.start()
    return process


@cache
def get_preloaded_context():
    """Return the multiprocessing context of this process's one fork server.

    The server is a fork of this process, so that the libraries are imported once for both. The
    first call must therefore precede any test.
    """
    resource_tracker.ensure_running()
    with _SERVER_PATCH:
        forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


def import_libraries():
    with suppress(ImportError):  # The CUDA tests run with only torch and transformers.
        from hinting.runner.fork_server import LIGHT_MODULES, TORCH_MODULES

        for name in (*LIGHT_MODULES, *TORCH_MODULES, *_EXTRA_MODULES):
            importlib.import_module(name)
    gc.freeze()


def _fork_server(executable, arguments, descriptors):
    """Run the server's program, which is the last of `arguments`, in a fork. Return its PID."""
    if pid := os.fork():
        return pid
    try:
        _SERVER_PATCH.__exit__(None, None, None)
        _detach_from_pytest(descriptors)
        listener, parent_pipe, *_ = descriptors
        # A session that starts no process pays for no import.
        if select.select([listener, parent_pipe], [], [])[0] == [listener]:
            import_libraries()
            importlib.import_module("tests.utils.warm_up").fill_caches()
            sys.modules["huggingface_hub.constants"].HF_HUB_OFFLINE = True
            gc.freeze()
            exec(arguments[-1], {})
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


_SERVER_PATCH = patch("multiprocessing.util.spawnv_passfds", _fork_server)


def _detach_from_pytest(inherited_descriptors):
    with TemporaryFile() as unused_file:
        for descriptor in set(map(int, os.listdir("/dev/fd"))) - {1, 2, *inherited_descriptors}:  # noqa: PTH208
            os.dup2(unused_file.fileno(), descriptor)
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    forkserver._forkserver._lock = threading.Lock()  # `ensure_running` holds it.
    for category in (DeprecationWarning, PendingDeprecationWarning, ResourceWarning):
        warnings.simplefilter("ignore", category)


def _run_program(command, directory, environment, log_paths, new_session):
    gc.freeze()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if new_session:
        os.setsid()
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
    if hub_cache := environment.get("HF_HUB_CACHE"):  # The library reads it only on import.
        sys.modules["huggingface_hub.constants"].HF_HUB_CACHE = hub_cache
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
        elif match := _STAGE_COMMAND.fullmatch(_get_command_line(args)):
            arguments = match[1].split()
        else:
            options = executable, preexec_fn, close_fds, pass_fds, cwd, env
            return super()._execute_child(args, *options, *rest)
        sys.stdout.flush()
        self.pid = os.fork()
        self._child_created = True
        if self.pid == 0:
            os._exit(_get_exit_code(lambda: _run_python(arguments, cwd or ".", dict(env))))


def _get_command_line(arguments):
    """Return the command that `arguments` runs, directly or as `SHELL ... -c COMMAND`."""
    words = [arguments] if isinstance(arguments, str) else list(map(str, arguments))
    return words[-1] if words[-2:-1] == ["-c"] else " ".join(words)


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

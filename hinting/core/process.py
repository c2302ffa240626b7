"""Killing an orphaned stage, so that no run trains twice or without being recorded by DVC."""

import os
import signal
import threading
import time

import psutil

SUPERVISOR_VARIABLE = "HINTING_SUPERVISOR_PID"
"""Environment variable with the PID of the `hinting` process that started DVC."""
_POLL_INTERVAL_SECONDS = 0.2


def exit_with_parent() -> None:
    """In a DVC stage, terminate this process once DVC or the `hinting` command above it exits."""
    if "DVC_STAGE" not in os.environ:
        return
    try:
        ancestors = [psutil.Process(os.getppid())]
        if ancestors[0].cmdline()[-2:-1] == ["-c"]:  # A shell between DVC and the stage.
            ancestors.append(psutil.Process(ancestors[0].ppid()))
        if supervisor_pid := os.environ.get(SUPERVISOR_VARIABLE):
            ancestors.append(psutil.Process(int(supervisor_pid)))
    except psutil.NoSuchProcess:
        os.kill(os.getpid(), signal.SIGKILL)
    else:
        threading.Thread(target=_watch_processes, args=(ancestors,), daemon=True).start()


def _watch_processes(processes: list[psutil.Process]) -> None:
    while all(map(_is_alive, processes)):
        time.sleep(_POLL_INTERVAL_SECONDS)
    os.kill(os.getpid(), signal.SIGKILL)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False

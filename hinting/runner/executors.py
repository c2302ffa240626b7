"""The interface through which the runner starts stages, and its implementations but Slurm's."""

import socket
from collections.abc import Mapping
from importlib.util import find_spec
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Protocol

from hinting.core.errors import HintingError
from hinting.runner.fork_server import ForkServer, StageCommand, kill_process_tree

StageErrors = dict[str, str | None]
"""For each finished stage, None if it succeeded, or else what its log lacks about the failure."""


class Executor(Protocol):
    """Runs the commands of stages. It writes no DVC file."""

    def has_capacity(self) -> bool:
        """Return whether another stage may start."""

    def start_stage(self, name: str, command: StageCommand) -> None:
        """Start `command`, and return without waiting for it."""

    def collect_stages(self, timeout: float) -> StageErrors:
        """Return the stages that finished since the last call, waiting up to `timeout` for one."""

    def get_statuses(self) -> Mapping[str, str]:
        """Return a line for each started stage that is not running, such as a queued one."""

    def stop_stages(self) -> StageErrors:
        """Stop the running stages, and return those that had succeeded but were not collected."""


class LocalExecutor(Executor):
    """Runs up to `jobs` stages in children of `server`."""

    def __init__(self, server: ForkServer, jobs: int) -> None:
        self._server = server
        self._jobs = jobs
        self._processes: dict[str, BaseProcess] = {}

    def has_capacity(self) -> bool:
        return len(self._processes) < self._jobs

    def start_stage(self, name: str, command: StageCommand) -> None:
        self._processes[name] = self._server.start_command(command)

    def collect_stages(self, timeout: float) -> StageErrors:
        wait([process.sentinel for process in self._processes.values()], timeout)
        errors: StageErrors = {}
        for name in [name for name, process in self._processes.items() if not process.is_alive()]:
            code = self._processes.pop(name).exitcode or 0
            errors[name] = f"killed by signal {-code}" if code < 0 else "" if code else None
        return errors

    def get_statuses(self) -> Mapping[str, str]:
        return {}

    def stop_stages(self) -> StageErrors:
        for name, process in list(self._processes.items()):
            if process.exitcode != 0:
                kill_process_tree(self._processes.pop(name))
        return self.collect_stages(0)


class RayExecutor(LocalExecutor):
    """Starts stages here, with the variables that make `run_job` send their work to Ray.

    Raises:
        HintingError: If Ray is not installed, or `address` is unreachable. Ray would retry for
            minutes in every stage.
    """

    def __init__(self, server: ForkServer, jobs: int, address: str, per_gpu: int) -> None:
        super().__init__(server, jobs)
        self._environment = {"HINTING_RAY": address, "HINTING_RUNS_PER_GPU": str(per_gpu)}
        if not find_spec("ray"):
            raise HintingError(
                "--ray requires the `ray` extra: in a checkout, pip install '.[ray]'"
            )
        host, _, port = address.rpartition(":")
        try:
            socket.create_connection((host, int(port)), timeout=5).close()
        except (OSError, ValueError, OverflowError) as error:
            raise HintingError(
                f"cannot connect to a Ray cluster at --ray={address} (expected HOST:PORT): {error}"
            ) from error

    def start_stage(self, name: str, command: StageCommand) -> None:
        environment = {**command.environment, **self._environment}
        super().start_stage(name, command._replace(environment=environment))

"""Interleaved timing, so that drift in machine speed affects all implementations equally."""

import multiprocessing
import os
import resource
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from time import perf_counter
from typing import TypeVar

import torch

Item = TypeVar("Item")
TrialCallback = Callable[[float], None]
"""Ends a trial: takes the units processed since the last call, and blocks until the next trial."""
BenchmarkFunction = Callable[[TrialCallback], None]
"""Calls its argument after each trial. The first trial is setup and warmup, and is discarded."""


@dataclass
class Timing:
    """The measurements of one benchmark function."""

    trials: list[tuple[float, float]] = field(default_factory=list)
    """Units processed and seconds elapsed in each trial."""
    peak_mb: int = 0
    """Peak resident set size of the process, in MiB."""

    def compute_throughput(self, trial_count: int | None = None) -> float:
        """Return the units per second over the first `trial_count` trials, or over all."""
        units, seconds = zip(*self.trials[:trial_count], strict=True)
        return float(sum(units) / sum(seconds))


def split_into_trials(items: Sequence[Item], trial_count: int) -> list[Sequence[Item]]:
    """Distribute `items` round-robin over `trial_count` trials."""
    return [items[index::trial_count] for index in range(trial_count)]


def run_interleaved(
    functions: Mapping[str, BenchmarkFunction], concurrent_setup: bool = False
) -> dict[str, Timing]:
    """Run the trials of `functions` round-robin, one at a time, and return the timings by name.

    Each function runs in its own process, which isolates its peak memory and allocator settings.
    With `concurrent_setup`, the processes warm up at the same time, before any timed trial.

    Raises:
        RuntimeError: If a process exits with a nonzero code.
    """
    # A process started with "spawn" would inherit this process's peak memory.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([])
    workers = {}
    for name, function in functions.items():
        connection, child_connection = context.Pipe()
        process = context.Process(
            target=_run_worker, args=(function, child_connection), daemon=True
        )
        process.start()
        child_connection.close()
        workers[name] = process, connection
        if not concurrent_setup:
            connection.poll(None)
    for _, connection in workers.values():
        with suppress(EOFError):
            connection.recv()
    timings = {name: Timing() for name in functions}
    while workers:
        for name, (process, connection) in list(workers.items()):
            try:
                connection.send(None)
                units, seconds, timings[name].peak_mb = connection.recv()
            except (EOFError, ConnectionError):
                process.join()
                if process.exitcode:
                    raise RuntimeError(
                        f"benchmark {name} failed with exit code {process.exitcode}"
                    ) from None
                del workers[name]
            else:
                timings[name].trials.append((units, seconds))
                print(f"{name}: {units / seconds:.3g} per second", file=sys.stderr)
    return timings


def measure_single_call(name: str, function: Callable[[], object], directory: Path) -> Timing:
    """Time one call of `function` in a new process, with `directory` as its working directory."""
    return run_interleaved({name: partial(_run_single_trial, function, directory)})[name]


def _run_single_trial(
    function: Callable[[], object], directory: Path, end_trial: TrialCallback
) -> None:
    os.chdir(directory)
    end_trial(0)
    function()
    end_trial(1)


def _run_worker(function: BenchmarkFunction, connection: Connection) -> None:
    start = perf_counter()

    def end_trial(units: float) -> None:
        nonlocal start
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        seconds = perf_counter() - start
        peak_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # Bytes on macOS, else KB.
        connection.send((units, seconds, peak_rss >> (20 if sys.platform == "darwin" else 10)))
        connection.recv()
        start = perf_counter()

    function(end_trial)

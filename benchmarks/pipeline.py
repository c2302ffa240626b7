"""Whole grids of tiny models, where the pipeline's overhead is nearly all of the time."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

import psutil

from benchmarks.results import ResultRows
from hinting.core.errors import HintingError
from hinting.hints.selectors import VARIANTS
from tests.utils.project import TemporaryProject, build_environment
from tests.utils.tiny_models import build_tiny_models

_EXPERIMENTS = {"paracomet_gpt2": "gpt2", "paracomet_t5": "t5", "glucose_t5": "t5"}
_RUNS_PER_SEED = len(_EXPERIMENTS) * len(VARIANTS)


class _GridResult(NamedTuple):
    seconds: float
    own_cpu_seconds: float
    """The CPU time of the command's own process, which excludes its stages."""
    metric_files: Any


def measure_pipeline(project: Path) -> ResultRows:
    """Compare `hinting run` on 60 runs with `dvc repro`, and with 300 runs. `project` is unused."""
    small, large = (_run_grid(run_count, "hinting", "run") for run_count in (60, 300))
    peer = _run_grid(60, "dvc", "repro")
    return {
        "pipeline_vs_dvc_repro": {
            "ratio": round(peer.seconds / small.seconds, 2),
            "unit": "seconds",
            "ours": round(small.seconds),
            "peer": round(peer.seconds),
            "same_metrics": small.metric_files == peer.metric_files,
        },
        "pipeline_scaling": {
            name: {"60 runs": round(a, 1), "300 runs": round(b, 1), "ratio": round(b / a, 2)}
            for name, a, b in (
                ("seconds", small.seconds, large.seconds),
                ("own_cpu_seconds", small.own_cpu_seconds, large.own_cpu_seconds),
            )
        },
    }


def _run_grid(run_count: int, *command: str) -> _GridResult:
    with TemporaryDirectory() as directory:
        root, seeds = Path(directory, "project"), range(run_count // _RUNS_PER_SEED)
        build_tiny_models(Path(directory, "models"))
        # The report shows the models' path, so it is relative and the same for every grid.
        project = TemporaryProject.create_tiny(
            root, Path("../models"), _EXPERIMENTS, VARIANTS, seeds
        )
        start = perf_counter()
        with subprocess.Popen(command, cwd=root, env=build_environment()) as process:
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            seconds, times = perf_counter() - start, psutil.Process(process.pid).cpu_times()
        if process.returncode or project.get_status():
            raise HintingError(f"`{' '.join(command)}` failed or left outdated stages")
        cpu_seconds = times.user + times.system
        print(f"{command}, {run_count} runs: {seconds:.0f} s, {cpu_seconds:.0f} s of own CPU time")
        return _GridResult(seconds, cpu_seconds, project.read_metric_files())

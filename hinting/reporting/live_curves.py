"""The loss curves of `dvc plots`: a DVCLive plot for each configuration, with all of its seeds.

DVC draws one plot for each file, so the seeds share one. A run replaces its own points in it while
it trains. The stage `curves` then writes the same file from the finished runs, and owns it.
"""

import csv
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from hinting.core.paths import CURVES_DIRECTORY, Run

_LOCK_PATH = Path(".dvc/tmp/curves.lock")


def log_curve(run: Run, records: Iterable[tuple[int, str, float]]) -> None:
    """Replace the points of `run` with its (step, split, loss) `records`."""
    name, live = f"{run.experiment}-{run.variant}", _start_live(Path.cwd())
    _LOCK_PATH.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(_LOCK_PATH):
        points: list[dict[str, Any]] = []
        with suppress(FileNotFoundError, ValueError):  # A killed run may leave half a file.
            points = json.loads(Path(live.plots_dir, "custom", f"{name}.json").read_bytes())
        points = [point for point in points if point["seed"] != run.seed] + [
            {"seed": run.seed, "step": step, "split": split, "loss": loss}
            for step, split, loss in records
        ]
        live.log_plot(name, sorted(points, key=lambda point: point["seed"]), x="step", y="loss")


def log_finished_curve(run: Run) -> None:
    with run.loss_curve_path.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    log_curve(run, [(int(row["step"]), row["split"], float(row["loss"])) for row in rows])


@cache
def _start_live(root: Path) -> Any:
    from dvclive.live import Live  # Slow to import.

    os.environ["DVC_STUDIO_OFFLINE"] = "true"  # Or each stage would open an experiment in Studio.
    # Without `resume`, DVCLive deletes the plots of the other runs.
    return Live(str(root / CURVES_DIRECTORY), resume=True, save_dvc_exp=False, dvcyaml=None)

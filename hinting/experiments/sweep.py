"""Parameter sweeps: one DVC experiment for each value of a parameter."""

import secrets
from collections.abc import Sequence
from io import StringIO
from pathlib import Path

import dvc.api
import pandas as pd

from hinting.core.errors import check_choice
from hinting.core.params import PARAMS_PATH, ParamsFile
from hinting.core.paths import METRICS_DIRECTORY
from hinting.evaluation.run_scores import read_score_tables
from hinting.evaluation.statistics.significance import average_over_epochs, estimate_story_intervals
from hinting.experiments.revisions import StoredScores
from hinting.project.subprocess_utils import require_project, run_dvc
from hinting.reporting.figures import plot_sweep


def run_sweep(
    root: Path, key: str, values: Sequence[str], overrides: Sequence[str], metrics: Sequence[str]
) -> Path:
    """Run the experiments, write every score to `sweeps/KEY.csv`, and plot `metrics`.

    Args:
        root: The project's root directory.
        key: The dotted `params.yaml` key to vary.
        values: The values of `key`, in the syntax of `dvc exp run --set-param`.
        overrides: KEY=VALUE assignments that apply to every experiment.
        metrics: The names of the metrics to plot.

    Returns:
        The path of the plot.

    Raises:
        HintingError: If `key` or a metric is unknown, or an experiment fails.
    """
    require_project(root)
    ParamsFile(root / PARAMS_PATH).get(key)  # Raises for an unknown key before any experiment runs.
    override_flags = [f"--set-param={override}" for override in overrides]
    csv_path, tables = root / "sweeps" / f"{key}.csv", []
    csv_path.parent.mkdir(exist_ok=True)
    sweep_id = secrets.token_hex(2)
    for index, value in enumerate(values, 1):
        name = f"sweep-{sweep_id}-{index}"
        flags = [f"--name={name}", *override_flags, f"--set-param={key}={value}"]
        run_dvc(root, "exp", "run", "--temp", *flags)
        csv_text = dvc.api.read(str(METRICS_DIRECTORY / "runs.csv"), repo=str(root), rev=name)
        runs = pd.read_csv(StringIO(csv_text), converters={"experiment": str})
        for metric in metrics:
            check_choice("metric", metric, list(runs["metric"].unique()))
        storage = StoredScores.from_revision(root, name)
        scores = read_score_tables(runs["experiment"].unique(), storage.locate_file)
        intervals = estimate_story_intervals(average_over_epochs(scores))
        tables.append(runs.assign(setting=value).merge(intervals, how="left"))
        pd.concat(tables).to_csv(csv_path, index=False, lineterminator="\n")
    plot_path = csv_path.with_suffix(".png")
    plot_sweep(pd.concat(tables, ignore_index=True), key, metrics, plot_path)
    return plot_path

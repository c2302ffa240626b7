"""Collect the loss curves of each configuration's seeds into one plot."""

from hinting.core.fileio import remove_path
from hinting.core.params import ParamsFile
from hinting.core.paths import CURVES_DIRECTORY, list_runs
from hinting.reporting.live_curves import log_finished_curve
from stages import run_stage


def main(params: ParamsFile) -> None:
    remove_path(CURVES_DIRECTORY)
    for experiment in params.get("experiments"):
        for run in list_runs(experiment, params.get("configs"), params.get("seeds")):
            log_finished_curve(run)


if __name__ == "__main__":
    run_stage(main)

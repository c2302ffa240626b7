"""Score how closely every system of an experiment follows hints."""

from hinting.core.params import ParamsFile
from hinting.core.paths import ExperimentPaths, list_runs
from hinting.evaluation.control import ControlScorer
from hinting.evaluation.predictions import read_systems
from hinting.evaluation.score_table import write_scores
from hinting.evaluation.statistics.bootstrap import BootstrapSampler
from hinting.tasks.registry import TASKS
from stages import run_stage


def main(params: ParamsFile, experiment: str) -> None:
    task = TASKS[params.get(f"experiments.{experiment}.task")]
    scorer = ControlScorer(task, params.load("bootstrap", BootstrapSampler))
    runs = list_runs(experiment, params.get("configs"), params.get("seeds"))
    path = ExperimentPaths(experiment).scores_directory / "control.parquet"
    write_scores(path, read_systems(experiment, runs), scorer.score_predictions, scorer.bootstrap)


if __name__ == "__main__":
    run_stage(main)

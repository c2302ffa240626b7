"""Decode an experiment's queries with one model."""

from hinting.core.params import ParamsFile
from hinting.core.paths import ExperimentPaths, Run
from hinting.evaluation.predict import PredictionJob
from hinting.generation.config import PredictConfig
from hinting.runner.ray_executor import run_job
from stages import run_stage


def main(params: ParamsFile, experiment: str, variant: str, seed: str) -> None:
    run = Run(experiment, variant, int(seed))
    job = PredictionJob(params.load("predict", PredictConfig))
    inputs = {"model": run.model_directory, "queries": ExperimentPaths(experiment).queries}
    run_job(job, inputs, {"predictions": run.predictions_path})


if __name__ == "__main__":
    run_stage(main)

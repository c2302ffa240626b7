"""Fine-tune one model, and then add its model card."""

import os
from functools import partial
from pathlib import Path

from hinting.core.params import ParamsFile
from hinting.core.paths import ExperimentPaths, Run
from hinting.modeling.config import ModelConfig
from hinting.modeling.model_card import write_model_card
from hinting.modeling.serialization import list_saved_epochs
from hinting.reporting.live_curves import log_curve
from hinting.runner.ray_executor import run_job
from hinting.training.config import OptimizationConfig, TrainConfig
from hinting.training.job import TrainingJob
from stages import run_stage


def main(params: ParamsFile, experiment: str, variant: str, seed: str) -> None:
    run, section = Run(experiment, variant, int(seed)), f"experiments.{experiment}"
    job = TrainingJob(
        run,
        params.load(f"{section}.examples.epochs", int),
        params.load(f"{section}.model", ModelConfig),
        params.load(f"{section}.recipe", OptimizationConfig),
        params.load("train", TrainConfig),
        # A cluster's workers cannot write to this project.
        None if os.environ.get("HINTING_RAY") else partial(log_curve, run),
    )
    inputs = {
        "train_set": run.train_set_path,
        "validation_set": ExperimentPaths(experiment).validation_set,
        "dataset_metadata": run.train_metadata_path,
    }
    if (pretrained := Path(job.model_config.pretrained)).is_dir():
        inputs["pretrained"] = pretrained
    run_job(
        job, inputs, {"model_directory": run.model_directory, "loss_curve": run.loss_curve_path}
    )
    for directory in list_saved_epochs(run.model_directory).values():
        write_model_card(directory)


if __name__ == "__main__":
    run_stage(main)

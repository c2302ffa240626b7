"""Answer an experiment's queries with one entry of `systems`."""

from hinting.core.errors import add_error_context
from hinting.core.params import ParamsFile
from hinting.core.paths import ExperimentPaths
from hinting.evaluation.systems.outside_systems import SystemPredictor
from hinting.evaluation.systems.system_config import SystemConfig
from hinting.generation.config import PredictConfig
from hinting.modeling.config import ModelConfig
from hinting.tasks.registry import TASKS
from stages import run_stage


def main(params: ParamsFile, name: str) -> None:
    system = params.load(f"systems.{name}", SystemConfig)
    section = f"experiments.{system.experiment}"
    predictor = SystemPredictor(
        system,
        TASKS[params.get(f"{section}.task")],
        params.load(f"{section}.model", ModelConfig),
        params.load("predict", PredictConfig),
    )
    with add_error_context(f"systems.{name}"):
        directory = ExperimentPaths(system.experiment).systems_directory
        predictor.write_predictions(directory / f"{name}.parquet")


if __name__ == "__main__":
    run_stage(main)

"""Answer an experiment's queries with one entry of `endpoints`."""

from hinting.core.errors import add_error_context
from hinting.core.params import ParamsFile
from hinting.core.paths import ExperimentPaths
from hinting.evaluation.systems.endpoint_config import EndpointConfig
from hinting.evaluation.systems.endpoint_predictor import EndpointPredictor
from hinting.tasks.registry import TASKS
from stages import run_stage


def main(params: ParamsFile, name: str) -> None:
    config = params.load(f"endpoints.{name}", EndpointConfig)
    section = f"experiments.{config.experiment}"
    task = TASKS[params.get(f"{section}.task")]
    predictor = EndpointPredictor(config, task, params.get(f"{section}.model.max_target_tokens"))
    with add_error_context(f"endpoints.{name}"):
        directory = ExperimentPaths(config.experiment).systems_directory
        predictor.write_predictions(directory / f"{name}.parquet")


if __name__ == "__main__":
    run_stage(main)

"""Assemble the data that an experiment trains on and is tested on."""

from hinting.core.errors import add_error_context
from hinting.core.params import ParamsFile
from hinting.core.paths import DATASETS_DIRECTORY, PREPARED_DIRECTORY, ExperimentPaths
from hinting.data.experiment_splits import write_experiment_splits
from hinting.tasks.registry import TASKS
from stages import run_stage


def main(params: ParamsFile, experiment: str) -> None:
    section = f"experiments.{experiment}"
    task, dataset = TASKS[params.get(f"{section}.task")], params.get(f"{section}.dataset", None)
    source = DATASETS_DIRECTORY / dataset if dataset else PREPARED_DIRECTORY / task.name
    method = params.get(f"{section}.align_method", None)
    if method and method != params.get("align.method"):
        source /= method
    test_names = params.get(f"{section}.test_datasets", [])
    test_sources = {name: DATASETS_DIRECTORY / name for name in test_names}
    with add_error_context(section):
        directory = ExperimentPaths(experiment).splits_directory
        write_experiment_splits(task, source, test_sources, directory)


if __name__ == "__main__":
    run_stage(main)

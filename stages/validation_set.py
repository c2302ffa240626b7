"""Write the unhinted examples on which an experiment's runs compute their validation loss."""

from hinting.core.datatypes import select_stable_subset
from hinting.core.errors import add_error_context
from hinting.core.params import ParamsFile
from hinting.core.paths import ExperimentPaths
from hinting.data.io.parquet import read_examples
from hinting.hints.training_sets import TrainingSetWriter
from hinting.modeling.config import ModelConfig
from hinting.modeling.device import silence_transformers
from hinting.tasks.registry import TASKS
from stages import run_stage


def main(params: ParamsFile, experiment: str) -> None:
    silence_transformers()
    section, paths = f"experiments.{experiment}", ExperimentPaths(experiment)
    task = TASKS[params.get(f"{section}.task")]
    examples = read_examples(paths.get_split_path("validation"))
    subset = select_stable_subset(examples, params.get(f"{section}.examples.max_validation"))
    with add_error_context(section):
        writer = TrainingSetWriter(task, params.load(f"{section}.model", ModelConfig))
        writer.write_examples(paths.validation_set, ((0, example) for example in subset))


if __name__ == "__main__":
    run_stage(main)

"""Write each run's training set: every epoch's examples in order, as the model will read them."""

import json
from random import Random

from hinting.core.datatypes import select_stable_subset
from hinting.core.errors import add_error_context
from hinting.core.params import ParamsFile
from hinting.core.paths import ExperimentPaths, list_runs
from hinting.data.io.parquet import read_examples
from hinting.hints.config import ExamplesConfig, HintConfig
from hinting.hints.selectors import generate_hinted_epochs
from hinting.hints.training_sets import TrainingSetWriter
from hinting.hints.transforms import WordSubstituter
from hinting.modeling.config import ModelConfig
from hinting.modeling.device import silence_transformers
from hinting.tasks.registry import TASKS
from hinting.text.wordnet import WordNet
from stages import run_stage


def main(params: ParamsFile, experiment: str) -> None:
    silence_transformers()
    section = f"experiments.{experiment}"
    task = TASKS[params.get(f"{section}.task")]
    config = params.load(f"{section}.examples", ExamplesConfig)
    hint_config, substituter = params.load("hint", HintConfig), WordSubstituter(WordNet())
    paths = ExperimentPaths(experiment)
    train = read_examples(paths.get_split_path("train"))
    validation = read_examples(paths.get_split_path("validation"))
    credits = json.loads((paths.splits_directory / "credits.json").read_bytes())

    with add_error_context(section):
        writer = TrainingSetWriter(task, params.load(f"{section}.model", ModelConfig))
        for run in list_runs(experiment, params.get("configs"), params.get("seeds")):
            subset = Random(f"subset {run.seed}").sample(train, len(train))[: config.max_train]
            epochs = generate_hinted_epochs(
                task, subset, run, hint_config, substituter, config.epochs
            )
            writer.write_examples(run.train_set_path, epochs)
            writer.write_metadata(run.train_metadata_path, run.train_set_path, credits)
        subset = select_stable_subset(validation, config.max_validation)
        writer.write_examples(paths.validation_set, ((0, example) for example in subset))


if __name__ == "__main__":
    run_stage(main)

"""Write one run's training set: every epoch's examples in order, as the model will read them."""

import json
from random import Random

from hinting.core.errors import add_error_context
from hinting.core.params import ParamsFile
from hinting.core.paths import ExperimentPaths, Run
from hinting.data.io.parquet import read_examples
from hinting.hints.config import ExamplesConfig, HintConfig
from hinting.hints.selectors import VARIANTS, generate_hinted_epochs
from hinting.hints.training_sets import TrainingSetWriter
from hinting.hints.transforms import WordSubstituter
from hinting.modeling.config import ModelConfig
from hinting.modeling.device import silence_transformers
from hinting.tasks.registry import TASKS
from hinting.text.wordnet import WordNet
from stages import run_stage


def main(params: ParamsFile, experiment: str, variant: str, seed: str) -> None:
    silence_transformers()
    run, section = Run(experiment, variant, int(seed)), f"experiments.{experiment}"
    task = TASKS[params.get(f"{section}.task")]
    config = params.load(f"{section}.examples", ExamplesConfig)
    hint_config = params.load("hint", HintConfig)
    substituter = WordSubstituter(WordNet()) if VARIANTS[variant].rewordings else None
    paths = ExperimentPaths(experiment)
    train = read_examples(paths.get_split_path("train"))
    credits = json.loads((paths.splits_directory / "credits.json").read_bytes())

    with add_error_context(section):
        writer = TrainingSetWriter(task, params.load(f"{section}.model", ModelConfig))
        subset = Random(f"subset {run.seed}").sample(train, len(train))[: config.max_train]
        epochs = generate_hinted_epochs(task, subset, run, hint_config, substituter, config.epochs)
        writer.write_examples(run.train_set_path, epochs)
        writer.write_metadata(run.train_metadata_path, run.train_set_path, credits)


if __name__ == "__main__":
    run_stage(main)

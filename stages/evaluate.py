"""Score the unhinted outputs of every system of an experiment, and write the per-item scores."""

import shutil

from hinting.core.fileio import write_json
from hinting.core.params import ParamsFile
from hinting.core.paths import ExperimentPaths, list_runs
from hinting.evaluation.item_scores import write_item_scores
from hinting.evaluation.metrics.overlap import OverlapScorer, get_metric_signatures
from hinting.evaluation.metrics.registry import MetricContext
from hinting.evaluation.predictions import QueryGroup, read_systems
from hinting.evaluation.score_table import write_scores
from hinting.evaluation.statistics.bootstrap import BootstrapSampler
from hinting.tasks.registry import TASKS
from hinting.text.wordnet import WordNet
from stages import run_stage


def main(params: ParamsFile, experiment: str) -> None:
    task = TASKS[params.get(f"experiments.{experiment}.task")]
    scorer = OverlapScorer(WordNet(), params.load("bootstrap", BootstrapSampler))
    runs = list_runs(experiment, params.get("configs"), params.get("seeds"))
    directory = ExperimentPaths(experiment).scores_directory
    context, systems = MetricContext(task, scorer), read_systems(experiment, runs)
    write_scores(
        directory / "quality.parquet", systems, context.score_predictions, scorer.bootstrap
    )
    write_item_scores(directory / "items.parquet", read_systems(experiment, runs), context)
    test = next(read_systems(experiment, runs)).predictions[QueryGroup("test")]
    write_json(directory / "signatures.json", get_metric_signatures(test))
    # With this copy, the report depends on no task that the project does not use.
    splits_directory = ExperimentPaths(experiment).splits_directory
    shutil.copyfile(splits_directory / "counts.json", directory / "data_counts.json")
    shutil.copyfile(splits_directory / "origin.json", directory / "origin.json")


if __name__ == "__main__":
    run_stage(main)

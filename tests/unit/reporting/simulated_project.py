"""A project whose predictions are simulated, and are scored and reported by the real code."""

from contextlib import chdir
from functools import partial
from random import Random

import pandas as pd
import yaml

from hinting.core.fileio import write_json, write_text
from hinting.core.params import ParamsFile
from hinting.core.paths import ExperimentPaths, list_runs
from hinting.data.io.parquet import to_row, write_rows
from hinting.evaluation.control import ControlScorer
from hinting.evaluation.item_scores import write_item_scores
from hinting.evaluation.metrics.overlap import OverlapScorer
from hinting.evaluation.metrics.registry import MetricContext
from hinting.evaluation.predictions import QUERY_COLUMNS, read_systems
from hinting.evaluation.queries import QueryBuilder, QueryConfig
from hinting.evaluation.run_scores import SCORE_FILES, get_item_scores_path
from hinting.evaluation.score_table import write_scores
from hinting.evaluation.statistics.bootstrap import BootstrapSampler
from hinting.evaluation.systems.baselines import BaselinePredictor
from hinting.hints.transforms import WordSubstituter
from hinting.tasks.registry import TASKS
from stages import aggregate, report

CONFIGS = ["none", "hint", "hint_syn"]
OUTSIDE_SYSTEM = "colleague"
"""It has only unhinted test outputs, like a predictions file."""
_WORD_ERROR_RATES = {"none": 0.6, "hint": 0.3, OUTSIDE_SYSTEM: 0.1}


class SimulatedProject:
    def __init__(self, root, wordnet, configs=CONFIGS, seeds=(0, 1, 2)):
        self.root, self.wordnet = root, wordnet
        self.params = {"experiments": {}, "configs": configs, "seeds": list(seeds)}
        self.params |= {"hint": {"p": 0.5}, "align": {"method": "heuristic"}}
        write_text(root / "dvc.yaml", "stages: {}\n")

    def add_experiment(self, name, task, items, other_items=(), max_control=12, **overrides):
        """Simulate and score the runs of `name`. `other_items` become the split `test_other`."""
        self.params["experiments"][name] = {
            "task": task,
            "model": {"pretrained": "google/flan-t5-small"},
            "examples": {"max_train": None},
            **({"dataset": name} if task == "assertions" else {}),
            **({"test_datasets": ["other"]} if other_items else {}),
        }
        config = QueryConfig(4, None, max_control)
        builder = QueryBuilder(TASKS[task], config, WordSubstituter(self.wordnet))
        queries = list(builder.build_queries(items, items, items[:1]))
        queries += [
            (group._replace(split="test_other"), example)
            for group, example in builder.build_queries([], other_items, [])
        ]
        runs = list_runs(name, self.params["configs"], overrides.get("seeds", self.params["seeds"]))
        with chdir(self.root):
            for run in runs:
                epochs, error_rate = overrides.get("epochs", [1]), overrides.get("error_rate")
                columns = overrides.get("run_columns", {}).get(run.variant, {})
                _write_run(TASKS[task], run, queries, epochs, error_rate, columns)
            write_json(ExperimentPaths(name).length_metrics, overrides.get("lengths", {}))
            _write_untrained_systems(TASKS[task], name, items, queries)
            bootstrap = overrides.get("bootstrap", BootstrapSampler(200, seed=0))
            self._write_scores(TASKS[task], name, runs, bootstrap)
        return self

    def write_tables(self):
        write_text(self.root / "params.yaml", yaml.safe_dump(self.params, sort_keys=False))
        with chdir(self.root):
            aggregate.main(ParamsFile())
        return self

    def write_report(self):
        with chdir(self.write_tables().root):
            report.main(ParamsFile())
        return self

    @property
    def report(self):
        return (self.root / "metrics/report.md").read_text(encoding="utf-8")

    def _write_scores(self, task, experiment, runs, bootstrap):
        scorer, systems = (
            OverlapScorer(self.wordnet, bootstrap),
            list(read_systems(experiment, runs)),
        )
        quality_path, control_path = map(
            ExperimentPaths(experiment).scores_directory.joinpath, SCORE_FILES
        )
        context = MetricContext(task, scorer)
        write_scores(quality_path, systems, context.score_predictions, bootstrap)
        write_scores(
            control_path, systems, ControlScorer(task, bootstrap).score_predictions, bootstrap
        )
        write_item_scores(get_item_scores_path(experiment), systems, context)
        documents = {
            "signatures": {"bleu": "nrefs:1|tok:13a"},
            "data_counts": {"train_items": 1},
            "origin": {"uses_sample": False, "showcase": "validation"},
        }
        for name, document in documents.items():
            write_json(quality_path.with_name(f"{name}.json"), document)


def _simulate_output(task, example, config, rng, error_rate=None):
    """Return the reference with some wrong words. Only a hinted configuration copies its hint."""
    error_rate = _WORD_ERROR_RATES.get(config, 0.35) if error_rate is None else error_rate
    parts = dict(task.parse_reference(example))
    for name in task.generated_parts:
        words = parts[name].split()
        parts[name] = " ".join("zzz" if rng.random() < error_rate else word for word in words)
    if example.hint and config != "none" and rng.random() < 0.9:
        parts |= dict(example.hint.parts)
    return task.format_output(parts)


def _write_run(task, run, queries, epochs, error_rate, columns):
    simulate = partial(
        _simulate_output, config=run.variant, rng=Random(run.name), error_rate=error_rate
    )
    rows = (
        to_row(e, epoch=epoch, output=simulate(task, e), **columns, **group._asdict())
        for epoch in epochs
        for group, e in queries
    )
    types = {
        name: {str: "string", int: "int32", bool: "bool"}[type(v)] for name, v in columns.items()
    }
    write_rows(run.predictions_path, rows, epoch="int64", output="string", **QUERY_COLUMNS, **types)
    curve = "step,split,loss\n1,train,3\n1,validation,3\n2,train,1\n2,validation,2\n"
    write_text(run.loss_curve_path, curve)
    run.train_set_path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"epoch": [1]}).to_parquet(run.train_set_path)


def _write_untrained_systems(task, experiment, train_items, queries):
    paths, rng = ExperimentPaths(experiment), Random(0)
    rows = (
        to_row(e, output=_simulate_output(task, e, OUTSIDE_SYSTEM, rng), **group._asdict())
        for group, e in queries
        if group == ("test", "unhinted", False)
    )
    path = paths.systems_directory / f"{OUTSIDE_SYSTEM}.parquet"
    write_rows(path, rows, output="string", **QUERY_COLUMNS)
    predictions = BaselinePredictor(task, train_items[:3]).predict_items([e for _, e in queries])
    rows = (
        to_row(example, baseline=name, output=output, **group._asdict())
        for name in predictions
        for (group, _), (example, output) in zip(queries, predictions[name], strict=True)
    )
    write_rows(paths.baselines, rows, baseline="string", output="string", **QUERY_COLUMNS)

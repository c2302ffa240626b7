"""The inputs of the report, read from the outputs of the earlier stages."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from hinting.alignment.config import DEFAULT_METHOD, AlignmentMethod, get_align_method
from hinting.core.paths import EVENTS_DATASET, METRICS_DIRECTORY, ExperimentPaths, Run
from hinting.evaluation.predictions import ONE_REFERENCE, Predictions, SystemKind, read_predictions
from hinting.evaluation.statistics.contrasts import TEST_TABLES, SystemPair
from hinting.evaluation.statistics.pairing import SystemId
from hinting.evaluation.statistics.significance import PairedTest
from hinting.hints.config import BASELINE_VARIANT, PLAIN_HINT_VARIANT
from hinting.tasks.base import Task
from hinting.tasks.registry import TASKS

TEST_FILES = {BASELINE_VARIANT: "significance", PLAIN_HINT_VARIANT: "rewording"}
"""The stem of the CSV file with the tests against each reference configuration."""


@dataclass(frozen=True)
class ReportData:
    """The fields are values of `params.yaml`. Metrics are identified by their flat names."""

    experiments: dict[str, Any]
    variants: list[str]
    seeds: list[int]
    hint: dict[str, Any]
    align_method: AlignmentMethod

    @cached_property
    def _test_tables(self) -> dict[str, list[Any]]:
        return {name: list(_read_rows(name)) for name in TEST_TABLES}

    @cached_property
    def _test_rows(self) -> dict[tuple[SystemPair, str], Any]:
        rows = chain.from_iterable(self._test_tables.values())
        return {(_get_pair(row), row.metric): row for row in rows}

    @cached_property
    def _untrained_rows(self) -> list[Any]:
        return list(_read_rows("baselines"))

    @cached_property
    def _values(self) -> dict[tuple[str, str, str], list[float]]:
        values = defaultdict(list)
        for row in (*_read_rows("runs"), *self._untrained_rows):
            values[row.experiment, row.config, row.metric].append(row.value)
        return dict(values)

    def get_task(self, experiment: str) -> Task:
        return TASKS[self.experiments[experiment]["task"]]

    def group_experiments_by_task(self) -> dict[str, list[str]]:
        """Return the experiments of each task that has any, in the order of the registry."""
        groups = {
            task: [name for name, config in self.experiments.items() if config["task"] == task]
            for task in TASKS
        }
        return {task: names for task, names in groups.items() if names}

    def group_experiments_by_data(self, experiments: Iterable[str]) -> list[list[str]]:
        """Group the `experiments` that train on the same data, and thus share their baselines."""
        groups = defaultdict(list)
        for name in experiments:
            # The stories of `test_datasets` are dropped from the training set.
            held_out = frozenset(self.experiments[name].get("test_datasets") or ())
            groups[self.get_task(name).name, self.get_data_title(name), held_out].append(name)
        return list(groups.values())

    def get_data_title(self, experiment: str) -> str:
        config = self.experiments[experiment]
        title = str(config.get("dataset") or self.get_task(experiment).title)
        method = get_align_method(config, self.align_method)
        is_default = config["task"] != "paracomet" or method == DEFAULT_METHOD
        return title if is_default else f"{title} ({method})"

    def list_other_test_sets(self, experiment: str) -> list[str]:
        """Return the NAME of each `test_NAME` split of `experiment`."""
        has_events = self.get_values(experiment, self.variants[0], f"test_{EVENTS_DATASET}_meteor")
        datasets = self.experiments[experiment].get("test_datasets") or ()
        return [*datasets, *([EVENTS_DATASET] if has_events else [])]

    def list_systems(self, experiment: str, kind: SystemKind) -> list[str]:
        """Return the names of the outside systems or of the baselines."""
        rows = (row for row in self._untrained_rows if row.experiment == experiment)
        return list(dict.fromkeys(row.config for row in rows if row.kind == kind))

    def get_values(self, experiment: str, system: str, metric: str) -> list[float]:
        """Return a value for each seed, one for a baseline, or none if the metric is absent."""
        return self._values.get((experiment, system, metric), [])

    def find_best_baseline(self, experiment: str) -> SystemId:
        """Choose by METEOR, because BLEU is often 0 for short answers."""
        names = [n for n in self.list_systems(experiment, "baseline") if n != ONE_REFERENCE]
        best = max(names, key=lambda name: fmean(self.get_values(experiment, name, "meteor")))
        return SystemId(experiment, best)

    def list_tested_pairs(self, file_stem: str) -> list[SystemPair]:
        return list(dict.fromkeys(map(_get_pair, self._test_tables[file_stem])))

    def list_variant_pairs(self, experiment: str) -> list[SystemPair]:
        """Return each tested configuration with its reference, `none` before `hint`."""
        pairs = chain.from_iterable(map(self.list_tested_pairs, TEST_FILES.values()))
        return [pair for pair in pairs if pair[0].experiment == experiment]

    def list_alignment_pairs(self) -> list[SystemPair]:
        """Return each configuration with its counterpart under the other alignment method."""
        pairs = self.list_tested_pairs("comparisons")
        return [(a, b) for a, b in pairs if a.experiment != b.experiment]

    def get_test(self, system: SystemId, reference: SystemId, metric: str) -> PairedTest | None:
        if (row := self._test_rows.get(((system, reference), metric))) is None:
            return None
        # An untrained reference has one value, which is broadcast over the seeds.
        differences = np.subtract(
            self.get_values(*system, metric), self.get_values(*reference, metric)
        )
        return PairedTest(differences.tolist(), *(getattr(row, f) for f in PairedTest._fields[1:]))

    def list_runtime_differences(self) -> dict[SystemPair, str]:
        """Return the devices or thread counts of each tested pair whose runs differ in them."""
        rows = self._test_rows.items()
        return {pair: row.runtime_difference for (pair, _), row in rows if row.runtime_difference}

    def is_significant(self, experiment: str, variant: str, metric: str) -> bool:
        """Whether the difference from the unhinted configuration is significant."""
        system, reference = SystemId(experiment, variant), SystemId(experiment, BASELINE_VARIANT)
        test = self.get_test(system, reference, metric)
        return test is not None and test.holds

    def read_predictions(self, experiment: str, variant: str) -> dict[int, Predictions]:
        """Return the first seed's predictions, by epoch."""
        return read_predictions(Run(experiment, variant, self.seeds[0]).predictions_path)

    def read_json(self, experiment: str, name: str) -> dict[str, Any]:
        """Return the `signatures`, `data_counts` or `origin` that `evaluate` wrote."""
        path = ExperimentPaths(experiment).scores_directory / f"{name}.json"
        return dict(json.loads(path.read_bytes()))


def _get_pair(row: Any) -> SystemPair:
    return SystemId(row.experiment, row.config), SystemId(row.reference_experiment, row.reference)


def _read_rows(name: str) -> Iterator[Any]:
    path = METRICS_DIRECTORY / f"{name}.csv"
    empty_texts = {"note": "", "runtime_difference": ""}
    names = ("experiment", "config", "reference_experiment", "reference", *empty_texts)
    table = pd.read_csv(
        path, dtype=dict.fromkeys(names, str), keep_default_na=False, na_values=[""]
    )
    yield from table.fillna(empty_texts).itertuples()

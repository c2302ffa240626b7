"""The sides of `hinting compare`: `[REVISION:]EXPERIMENT/CONFIG`, read from stored scores."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hinting.core.errors import HintingError, add_error_context
from hinting.evaluation.comparison import Side
from hinting.evaluation.predictions import UNHINTED
from hinting.evaluation.run_scores import get_item_scores_path, list_score_paths
from hinting.pipeline.revisions import StoredScores
from hinting.pipeline.subprocess_utils import require_project

_SIDE_PATTERN = re.compile(r"(?:(.+):)?([^:/]+)/([^:/]+)")


@dataclass(frozen=True)
class StoredSystem:
    name: str
    storage: StoredScores
    experiment: str
    config: str
    """A configuration, an outside system or a baseline."""

    @classmethod
    def from_name(cls, root: Path, name: str) -> Self:
        require_project(root)
        if not (match := _SIDE_PATTERN.fullmatch(name)):
            raise HintingError(f"a side must be [REVISION:]EXPERIMENT/CONFIG, got {name!r}")
        revision, experiment, config = match.groups()
        with add_error_context(name):
            if revision:
                storage = StoredScores.from_revision(root, revision)
            else:
                storage = StoredScores.from_workspace(root)
            if not (experiments := storage.list_experiments()):
                raise HintingError(f"{storage.description} has no scores: run `dvc repro` there")
            if experiment not in experiments:
                choices = ", ".join(experiments)
                raise HintingError(f"unknown experiment {experiment!r}; choose from {choices}")
        return cls(name, storage, experiment, config)

    def read_side(self) -> Side:
        with add_error_context(self.name):
            paths = list(map(self.storage.locate_file, list_score_paths(self.experiment)))
            if "items_hash" not in pq.read_schema(paths[0]).names:
                raise HintingError(
                    "its scores are from an earlier version, which did not record their items; "
                    "use `hinting diff`"
                )
            configs = pq.read_table(paths[0], columns=["config"])["config"].unique().to_pylist()
            if self.config not in configs:
                choices = ", ".join(configs)
                raise HintingError(f"unknown configuration {self.config!r}; choose from {choices}")
        filters = [("config", "==", self.config)]
        scores = pd.concat(pd.read_parquet(path, filters=filters) for path in paths)
        overall = scores[scores["dimension"].isna()]
        return Side(self.name, overall.assign(experiment=self.experiment))

    def read_items(self, split: str) -> pa.Table:
        """Return the system's unhinted rows of `items.parquet` in `split`."""
        with add_error_context(self.name):
            path = self.storage.locate_file(get_item_scores_path(self.experiment))
        values = {"config": self.config, "split": split, "condition": UNHINTED}
        filters = [(column, "==", value) for column, value in values.items()]
        return pq.read_table(path, filters=filters)

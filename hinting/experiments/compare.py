"""The sides of `hinting compare`: `[REVISION:]EXPERIMENT/CONFIG`, read from stored scores."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from hinting.alignment.config import DEFAULT_METHOD
from hinting.core.errors import HintingError, add_error_context, check_choice
from hinting.core.params import PARAMS_PATH
from hinting.evaluation.predictions import UNHINTED
from hinting.evaluation.run_scores import get_item_scores_path, read_score_tables
from hinting.evaluation.statistics.comparison import Side
from hinting.evaluation.statistics.contrasts import list_families
from hinting.evaluation.statistics.pairing import SystemId, index_runs
from hinting.evaluation.statistics.significance import PairedTest, average_over_epochs
from hinting.experiments.revisions import StoredScores, resolve_commit
from hinting.project.subprocess_utils import require_project, run_git

_SIDE_PATTERN = re.compile(r"(?:(.+):)?([^:/]+)/([^:/]+)")


@dataclass(frozen=True)
class StoredSystem:
    name: str
    storage: StoredScores
    experiment: str
    system: str
    """A configuration, an outside system or a baseline."""
    revision: str | None

    @classmethod
    def from_name(cls, root: Path, name: str) -> Self:
        require_project(root)
        if not (match := _SIDE_PATTERN.fullmatch(name)):
            raise HintingError(f"a side must be [REVISION:]EXPERIMENT/CONFIG, got {name!r}")
        revision, experiment, system = match.groups()
        with add_error_context(name):
            storage = StoredScores.from_revision(root, revision)
            if not (experiments := dict.fromkeys(path.parent.name for path in storage.files)):
                raise HintingError(f"{storage.description} has no scores: run `dvc repro` there")
            check_choice("experiment", experiment, experiments)
        return cls(name, storage, experiment, system, revision)

    @cached_property
    def experiment_runs(self) -> pd.DataFrame:
        """The scores of every system of the experiment, without those of single relations."""
        with add_error_context(self.name):
            scores = read_score_tables([self.experiment], self.storage.locate_file)
            if "items_hash" not in scores:
                raise HintingError(
                    "its scores are from an earlier version, which did not record their items; "
                    "use `hinting diff`"
                )
        return average_over_epochs(scores[scores["dimension"].isna()])

    def read_side(self) -> Side:
        systems = self.experiment_runs["config"]
        with add_error_context(self.name):
            check_choice("configuration", self.system, list(systems.unique()))
        return Side(self.name, self.experiment_runs[systems == self.system])

    def read_items(self, split: str) -> pa.Table:
        """Return the system's unhinted rows of `items.parquet` in `split`."""
        with add_error_context(self.name):
            path = self.storage.locate_file(get_item_scores_path(self.experiment))
        values = {"config": self.system, "split": split, "condition": UNHINTED}
        filters = [(column, "==", value) for column, value in values.items()]
        return pq.read_table(path, filters=filters)


def run_report_tests(root: Path, a: StoredSystem, b: StoredSystem) -> dict[str, PairedTest]:
    """Return B minus A, with the report's correction, for each metric that the report tests."""
    if a.storage.files != b.storage.files:
        return {}
    scores, params = index_runs(a.experiment_runs), {}
    if a.experiment != b.experiment:
        scores |= index_runs(b.experiment_runs)
        params = yaml.safe_load(
            run_git(root, "show", f"{resolve_commit(root, a.revision)}:./{PARAMS_PATH}")
            if a.revision
            else (root / PARAMS_PATH).read_bytes()
        )
    default_method = params.get("align", {}).get("method", DEFAULT_METHOD)
    pair = SystemId(b.experiment, b.system), SystemId(a.experiment, a.system)
    for family in list_families(scores, params.get("experiments", {}), default_method):
        for pairs in (family.pairs, [(y, x) for x, y in family.pairs]):
            if pair in pairs:
                tests = family._replace(pairs=pairs).run_tests(scores)
                return {metric: test for tested_pair, metric, test in tests if tested_pair == pair}
    return {}

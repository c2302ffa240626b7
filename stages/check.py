"""Validate `params.yaml`, fingerprint the inputs that DVC cannot see, and prune stale runs."""

import os
from pathlib import Path

from dvc.repo import Repo

from hinting.core.fileio import write_text
from hinting.core.params import ParamsFile
from hinting.core.paths import (
    DATASETS_DIRECTORY,
    EXTERNAL_DIRECTORY,
    PLACEHOLDER_NAME,
    PLACEHOLDER_TEXT,
)
from hinting.core.stage_inputs import CHECK_STAGE, guard_inputs
from hinting.project.declarations import read_declarations
from hinting.project.external_inputs import copy_untracked_inputs, record_external_inputs
from hinting.project.pruning import prune_stale_runs
from hinting.project.schema import load_pipeline_config
from stages import run_stage


def main(params: ParamsFile) -> None:
    # Under `dvc exp run --temp` or `--queue`, DVC_ROOT is the workspace that this one copies.
    workspace = Path(os.environ.get("DVC_ROOT") or ".")
    if not workspace.samefile("."):
        copy_untracked_inputs(workspace, Path(), params)
    config = load_pipeline_config(params)
    with Repo(".") as repo:
        stages = read_declarations(repo)
        inputs = [path for path in stages[CHECK_STAGE].dependencies if path != EXTERNAL_DIRECTORY]
        with guard_inputs([Path("dvc.yaml"), *inputs], params, [""]):
            record_external_inputs(config, params, stages)
            prune_stale_runs(stages, repo.cache.local)
    write_text(DATASETS_DIRECTORY / PLACEHOLDER_NAME, PLACEHOLDER_TEXT)


if __name__ == "__main__":
    run_stage(main)

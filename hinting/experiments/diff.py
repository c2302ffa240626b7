"""Reproduce two git revisions on one machine, in a temporary checkout that shares the DVC cache."""

import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from dvc.repo import Repo
from dvc.utils.flatten import flatten
from pydantic import NonNegativeFloat

from hinting.core.params import PARAMS_PATH, ParamsFile
from hinting.core.paths import RATINGS_DIRECTORY
from hinting.evaluation.run_scores import collect_run_scores, read_score_tables
from hinting.evaluation.systems.reply_cache import CACHE_VARIABLE, get_cache_directory
from hinting.experiments.environments import use_pinned_environment
from hinting.experiments.revisions import resolve_commit
from hinting.project.external_inputs import copy_untracked_inputs
from hinting.project.subprocess_utils import require_project, run_dvc, run_git
from hinting.reporting.regressions import RevisionSnapshot
from hinting.reporting.revision_diff import render_revision_diff


def compare_revisions(root: Path, base: str, head: str) -> tuple[str, bool]:
    """Reproduce the revisions `base` and `head` of the project at `root`, and compare them.

    Each is a git revision or a DVC experiment's name. The tolerances come from the `watch`
    parameter of `head`. Uncommitted changes and committed metrics are both ignored.

    Returns:
        The differences as Markdown, and whether the gate passed.

    Raises:
        HintingError: If a revision does not exist or its pipeline fails.
    """
    require_project(root)
    commits = [resolve_commit(root, revision) for revision in (base, head)]
    with Repo(str(root)) as repo:
        cache_directory, parent_directory = repo.cache.local_cache_dir, repo.tmp_dir
    os.environ[CACHE_VARIABLE] = str(get_cache_directory(root).resolve())  # For the stages.
    with TemporaryDirectory(prefix="diff-", dir=parent_directory) as temporary_directory:
        checkout = Path(temporary_directory)
        run_git(checkout, "init")
        run_git(checkout, "fetch", "--depth=1", str(root.resolve()), *commits)
        base_snapshot, head_snapshot = (
            _reproduce_commit(root, checkout, cache_directory, commit) for commit in commits
        )
        tolerances = ParamsFile(checkout / PARAMS_PATH).load("watch", dict[str, NonNegativeFloat])
    return render_revision_diff(base_snapshot, head_snapshot, tolerances)


def _reproduce_commit(
    root: Path, checkout: Path, cache_directory: str, commit: str
) -> RevisionSnapshot:
    """Check out `commit` in the directory `checkout`, run `dvc repro` and read the results.

    The previous commit's lock file and metrics are retained, so that only changed stages rerun.
    """
    run_git(checkout, "reset", "--quiet", commit)
    result_paths = ("dvc.lock", "metrics")
    run_git(checkout, "checkout", "--", ".", *(f":(exclude){path}" for path in result_paths))
    run_git(checkout, "clean", "-dfq", *(f"--exclude=/{path}" for path in result_paths))
    # No metric depends on the ratings, so avoid having to pull them from a DVC remote.
    for dvc_file in (checkout / RATINGS_DIRECTORY).glob("*.dvc"):
        dvc_file.unlink()
    params = ParamsFile(checkout / PARAMS_PATH)
    copy_untracked_inputs(root, checkout, params)
    run_dvc(checkout, "cache", "dir", "--local", cache_directory)
    with use_pinned_environment(checkout, commit) as python:
        run_dvc(checkout, "repro", python=python)

    metrics: dict[str, float | None] = {}
    with Repo(str(checkout)) as repo:
        metric_paths = sorted(Path(output.fs_path) for output in repo.index.metrics)
    for path in metric_paths:
        values = json.loads(path.read_bytes())
        metrics |= flatten(values if path.stem == "summary" else {path.stem: values})
    scores = read_score_tables(params.get("experiments"), checkout.joinpath)
    runs = collect_run_scores(checkout, scores)
    return RevisionSnapshot(commit, flatten(params.values), metrics, runs)

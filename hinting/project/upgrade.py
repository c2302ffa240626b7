"""Upgrading a project's copy of the pipeline to the installed version, with a three-way merge.

`hinting init` commits the pristine files. An upgrade commits the new ones on top of the latest
such commit, and merges that into the user's branch, so git carries their edits.
"""

import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from hinting.core.errors import HintingError
from hinting.core.fileio import PACKAGE_DIRECTORY, write_text
from hinting.core.params import PARAMS_PATH
from hinting.project.migration import migrate_params
from hinting.project.scaffold import GIT_AUTHOR_OPTIONS, write_template
from hinting.project.subprocess_utils import require_project, run_git

_TEMPLATE_SUBJECT = "Take a new version of hinting"
_TEMPLATE_COMMIT = re.compile(rf"(\w+) (Start from the \S+ profile|{_TEMPLATE_SUBJECT})")


class UpgradeResult(NamedTuple):
    has_new_code: bool
    has_new_params: bool
    conflicts: list[str]
    """The unmerged paths. If there are any, the merge is left in progress."""


def upgrade_project(root: Path) -> UpgradeResult:
    """Upgrade the project at `root`. On any error it is left as it was.

    If this package is the project's own copy, only `params.yaml` can change.
    """
    require_project(root)
    params_text = migrate_params(root / PARAMS_PATH)
    is_own_copy = (root / "hinting").resolve() == PACKAGE_DIRECTORY.resolve()
    template_commit = None if is_own_copy else _commit_template(root)
    if not template_commit:
        if params_text:
            write_text(root / PARAMS_PATH, params_text)
        return UpgradeResult(False, bool(params_text), [])

    if status := run_git(root, "status", "--porcelain", "--untracked-files=no"):
        name = status.splitlines()[0].split(maxsplit=1)[1]
        raise HintingError(f"{name} has uncommitted changes: commit or stash them first")
    try:
        conflicts = _merge_commit(root, template_commit)
        if params_text:
            write_text(root / PARAMS_PATH, params_text)
            run_git(root, "add", "--", str(PARAMS_PATH))
        if not conflicts:
            run_git(
                root, *GIT_AUTHOR_OPTIONS, "commit", "--no-gpg-sign", "--no-verify", "--no-edit"
            )
    except BaseException:
        with suppress(HintingError):
            run_git(root, "reset", "--hard")  # No tracked file had uncommitted changes.
        raise
    return UpgradeResult(True, bool(params_text), conflicts)


def _commit_template(root: Path) -> str | None:
    """Return a commit of the installed version's files, or None if the project has those."""
    history = run_git(root, "log", "--topo-order", "--format=%H %s").splitlines()
    base = next((match[1] for match in map(_TEMPLATE_COMMIT.fullmatch, history) if match), None)
    if not base:
        raise HintingError(
            f"the git history of {root.resolve()} lacks the commit that `hinting init` made, from "
            "which an upgrade tells your edits. In a checkout of hinting, use `git pull`"
        )
    with TemporaryDirectory(prefix="hinting-") as directory:
        work_tree = Path(directory, "template")
        write_template(work_tree)
        variables = {
            "GIT_DIR": run_git(root, "rev-parse", "--absolute-git-dir"),
            "GIT_WORK_TREE": str(work_tree),
            "GIT_INDEX_FILE": str(Path(directory, "index")),
        }
        run_git(work_tree, "read-tree", base, **variables)
        run_git(work_tree, "add", "--all", "--force", "--", f":!{PARAMS_PATH}", **variables)
        tree = run_git(work_tree, "write-tree", **variables)
    if tree == run_git(root, "rev-parse", f"{base}^{{tree}}"):
        return None
    arguments = ("commit-tree", "--no-gpg-sign", "-p", base, "-m", _TEMPLATE_SUBJECT, tree)
    return run_git(root, *GIT_AUTHOR_OPTIONS, *arguments)


def _merge_commit(root: Path, commit: str) -> list[str]:
    """Merge `commit` without committing, and return the paths that conflict."""
    flags = ("--no-ff", "--no-commit", "--no-overwrite-ignore", "-m", "Upgrade hinting")
    try:
        run_git(root, *GIT_AUTHOR_OPTIONS, "merge", *flags, commit)
    except HintingError:
        if not (unmerged := run_git(root, "diff", "--name-only", "--diff-filter=U")):
            raise
        return unmerged.splitlines()
    return []

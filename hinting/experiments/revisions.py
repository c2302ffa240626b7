"""Revisions of a project, and the outputs that DVC has stored for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import yaml

from hinting.core.errors import HintingError
from hinting.core.paths import OUTPUTS_DIRECTORY
from hinting.project.subprocess_utils import run_git


def resolve_commit(root: Path, revision: str) -> str:
    """Return the commit hash of a git revision or of a DVC experiment's name."""
    from dvc.repo import Repo  # Slow to import, and not needed for the workspace.
    from dvc.scm import RevError, resolve_rev

    with Repo(str(root)) as repo:
        try:
            object_id = resolve_rev(repo.scm, revision)
        except RevError as error:
            message = f"{error}; give a git revision, or a name or hash from `dvc exp list -A`"
            raise HintingError(message) from error
    return run_git(root, "rev-parse", "--verify", f"{object_id}^{{commit}}")


@dataclass(frozen=True)
class StoredScores:
    """The files under `outputs/scores/` in the workspace, or in DVC's cache for a revision."""

    description: str
    files: Mapping[Path, Path]
    """The location of each file's contents, by its path in the project."""

    @classmethod
    def from_revision(cls, root: Path, revision: str | None) -> Self:
        """Read the hashes from `dvc.lock`. `dvc.api` takes seconds, as it loads every stage."""
        if revision is None:
            paths = sorted((root / OUTPUTS_DIRECTORY).glob("scores/*/*.parquet"))
            return cls("the workspace", {path.relative_to(root): path for path in paths})
        from dvc.repo import Repo

        commit = resolve_commit(root, revision)
        if not run_git(root, "ls-tree", commit, "dvc.lock"):
            return cls(revision, {})
        lock = yaml.load(run_git(root, "show", f"{commit}:./dvc.lock"), yaml.CSafeLoader)
        with Repo(str(root)) as repo:
            files = {
                Path(output["path"]): Path(repo.cache.local.oid_to_path(output["md5"]))
                for stage in lock["stages"].values()
                for output in stage.get("outs", ())
                if Path(output["path"]).is_relative_to(OUTPUTS_DIRECTORY / "scores")
            }
        return cls(revision, files)

    def locate_file(self, path: Path) -> Path:
        """Return the file that has the contents of the output `path`."""
        if path not in self.files:
            raise HintingError(f"{self.description} has no {path}: run `dvc repro` there")
        if not self.files[path].is_file():
            raise HintingError(
                f"{path} of {self.description} is not in DVC's cache: "
                "get it with `dvc fetch --all-commits` or `dvc exp pull`"
            )
        return self.files[path]

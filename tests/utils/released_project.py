"""A project as the release d9b902f creates it, for tests of upgrades."""

import subprocess
import sys

import pytest

from tests.utils.project import TemporaryProject
from tests.utils.tiny_models import ROOT

RELEASE_COMMIT = "d9b902f"


def create_released_project(directory, profile="demo"):
    """Return the project that the release's own `hinting init` creates in `directory/project`.

    The release's source is in `directory/source`. To run the project's copy of that code, use
    `python -m` in the project. The test is skipped if this checkout lacks the commit.
    """
    if subprocess.run(["git", "cat-file", "-e", RELEASE_COMMIT], cwd=ROOT).returncode:
        pytest.skip(f"needs the commit {RELEASE_COMMIT}: run `git fetch --unshallow`")
    source, archive_path = TemporaryProject(directory / "source"), directory / "source.tar"
    source.root.mkdir(parents=True)
    TemporaryProject(ROOT).run("git", "archive", f"--output={archive_path}", RELEASE_COMMIT)
    source.run("tar", "-xf", archive_path)
    project = TemporaryProject(directory / "project")
    arguments = "init", project.root, f"--profile={profile}"
    source.run(sys.executable, "-m", "hinting", *arguments, PYTHONPATH=source.root)
    return project

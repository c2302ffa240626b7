"""Creating a separate project: a copy of the pipeline and the library in a new repository."""

import shutil
import tomllib
from pathlib import Path

from hinting.core.errors import HintingError
from hinting.core.fileio import PACKAGE_DIRECTORY, remove_path, write_text
from hinting.core.pins import CONSTRAINTS_PATH, pin_installed_versions
from hinting.project.profiles import apply_profile, find_profile
from hinting.project.subprocess_utils import run_git

GIT_AUTHOR_OPTIONS = ("-c", "user.name=hinting", "-c", "user.email=hinting@localhost")
"""`dvc exp run` needs a commit, even where git has no configured author."""
_IS_CHECKOUT = (PACKAGE_DIRECTORY.parent / "dvc.yaml").exists()
_SOURCE = PACKAGE_DIRECTORY.parent / ("" if _IS_CHECKOUT else "hinting_pipeline")
"""The root of the checkout, or the directory in which a wheel has the same files."""


def create_project(directory: Path, profile: str) -> None:
    """Fill the new or empty `directory`, and commit it. On any error it is left empty."""
    find_profile(_SOURCE, profile)
    if directory.exists() and any(directory.iterdir()):
        raise HintingError(f"{directory} is not empty")
    try:
        write_template(directory)
        apply_profile(directory, profile)
        run_git(directory, "init", "--initial-branch=main")
        run_git(directory, "add", "--all")
        message = f"Start from the {profile} profile"  # `upgrade` finds the commit by it.
        run_git(directory, *GIT_AUTHOR_OPTIONS, "commit", "--no-gpg-sign", "-m", message)
    except BaseException:
        for path in directory.glob("*"):
            remove_path(path)
        raise


def write_template(directory: Path) -> None:
    """Write every file of a new project but `params.yaml`, pinned to the installed libraries."""
    pyproject = tomllib.loads((_SOURCE / "pyproject.toml").read_text(encoding="utf-8"))
    names = pyproject["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    sources = {"hinting": PACKAGE_DIRECTORY} | {name: _SOURCE / name for name in names}
    sources["README.md"] = Path(__file__).with_name("project_readme.md")
    if any(map(directory.resolve().is_relative_to, sources.values())):
        raise HintingError(f"{directory} is inside a directory that would be copied into it")
    for name, source in sources.items():
        for path in filter(Path.is_file, (source, *source.rglob("*"))):
            if "__pycache__" not in path.parts:
                destination = directory / name / path.relative_to(source)
                destination.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, destination)
    constraints = (directory / CONSTRAINTS_PATH).read_text(encoding="utf-8")
    write_text(directory / CONSTRAINTS_PATH, pin_installed_versions(constraints))

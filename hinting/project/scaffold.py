"""Making a separate project: a copy of the pipeline and the library in a new repository."""

import shutil
from pathlib import Path

from hinting.core.errors import HintingError
from hinting.core.files import LIBRARY, remove_path, write_text
from hinting.core.pins import CONSTRAINTS, pin_installed_versions
from hinting.project.commands import git
from hinting.project.profiles import apply_profile, find_profile

_PACKAGED = LIBRARY.with_name("hinting_pipeline")
"""Where a wheel has the rest of a checkout: see pyproject.toml."""
_IN_CHECKOUT = (LIBRARY.parent / "dvc.yaml").exists()
_SOURCE = LIBRARY.parent if _IN_CHECKOUT else _PACKAGED
_FOLDERS = ("stages", "profiles", "data/sample")
_FILES = (
    "dvc.yaml",
    "pyproject.toml",
    "constraints.txt",
    "Makefile",
    "README.md",
    ".gitignore",
    ".gitattributes",
    ".dvcignore",
    ".dvc/config",
    ".dvc/.gitignore",
    "data/external/README.md",
    "data/manual/README.md",
    "data/ratings/README.md",
)


def create_project(folder: Path, profile: str) -> None:
    find_profile(_SOURCE, profile)
    if folder.exists() and any(folder.iterdir()):
        raise HintingError(f"{folder} is not empty")
    sources = {"hinting": LIBRARY} | {name: _SOURCE / name for name in _FOLDERS}
    if any(map(folder.resolve().is_relative_to, sources.values())):
        raise HintingError(f"{folder} is inside a folder that would be copied into it")
    files = {Path(name): _SOURCE / name for name in _FILES} | {
        name / path.relative_to(source): path
        for name, source in sources.items()
        for path in source.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    try:
        _populate_project(folder, files, profile)
    except BaseException:  # Leave the directory empty, so that a retry works.
        for path in folder.glob("*"):
            remove_path(path)
        raise


def _populate_project(folder: Path, files: dict[Path, Path], profile: str) -> None:
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    constraints = (folder / CONSTRAINTS).read_text(encoding="utf-8")
    write_text(folder / CONSTRAINTS, pin_installed_versions(constraints))
    apply_profile(folder, profile)

    git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    # `dvc exp run` needs a first commit, even on a machine where git knows no author yet.
    author = ("-c", "user.name=hinting init", "-c", "user.email=hinting@localhost")
    git(folder, *author, "commit", "--no-gpg-sign", "-m", f"Start from the {profile} profile")

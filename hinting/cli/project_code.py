"""Inside a project, run the CLI from the project's copy of the package, as the DVC stages do."""

import os
import sys
from pathlib import Path

from hinting.core.errors import HintingError
from hinting.core.fileio import PACKAGE_DIRECTORY

_PROJECT_FILES = ("dvc.yaml", "stages/__init__.py", "hinting/cli/__init__.py")
_LAUNCHER_PROGRAM = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); from hinting.cli import main; main()"
)


def exec_project_code() -> None:
    """Re-execute with the enclosing project's `hinting` package, if it is another copy.

    Raises:
        HintingError: If that package is owned by neither the current user nor root.
    """
    for root in (Path.cwd(), *Path.cwd().parents):
        if all((root / name).is_file() for name in _PROJECT_FILES):
            if PACKAGE_DIRECTORY.samefile(root / "hinting"):
                return
            # Like git's `safe.directory`: another user could create a malicious project in /tmp.
            if (root / "hinting").stat().st_uid not in (0, os.geteuid()):
                raise HintingError(
                    f"{root} is owned by another user; to run its code, use `python -m hinting`"
                )
            arguments = ["-P", "-c", _LAUNCHER_PROGRAM, str(root), *sys.argv[1:]]
            os.execv(sys.executable, [sys.executable, *arguments])

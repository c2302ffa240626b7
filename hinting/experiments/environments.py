"""Python environments with the dependency versions that a git revision pins."""

import logging
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory

from hinting.core.errors import HintingError
from hinting.core.pins import CONSTRAINTS_PATH, find_mismatched_pins

logger = logging.getLogger(__name__)


@contextmanager
def use_pinned_environment(root: Path, commit: str) -> Iterator[str]:
    """Yield the path of an interpreter that satisfies the pins of the checkout at `root`.

    This is `sys.executable` if it satisfies them, and otherwise a temporary virtual environment
    that inherits its packages. `commit` is used only in messages.

    Raises:
        HintingError: If pip cannot install the pinned versions.
    """
    pyproject = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))
    requirements = pyproject["project"]["dependencies"]
    names = (re.split(r"[^\w.-]", requirement)[0] for requirement in requirements)
    if all(any(distributions(name=name)) for name in names) and not find_mismatched_pins(root):
        yield sys.executable
        return
    logger.info("installing the libraries that %s pins", commit[:7])
    with TemporaryDirectory(prefix="hinting-venv-") as directory:
        venv.create(directory, symlinks=True)
        site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": directory}))
        pth_file = site_packages / "parent.pth"
        pth_file.write_text(sysconfig.get_path("purelib"), encoding="utf-8")
        python = str(Path(directory, "bin/python"))
        command = [python, "-m", "pip", "install", "--quiet", f"--constraint={CONSTRAINTS_PATH}"]
        result = subprocess.run([*command, *requirements], cwd=root, capture_output=True, text=True)
        if result.returncode:
            mismatches = "; ".join(find_mismatched_pins(root)) or "a dependency is missing"
            raise HintingError(
                f"cannot install the libraries of {commit[:7]} ({mismatches}):\n"
                + "\n".join(result.stderr.splitlines()[-10:])
            )
        yield python

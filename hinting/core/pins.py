"""Version pins, in `constraints.txt`, of the libraries that can affect results."""

import re
from importlib.metadata import version
from pathlib import Path

from packaging.utils import canonicalize_name

from hinting.core.errors import HintingError

CONSTRAINTS_PATH = Path("constraints.txt")
LIBRARIES = (
    "datasets",
    "nltk",
    "numpy",
    "pandas",
    "peft",
    "pyarrow",
    "regex",
    "rouge_score",
    "sacrebleu",
    "scipy",
    "statsmodels",
    "tokenizers",
    "torch",
    "transformers",
    "wn",
    "yasbd-lib",
)
_PIN = re.compile(r"^[ \t]*([\w.-]+)[ \t]*==[ \t]*([\w.!]+)", re.MULTILINE)


def get_installed_version(library: str) -> str:
    """Return the version of `library`, without a build label such as `+cpu`."""
    return version(library).partition("+")[0]


def find_mismatched_pins(root: Path) -> list[str]:
    """Return a message for each of `LIBRARIES` whose version differs from its pin under `root`."""
    text = (root / CONSTRAINTS_PATH).read_text(encoding="utf-8-sig")
    pins = {canonicalize_name(name): pinned for name, pinned in _PIN.findall(text)}
    return [
        f"{CONSTRAINTS_PATH} pins {name} {pinned}, but {installed} is installed"
        for name, installed in zip(LIBRARIES, map(get_installed_version, LIBRARIES), strict=True)
        if (pinned := pins.get(canonicalize_name(name), installed)) != installed
    ]


def check_installed_versions() -> None:
    """Raise if an installed library differs from its pin, which is what `dvc.lock` records."""
    if messages := find_mismatched_pins(Path()):
        raise HintingError(f"{'; '.join(messages)}: run `make install`, or change the pin")


def pin_installed_versions(constraints: str) -> str:
    """Return the text `constraints`, with each of `LIBRARIES` pinned to its installed version."""
    installed = {canonicalize_name(name): get_installed_version(name) for name in LIBRARIES}
    return _PIN.sub(
        lambda pin: f"{pin[1]}=={installed.get(canonicalize_name(pin[1]), pin[2])}", constraints
    )

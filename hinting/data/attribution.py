"""Attribution and license terms of the data sets, for model cards."""

from pathlib import Path
from typing import NamedTuple

from hinting.core.markdown import format_code_span
from hinting.core.paths import RAW_DIRECTORY, SAMPLE_DIRECTORY

UNKNOWN_LICENSE = "unknown"
_UNKNOWN_TERMS = "its licence is not recorded (anything made from GLUCOSE is non-commercial)"


class Attribution(NamedTuple):
    text: str
    """Markdown that names the data and its terms."""
    license: str | None
    """The license's name, or None for the sample, which has no terms."""


_ATTRIBUTIONS = {
    "glucose": Attribution(
        "GLUCOSE (Mostafazadeh et al., 2020): CC BY-NC 4.0, for non-commercial use only",
        "cc-by-nc-4.0",
    ),
    "atomic": Attribution("ATOMIC (Sap et al., 2019): CC BY 4.0", "cc-by-4.0"),
    "rocstories": Attribution(
        "ROCStories (Mostafazadeh et al., 2016): on its owners' terms of registration", "other"
    ),
}


def get_attribution(
    path: Path, name: str | None = None, credit: str | None = None, license: str | None = None
) -> Attribution:
    """Return the source and license of the data at `path`, or of the entry `name` of `datasets`."""
    if path.is_relative_to(SAMPLE_DIRECTORY):
        description = "a small model-written sample that only shows the machinery"
        return Attribution(f"{format_code_span(path.name)}, {description}", None)
    for source, attribution in _ATTRIBUTIONS.items():
        if not license and path.as_posix().startswith((RAW_DIRECTORY / source).as_posix()):
            return attribution
    authors = f" ({format_code_span(credit)})" if credit else ""
    terms = f"licence {format_code_span(license)}" if license else _UNKNOWN_TERMS
    text = f"{format_code_span(name or path.name)}{authors}: {terms}"
    return Attribution(text, license or UNKNOWN_LICENSE)

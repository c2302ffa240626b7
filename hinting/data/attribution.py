"""Attribution and license terms of the data sets, for model cards."""

from pathlib import Path
from typing import NamedTuple

from hinting.core.markdown import format_code_span
from hinting.core.paths import RAW_DIRECTORY, SAMPLE_DIRECTORY

UNKNOWN_LICENSE = "unknown"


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


def get_attribution(path: Path) -> Attribution:
    """Return the source and license of the data at `path`, relative to the project root."""
    name = format_code_span(path.name)
    if path.is_relative_to(SAMPLE_DIRECTORY):
        return Attribution(
            f"{name}, a small model-written sample that only shows the machinery", None
        )
    for source, attribution in _ATTRIBUTIONS.items():
        if path.as_posix().startswith((RAW_DIRECTORY / source).as_posix()):
            return attribution
    return Attribution(
        f"{name}, the trainer's own file, whose licence is not recorded "
        "(anything made from GLUCOSE is for non-commercial use only)",
        UNKNOWN_LICENSE,
    )


def build_attribution(
    name: str, path: Path, credit: str | None, license: str | None
) -> Attribution:
    """Return the attribution of the entry `name` of `datasets`, whose data is at `path`."""
    if path.is_relative_to(SAMPLE_DIRECTORY):
        return get_attribution(path)
    source = format_code_span(name) + (f" ({format_code_span(credit)})" if credit else "")
    terms = f"licence {format_code_span(license)}" if license else "its licence is not recorded"
    return Attribution(f"{source}: {terms}", license or UNKNOWN_LICENSE)

"""The data of the built-in tasks. A plugin's task trains on an entry of `datasets`."""

from pkgutil import resolve_name
from typing import Any

from hinting.core.errors import check_choice

DATA_KEYS = {
    "paracomet": ("gold", "atomic", "stories", "story_splits"),
    "glucose": ("glucose_test", "glucose_train"),
    "assertions": ("assertions",),
}
"""The keys under `data` in `params.yaml` that each task reads."""
READERS = {
    "atomic": "hinting.data.readers.atomic:read_atomic",
    "rocstories": "hinting.data.readers.rocstories:read_stories",
    "paracomet": "hinting.data.readers.paracomet:read_paracomet_gold",
    "glucose": "hinting.data.readers.glucose:read_glucose",
    "assertions": "hinting.data.readers.assertions:read_assertions",
}
"""By the format names of `hinting inspect`. Each is imported on first use."""


def load_reader(data_format: str) -> Any:
    check_choice("format", data_format, READERS)
    return resolve_name(READERS[data_format])

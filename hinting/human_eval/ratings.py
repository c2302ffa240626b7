"""Storage of a rating study: the item key, which is hidden from raters, and the ratings."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

from hinting.core.errors import HintingError
from hinting.core.fileio import write_text
from hinting.core.paths import RATINGS_DIRECTORY

KEY_PATH, RATINGS_PATH = RATINGS_DIRECTORY / "key.json", RATINGS_DIRECTORY / "ratings.json"
FORMAT_VERSION = 1
RATING_LABELS = {
    5: "obviously true",
    4: "generally true",
    3: "plausible",
    2: "neutral or unclear",
    1: "doesn't make sense",
}


class RatingItem(NamedTuple):
    """An entry of the key: the run, example and output that an item id stands for."""

    item: str
    """An opaque id that does not reveal the run to raters."""
    experiment: str
    config: str
    seed: int
    example: str
    output: str


class Rating(NamedTuple):
    """One rater's rating of one item, a key of `RATING_LABELS`."""

    item: str
    rater: str
    rating: int


Record = TypeVar("Record", RatingItem, Rating)


def is_tracked(path: Path) -> bool:
    """Return whether `path` or its `.dvc` file exists."""
    return path.exists() or path.with_name(f"{path.name}.dvc").exists()


def save_records(path: Path, records: Iterable[Record]) -> None:
    """Write `records` to `path` as versioned JSON, one record per line."""
    rows = ",\n".join(json.dumps(record._asdict()) for record in records)
    write_text(path, f'{{"format": {FORMAT_VERSION}, "rows": [\n{rows}\n]}}\n')


def load_records(path: Path, record_type: type[Record]) -> list[Record]:
    """Read the records that `save_records` wrote, or return [] if `path` is not tracked.

    Raises:
        HintingError: If the file has not been pulled, is corrupt or has another format version.
    """
    if not is_tracked(path):
        return []
    if not path.exists():
        raise HintingError(f"{path} is tracked by DVC but missing: run `dvc pull {path}`")
    try:
        document = json.loads(path.read_bytes())
        if document["format"] != FORMAT_VERSION:
            raise HintingError(
                f"{path} has format {document['format']}, expected format {FORMAT_VERSION}"
            )
        return [record_type(**row) for row in document["rows"]]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise HintingError(f"{path} is corrupt: run `dvc checkout --force`") from error

"""Parsing of completed rating sheets and Mechanical Turk result files."""

from collections.abc import Collection
from pathlib import Path
from unicodedata import normalize

from hinting.core.datatypes import compute_stable_hash
from hinting.data.io.rows import Row
from hinting.data.io.tabular import ReadResult, iter_text_files
from hinting.human_eval.ratings import RATING_LABELS, Rating

_RATINGS_BY_TEXT = {
    text: value
    for value, label in RATING_LABELS.items()
    for text in (f"{value},0", label, f"{value} {label}")
}


def read_ratings(path: Path, item_ids: Collection[str]) -> ReadResult[tuple[str, Rating]]:
    """Read the ratings in `path`. Unrated and rejected rows are recorded as skipped.

    Args:
        path: A table with the columns `item`, `rating` and optionally `rater`, or
            Mechanical Turk's `Input.item`, `Answer.rating` and `WorkerId`.
        item_ids: The ids of the study's items.

    Returns:
        A result whose records are (row location, rating) pairs.

    Raises:
        HintingError: If a row has an unknown item, an invalid rating or an ambiguous rater, or if
            no row has a rating.
    """
    result = ReadResult[tuple[str, Rating]]()
    for file in iter_text_files(path):
        is_mturk = file.has_columns("workerid")
        item_column, rating_column = (
            ("input.item", "answer.rating") if is_mturk else ("item", "rating")
        )
        worker_columns = ["workerid"] if is_mturk else []
        rows = list(file.iter_rows(item_column, rating_column, *worker_columns, ragged=True))
        # If the file names a single rater in any row, that rater applies to every row.
        named_raters = {_normalize_rater(row.get("rater")) for row in rows} - {""}
        default_rater = min(named_raters, default=_normalize_rater(Path(file.name).stem))
        for row in rows:
            if (item_id := row[item_column].lower()) not in item_ids:
                raise row.make_error(f"{row[item_column]!r} is not an item of this study")
            if row.get("assignmentstatus").lower() == "rejected":
                result.record_skipped(row.location, "the assignment was rejected")
            elif not (text := row.get(rating_column)):
                result.record_skipped(row.location, "the rating is empty")
            elif (value := _parse_rating(row, rating_column)) not in RATING_LABELS:
                raise row.make_error(f"rating must be an integer from 1 to 5, got {text!r}")
            else:
                if is_mturk:
                    rater = _pseudonymize_worker(row, item_ids)
                else:
                    rater = _normalize_rater(row.get("rater"))
                if not rater and len(named_raters) > 1:
                    raise row.make_error("`rater` is empty, but the file has several raters")
                rating = Rating(item_id, rater or default_rater, int(value))
                result.counts["read_rows"] += 1
                result.records.append((row.location, rating))
    return result.require_records(path, "ratings")


def _parse_rating(row: Row, column: str) -> float:
    return _RATINGS_BY_TEXT.get(row[column].lower().replace("’", "'")) or row.get_number(column)


def _normalize_rater(name: str) -> str:
    return normalize("NFKC", name).casefold().rstrip(".")


def _pseudonymize_worker(row: Row, item_ids: Collection[str]) -> str:
    """Return a study-specific hash of the worker id, which identifies a real account."""
    return f"worker-{compute_stable_hash(min(item_ids) + row['workerid'].upper())}"

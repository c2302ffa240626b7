"""Starting a rating study and adding ratings to it. The caller has DVC track the files."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from hinting.core.errors import HintingError, check_choice
from hinting.core.params import ParamsFile
from hinting.core.paths import list_runs
from hinting.human_eval.batch_export import BATCH_PATH, sample_items, write_batch
from hinting.human_eval.rating_files import read_ratings
from hinting.human_eval.ratings import (
    KEY_PATH,
    RATINGS_PATH,
    Rating,
    RatingItem,
    is_tracked,
    load_records,
    save_records,
)
from hinting.tasks.registry import get_task

logger = logging.getLogger(__name__)


def start_study(experiment: str, item_count: int, seed: int) -> int:
    """Write the key and the batch for the first seed of each configuration of `experiment`.

    Returns:
        The number of rows to rate.
    """
    params = ParamsFile()
    check_choice("experiment", experiment, params.load("experiments", dict))
    runs = list_runs(
        experiment, params.load("configs", list[str]), params.load("seeds", list[int])[:1]
    )
    sampled = sample_items(runs, item_count, seed)
    key = [item for item, _ in sampled]
    if is_tracked(KEY_PATH) and load_records(KEY_PATH, RatingItem) != key:
        raise HintingError(  # Raters may still be working on its batch.
            f"another study is under way. To drop it and its ratings, commit {KEY_PATH.parent} "
            f"and then run `dvc remove --outs {KEY_PATH.parent}/*.dvc`"
        )
    if BATCH_PATH.exists() and not is_tracked(KEY_PATH):
        raise HintingError(
            f"{BATCH_PATH} belongs to an earlier study and may hold ratings; move it"
        )
    save_records(KEY_PATH, key)
    write_batch(get_task(params.get(f"experiments.{experiment}.task")), sampled)
    return len(key)


def add_ratings(paths: Sequence[Path]) -> Counter[str]:
    """Add the ratings in all of `paths`, or none if any has an error. It is idempotent.

    Returns:
        The numbers of rows that were added, already there, and left out.
    """
    if not is_tracked(KEY_PATH):
        raise HintingError("there is no study: run `hinting study draw` first")
    item_ids = {item.item for item in load_records(KEY_PATH, RatingItem)}
    ratings = {(rating.item, rating.rater): rating for rating in load_records(RATINGS_PATH, Rating)}
    counts: Counter[str] = Counter(added=0)
    for path in paths:
        result = read_ratings(path, item_ids)
        counts.update({"left out": len(result.skipped)})
        for message in result.skipped:
            logger.warning("left out %s", message)
        for location, rating in result.records:
            existing = ratings.get((rating.item, rating.rater))
            if existing not in (None, rating):
                raise HintingError(
                    f"{location}: {rating.rater} has already given this item another rating; "
                    "if this is someone else, fill in `rater` or rename the file"
                )
            counts["already there" if existing else "added"] += 1
            ratings[rating.item, rating.rater] = rating
    save_records(RATINGS_PATH, sorted(ratings.values()))
    return counts

"""Summary statistics of the human ratings of each run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

from nltk.metrics import AnnotationTask, interval_distance

from hinting.core.errors import HintingError
from hinting.core.paths import Run
from hinting.evaluation.predictions import Prediction, QueryGroup, read_predictions
from hinting.human_eval.ratings import Rating, RatingItem

MIN_PLAUSIBLE_RATING = 3


@dataclass(frozen=True)
class RatingSummary:
    """The rating statistics of one run.

    Attributes:
        items: The number of rated items.
        ratings: The number of ratings.
        rating: The mean over items of the median rating.
        plausible: The percentage of items whose median is at least `MIN_PLAUSIBLE_RATING`.
        alpha: Krippendorff's interval alpha over the items with several ratings. None if there are
            no such items, or all their ratings are equal.
    """

    items: int
    ratings: int
    rating: float
    plausible: float
    alpha: float | None


def summarize_ratings(
    key: Sequence[RatingItem], ratings: Sequence[Rating]
) -> dict[Run, RatingSummary]:
    """Return the statistics of each run that has ratings. `key` maps the item ids to runs."""
    values_by_item = defaultdict(list)
    for rating in ratings:
        values_by_item[rating.item].append(rating.rating)
    items_by_run = defaultdict(list)
    for item in key:
        if item.item in values_by_item:
            run = Run(item.experiment, item.config, item.seed)
            items_by_run[run].append(values_by_item[item.item])
    return {
        run: RatingSummary(
            items=len(items),
            ratings=sum(map(len, items)),
            rating=fmean(map(median, items)),
            plausible=100 * fmean(median(values) >= MIN_PLAUSIBLE_RATING for values in items),
            alpha=compute_krippendorff_alpha([values for values in items if len(values) > 1]),
        )
        for run, items in items_by_run.items()
    }


def read_unhinted_outputs(run: Run) -> dict[str, Prediction]:
    """Return the unhinted test predictions of the last epoch of `run`, by example id."""
    if not run.predictions_path.exists():
        raise HintingError(f"{run.predictions_path} is missing: run `dvc repro` first")
    predictions_by_epoch = read_predictions(run.predictions_path)
    predictions = predictions_by_epoch[max(predictions_by_epoch)][QueryGroup("test")]
    return {prediction.example.id: prediction for prediction in predictions}


def compute_krippendorff_alpha(items: Sequence[Sequence[int]]) -> float | None:
    """Return Krippendorff's interval alpha, or None if there are under two distinct values.

    Args:
        items: The ratings of each item, at least two per item.
    """
    rows = [(rater, i, value) for i, item in enumerate(items) for rater, value in enumerate(item)]
    if len({value for *_, value in rows}) < 2:
        return None
    return float(AnnotationTask(rows, interval_distance).alpha())

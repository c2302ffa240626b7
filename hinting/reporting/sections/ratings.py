"""The report's Table 5: the human ratings, if there are any."""

from collections.abc import Iterator

from hinting.core.markdown import MISSING_VALUE
from hinting.core.paths import Run
from hinting.hints.selectors import VARIANTS
from hinting.human_eval.ratings import KEY_PATH, RATINGS_PATH, Rating, RatingItem, load_records
from hinting.human_eval.summary import read_unhinted_outputs, summarize_ratings
from hinting.reporting.blocks import Block, Emphasis, Table
from hinting.reporting.paper_results import TABLE_5
from hinting.reporting.results import ReportData

_HEADER = ["experiment", "configuration", "rating", "plausible", "agreement", "items", "ratings"]


def render_ratings(data: ReportData) -> Iterator[Block]:
    key, ratings = load_records(KEY_PATH, RatingItem), load_records(RATINGS_PATH, Rating)
    summaries = summarize_ratings(key, ratings)
    glucose_experiments = data.group_experiments_by_task().get("glucose", [])
    if not summaries:
        if glucose_experiments:  # The paper's raters saw only GLUCOSE.
            yield "## Table 5: ratings"
            yield "There are no ratings. `hinting study draw` makes a batch for people to rate."
        return
    is_comparable = any(run.experiment in glucose_experiments for run in summaries)
    yield "## Table 5: ratings" if is_comparable else "## Ratings"
    yield (
        f"{len({rating.rater for rating in ratings})} rater(s) judged unhinted outputs from 1 to "
        "5. An item's rating is its raters' median, and it is plausible if that is 3 or more. "
        "Agreement is Krippendorff's interval alpha: 1 is perfect, and 0 is chance."
    )
    rows = [
        [
            *(run.experiment, run.variant, f"{summary.rating:.2f}", f"{summary.plausible:.1f}%"),
            MISSING_VALUE if summary.alpha is None else f"{summary.alpha:.2f}",
            *(str(summary.items), str(summary.ratings)),
        ]
        for variant in dict.fromkeys([*VARIANTS, *(run.variant for run in summaries)])
        for run, summary in summaries.items()
        if run.variant == variant
    ]
    paper_rows = [
        [
            Emphasis(f"the paper's {model}"),
            variant,
            f"{rating:.2f}",
            f"{percent:.1f}%",
            *[MISSING_VALUE] * 3,
        ]
        for model, variants in TABLE_5.items()
        for variant, (rating, percent) in variants.items()
    ]
    groups = [rows, paper_rows] if is_comparable else [rows]
    yield Table("ratings", "Human ratings of unhinted outputs.", _HEADER, groups, label_count=2)
    if outdated := _count_outdated(key):
        yield f"**{outdated} of the study's {len(key)} outputs are not the current models'.**"


def _count_outdated(key: list[RatingItem]) -> int:
    """Return the number of rated outputs that the current models no longer give."""
    runs = {Run(item.experiment, item.config, item.seed) for item in key}
    current = {
        (run.variant, name, prediction.output)
        for run in runs
        if run.predictions_path.exists()
        for name, prediction in read_unhinted_outputs(run).items()
    }
    return sum((item.config, item.example, item.output) not in current for item in key)

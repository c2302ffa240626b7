"""Filter GLUCOSE and split it by story."""

import logging
from pathlib import Path

from hinting.core.params import ParamsFile
from hinting.core.paths import SAMPLE_DIRECTORY
from hinting.data.glucose import read_glucose
from hinting.data.prepared import is_unused, write_placeholders, write_prepared_data
from hinting.data.splits import GlucoseSplitConfig, split_by_story
from stages import run_stage

logger = logging.getLogger(__name__)


def main(params: ParamsFile) -> None:
    if is_unused("tasks/glucose"):
        return write_placeholders("glucose", "glucose")
    config = params.load("glucose", GlucoseSplitConfig)
    source = params.load("data.glucose_train", Path)
    rules = read_glucose(source, config.min_quality)
    test = read_glucose(params.load("data.glucose_test", Path))
    for message in rules.skipped + test.skipped:
        logger.warning("skipped %s", message)
    splits, leaked_count = split_by_story(rules.records, test.records, config.validation_share)
    counts = {
        "rules": rules.counts["rules"],
        "stories": rules.counts["stories"],
        "dropped_below_min_quality": rules.counts["below_min_quality"],
        "dropped_unusable": rules.counts["unusable"] + test.counts["unusable"],
        "dropped_rules_on_test_stories": leaked_count,
    }
    sample = read_glucose(SAMPLE_DIRECTORY / "glucose_test.csv").records
    write_prepared_data("glucose", splits, sample, [source], counts)


if __name__ == "__main__":
    run_stage(main)

"""Filter GLUCOSE and split it by story."""

import logging
from pathlib import Path

from hinting.core.fileio import write_json
from hinting.core.params import ParamsFile
from hinting.core.paths import METRICS_DIRECTORY, PREPARED_DIRECTORY, SAMPLE_DIRECTORY
from hinting.data.attribution import get_attribution
from hinting.data.prepared import is_unused, write_placeholders, write_splits
from hinting.data.readers.glucose import read_glucose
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
        **{name: rules.counts[name] for name in ("read_rows", "dropped_rows", "skipped_rows")},
        "rules": rules.counts["rules"],
        "stories": rules.counts["stories"],
        "dropped_below_min_quality": rules.counts["below_min_quality"],
        "dropped_unusable": len(rules.skipped) + len(test.skipped),
        "dropped_rules_on_test_stories": leaked_count,
    }
    sample = read_glucose(SAMPLE_DIRECTORY / "glucose_test.csv").records
    attributions = [get_attribution(source)]
    metrics = write_splits(PREPARED_DIRECTORY / "glucose", splits, sample, attributions, counts)
    write_json(METRICS_DIRECTORY / "glucose.json", metrics)


if __name__ == "__main__":
    run_stage(main)

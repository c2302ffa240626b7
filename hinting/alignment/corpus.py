"""The input and output files of the stages that run an alignment method."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hinting.alignment.config import AlignmentConfig
from hinting.alignment.held_out import EventSplits, split_events
from hinting.core.datatypes import Example, Story
from hinting.core.fileio import atomic_write, write_json
from hinting.core.params import ParamsFile
from hinting.data.io.parquet import write_examples
from hinting.data.readers.atomic import read_atomic
from hinting.data.readers.paracomet import read_paracomet_gold
from hinting.data.readers.rocstories import read_stories, read_story_splits

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AlignmentCorpus:
    """The files under `data` in `params.yaml` that ParaCOMET reads."""

    events: EventSplits
    stories: list[Story]
    story_splits: dict[str, str]
    gold: list[Example]
    counts: dict[str, int]

    @classmethod
    def from_params(cls, params: ParamsFile, config: AlignmentConfig) -> Self:
        atomic = read_atomic(params.load("data.atomic", Path))
        corpus = read_stories(params.load("data.stories", Path))
        for message in corpus.skipped:
            logger.warning("skipped %s", message)
        stories = corpus.records[: config.max_stories]
        counts = {
            "events": atomic.counts["events"],
            "inferences": atomic.counts["inferences"],
            "dropped_none_inferences": atomic.counts["none_inferences"],
            "dropped_repeated_inferences": atomic.counts["repeated_inferences"],
            "dropped_repeated_stories": corpus.counts["dropped_rows"],
            "stories": len(stories),
        }
        return cls(
            split_events(atomic.records, config),
            stories,
            read_story_splits(params.load("data.story_splits", Path)),
            read_paracomet_gold(params.load("data.gold", Path)).records,
            counts,
        )

    def write_labels(
        self,
        output_directory: Path,
        labels: Mapping[str, Sequence[Example]],
        counts: Mapping[str, float],
    ) -> None:
        """Write a method's results, and the sets whose references no method chose.

        Args:
            output_directory: Receives `NAME.parquet` for each set, and `counts.json`.
            labels: The labeled examples of `train`, `validation` and `event_labels`. The last has
                the cells of `events.validation`.
            counts: The method's counts, which follow those of the corpus.
        """
        references = {
            "test": self.gold,
            "validation_events": self.events.validation,
            "test_events": self.events.test,
        }
        with atomic_write(output_directory) as directory:
            for name, examples in {**labels, **references}.items():
                write_examples(directory / f"{name}.parquet", examples)
            write_json(directory / "counts.json", {**self.counts, **counts})

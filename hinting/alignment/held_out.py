"""Held-out ATOMIC events, as one-sentence stories whose references are their own inferences."""

import re
from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple

from hinting.alignment.cells import build_example
from hinting.alignment.config import AlignmentConfig
from hinting.core.datatypes import Example, Story
from hinting.core.errors import HintingError
from hinting.data.readers.atomic import AtomicEvent

_NAMES = {"x": "Alex", "y": "Riley", "z": "Morgan"}
_PERSON_VARIABLE = re.compile(r"\bperson([xyz])\b", re.IGNORECASE)
_BLANK = "___"


class EventSplits(NamedTuple):
    train: list[AtomicEvent]
    """What the stories are aligned to: all but the test events."""
    validation_index: list[AtomicEvent]
    """What the validation items are aligned to: `train` without the validation events."""
    validation: list[Example]
    test: list[Example]


def split_events(events: Sequence[AtomicEvent], config: AlignmentConfig) -> EventSplits:
    """Hold out events without a blank, in the order of their hashes.

    The test events are the first and the validation events the last, so that neither set depends
    on the size of the other. Events that differ only in case or punctuation count as one.

    Raises:
        HintingError: If `config` holds out more than half of the events without a blank.
    """
    stories = [_convert_to_story(event) for event in events]
    eligible = {
        story.id: (story, event)
        for story, event in zip(stories, events, strict=True)
        if _BLANK not in event.text and any(event.inferences.values())
    }
    if config.validation_events + config.test_events > len(eligible) // 2:
        raise HintingError(
            f"align: validation_events={config.validation_events} and "
            f"test_events={config.test_events} may hold out at most {len(eligible) // 2} events, "
            "half of those in data.atomic that have no blank"
        )
    story_ids = sorted(eligible)
    test_ids = story_ids[: config.test_events]
    validation_ids = story_ids[::-1][: config.validation_events]

    def exclude_events(excluded_ids: set[str]) -> list[AtomicEvent]:
        pairs = zip(stories, events, strict=True)
        return [event for story, event in pairs if story.id not in excluded_ids]

    def build_items(ids: Iterable[str]) -> list[Example]:
        return [item for story_id in ids for item in _sample_items(*eligible[story_id], config)]

    return EventSplits(
        exclude_events({*test_ids}),
        exclude_events({*test_ids, *validation_ids}),
        build_items(validation_ids),
        build_items(test_ids),
    )


def _convert_to_story(event: AtomicEvent) -> Story:
    sentence = _PERSON_VARIABLE.sub(lambda match: _NAMES[match[1].lower()], event.text)
    return Story.from_sentences((f"{sentence}.",))


def _sample_items(story: Story, event: AtomicEvent, config: AlignmentConfig) -> list[Example]:
    relations = [relation for relation, inferences in event.inferences.items() if inferences]
    Random(story.id).shuffle(relations)
    return [
        build_example(story, 0, relation, event.inferences[relation])
        for relation in relations[: config.max_cells]
    ]

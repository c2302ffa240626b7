"""The stories and cells that every method labels. A cell is a (sentence, relation) pair."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from random import Random

from hinting.core.datatypes import Example, Story
from hinting.data.readers.items import build_example as build_example
from hinting.data.splits import LeakageFilter
from hinting.tasks.paracomet import TEMPLATES

_VALIDATION_FRACTION = 0.05  # Matches ParaCOMET's published split.


def iter_story_splits(
    stories: Iterable[Story],
    listed_splits: Mapping[str, str],
    gold_stories: LeakageFilter,
    counts: Counter[str],
) -> Iterator[tuple[Story, str]]:
    """Yield each story that is not a test story, with its split: `train` or `validation`.

    Args:
        stories: The stories to align.
        listed_splits: The split name by story id. Other stories are assigned one by hash.
        gold_stories: The stories of the gold set, which are dropped.
        counts: Receives the counts of the dropped stories.
    """
    counts.update(dropped_gold_stories=0, dropped_test_stories=0, dropped_unmatched_stories=0)
    for story in stories:
        is_validation = Random(story.fingerprint).random() < _VALIDATION_FRACTION
        split = listed_splits.get(story.id) or ("validation" if is_validation else "train")
        if story in gold_stories:
            counts["dropped_gold_stories"] += 1
        elif split == "test":
            counts["dropped_test_stories"] += 1
        else:
            yield story, split


def shuffle_cells(story: Story, seed: int) -> Iterator[Example]:
    """Yield all cells of `story`, shuffled independently of other stories."""
    cells = list(product(range(len(story.sentences)), TEMPLATES))
    Random(f"{seed} {story.fingerprint}").shuffle(cells)
    return (build_example(story, *cell) for cell in cells)

"""Training, validation and test splits with disjoint stories."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

import networkx as nx

from hinting.core.config import BaseConfig, bounded_field
from hinting.core.datatypes import Example, Story


@dataclass(frozen=True)
class GlucoseSplitConfig(BaseConfig):
    """The `glucose` section of `params.yaml`."""

    min_quality: float | None
    validation_share: float = bounded_field(gt=0, lt=1)


@dataclass(frozen=True)
class AssertionSplitConfig(BaseConfig):
    """The `assertions` section of `params.yaml`."""

    validation_share: float = bounded_field(gt=0, lt=1)
    test_share: float = bounded_field(gt=0, lt=1)
    own: bool = False
    """Whether the report, which goes into git, may quote `data.assertions`."""

    def __post_init__(self) -> None:
        if self.validation_share + self.test_share >= 1:
            raise ValueError(
                f"validation_share={self.validation_share} and test_share={self.test_share} "
                "leave nothing to train on; their sum must be less than 1"
            )


@dataclass(frozen=True)
class DatasetSplits:
    """The examples of each split."""

    train: Sequence[Example]
    validation: Sequence[Example]
    test: Sequence[Example]


class LeakageFilter:
    """The set of stories of the `test` examples, matched by id or by fingerprint."""

    def __init__(self, test: Sequence[Example]) -> None:
        self._ids = {example.story.id for example in test}
        self._fingerprints = {example.story.fingerprint for example in test}

    def __contains__(self, story: Story) -> bool:
        return story.id in self._ids or story.fingerprint in self._fingerprints


def split_by_story(
    examples: Sequence[Example], test: Sequence[Example], validation_fraction: float
) -> tuple[DatasetSplits, int]:
    """Split `examples` by story into a training and a validation set, given the test set.

    Returns:
        The splits, and the number of examples dropped because their story is in `test`.
    """
    retained = exclude_stories(examples, test)
    validation, train = _hold_out_stories(retained, validation_fraction)
    return DatasetSplits(train, _merge_references(validation), test), len(examples) - len(retained)


def split_train_validation_test(
    items: Sequence[Example], given_splits: Mapping[str, str], config: AssertionSplitConfig
) -> tuple[DatasetSplits, int]:
    """Split custom items by story. Each reference of a training item becomes an example.

    Args:
        items: All items of the data set.
        given_splits: The split name by item id; may be empty. If it assigns no test or no
            validation items, that split is held out from the training items.
        config: The fractions of stories to hold out.

    Returns:
        The splits, and the number of items dropped because a later split has their story.
    """
    train, validation, test = (
        [item for item in items if given_splits.get(item.id, "train") == name]
        for name in ("train", "validation", "test")
    )
    validation_fraction = config.validation_share
    train = exclude_stories(train, [*validation, *test])
    validation = exclude_stories(validation, test)
    leaked_count = len(items) - len(train) - len(validation) - len(test)
    if not test:
        test, train = _hold_out_stories(train, config.test_share)
        validation_fraction /= 1 - config.test_share
    if not validation:
        validation, train = _hold_out_stories(train, validation_fraction)
    examples = [
        replace(item, id=f"{item.id}__{number}", references=(reference,))
        for item in train
        for number, reference in enumerate(item.references, 1)
    ]
    return DatasetSplits(examples, validation, test), leaked_count


def exclude_stories(examples: Sequence[Example], held_out: Sequence[Example]) -> list[Example]:
    """Return the `examples` whose story is not in `held_out`."""
    is_held_out = cache(LeakageFilter(held_out).__contains__)  # A story has many examples.
    return [example for example in examples if not is_held_out(example.story)]


def _hold_out_stories(
    examples: Sequence[Example], fraction: float
) -> tuple[list[Example], list[Example]]:
    """Return the examples of `fraction` of the stories, and the remaining examples.

    Stories that share an id or a fingerprint count as one. They are taken in fingerprint order.
    """
    examples_by_story: dict[Story, list[Example]] = {}
    for example in examples:
        examples_by_story.setdefault(example.story, []).append(example)
    components: nx.utils.UnionFind[tuple[str, str]] = nx.utils.UnionFind()
    for story in examples_by_story:
        components.union(("id", story.id), ("text", story.fingerprint))
    examples_by_component: dict[tuple[str, str], list[Example]] = {}
    for story in sorted(examples_by_story, key=lambda story: story.fingerprint):
        examples_by_component.setdefault(components["id", story.id], []).extend(
            examples_by_story[story]
        )
    groups = list(examples_by_component.values())
    held_out_count = math.ceil(len(groups) * fraction)
    return list(chain(*groups[:held_out_count])), list(chain(*groups[held_out_count:]))


def _merge_references(examples: Iterable[Example]) -> list[Example]:
    """Merge examples with the same sentences, target and relation into one multi-reference item."""
    items: dict[tuple[tuple[str, ...], int, str], Example] = {}
    for example in examples:
        query_key = example.story.sentences, example.sentence_index, example.relation
        if existing_item := items.get(query_key):
            example = replace(
                existing_item, references=existing_item.references + example.references
            )
        items[query_key] = example
    return list(items.values())

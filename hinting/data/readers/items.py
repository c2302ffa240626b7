"""Grouping of rows into test items: one per distinct query, with all of its references."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from hinting.core.datatypes import Example, Story, compute_stable_hash


class ItemKey(NamedTuple):
    """The fields that identify a test item."""

    sentences: tuple[str, ...]
    sentence_index: int
    relation: str
    story_id: str = ""
    split: str = ""


def build_example(
    story: Story, sentence_index: int, relation: str, references: tuple[str, ...] = ()
) -> Example:
    example_id = f"{story.id}__{sentence_index}__{relation}"
    return Example(example_id, story, sentence_index, relation, references)


def build_items(rows: Iterable[tuple[ItemKey, tuple[str, ...], str]]) -> dict[ItemKey, Example]:
    """Merge (key, references, source id) rows into one item per key, in order of occurrence.

    An id is `FINGERPRINT__INDEX__RELATION`. Items that would share one, because their stories
    differ only in case, spacing or punctuation, get a hash of their exact key appended.
    """
    groups: dict[ItemKey, list[tuple[tuple[str, ...], str]]] = defaultdict(list)
    for key, references, source_id in rows:
        groups[key].append((references, source_id))
    fingerprints = {key: Story("", key.sentences).fingerprint for key in groups}
    ids = {key: f"{fingerprints[key]}__{key.sentence_index}__{key.relation}" for key in groups}
    id_counts = Counter(ids.values())
    return {
        key: Example(
            ids[key] + (f"__{compute_stable_hash(ascii(tuple(key)))}" * (id_counts[ids[key]] > 1)),
            Story(key.story_id or fingerprints[key], key.sentences),
            key.sentence_index,
            key.relation,
            tuple(reference for references, _ in group for reference in references),
            source_ids=tuple(dict.fromkeys(source_id for _, source_id in group if source_id)),
        )
        for key, group in groups.items()
    }

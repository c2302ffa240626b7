"""Grouping of rows into test items: one per distinct query, with all of its references."""

from collections import Counter, defaultdict
from typing import NamedTuple

from hinting.core.datatypes import Example, Story, compute_stable_hash


class ItemKey(NamedTuple):
    """The fields that identify a test item."""

    sentences: tuple[str, ...]
    sentence_index: int
    relation: str
    story_id: str = ""
    split: str = ""


class ItemCollector:
    """Accumulates references by `ItemKey`."""

    def __init__(self) -> None:
        self._references: dict[ItemKey, list[str]] = defaultdict(list)
        self._source_ids: dict[ItemKey, list[str]] = defaultdict(list)

    def add_references(
        self, key: ItemKey, references: tuple[str, ...], source_id: str = ""
    ) -> None:
        """Append `references`, of the row with `source_id`, to the item for `key`."""
        self._references[key] += references
        self._source_ids[key].append(source_id)

    def build_items(self) -> dict[ItemKey, Example]:
        """Return the items in order of first occurrence.

        An id is `FINGERPRINT__INDEX__RELATION`. Items that would share one, because their stories
        differ only in case, spacing or punctuation, get a hash of their exact key appended.
        """
        fingerprints = {key: Story("", key.sentences).fingerprint for key in self._references}
        ids = {
            key: f"{fingerprint}__{key.sentence_index}__{key.relation}"
            for key, fingerprint in fingerprints.items()
        }
        id_counts = Counter(ids.values())
        return {
            key: Example(
                ids[key]
                + (f"__{compute_stable_hash(ascii(tuple(key)))}" * (id_counts[ids[key]] > 1)),
                Story(key.story_id or fingerprints[key], key.sentences),
                key.sentence_index,
                key.relation,
                tuple(references),
                source_ids=tuple(dict.fromkeys(filter(None, self._source_ids[key]))),
            )
            for key, references in self._references.items()
        }

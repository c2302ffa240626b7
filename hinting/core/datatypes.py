"""Core data types: stories, assertions, hints and examples."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

Assertion = Mapping[str, str]
"""Maps a part name, such as `specific.subject`, to its text, in the order of `Task.parts`."""

HintPosition = Literal["start", "target", "end"]
"""Position of a hint in the model input: first, after the target sentence, or last."""


def compute_stable_hash(text: str) -> str:
    """Return a 16-digit hex hash of `text` that, unlike `hash`, is equal across processes."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def normalize_alphanumeric(text: str) -> str:
    """Return `text` case-folded, without whitespace and punctuation."""
    return re.sub(r"[\W_]+", "", text.casefold())


@dataclass(frozen=True, slots=True)
class Story:
    """A sequence of sentences with an id."""

    id: str
    sentences: tuple[str, ...]

    @classmethod
    def from_sentences(cls, sentences: tuple[str, ...]) -> Self:
        """Create a story whose id is its fingerprint."""
        return cls(cls("", sentences).fingerprint, sentences)

    @property
    def fingerprint(self) -> str:
        """A hash of the text that ignores whitespace, case and punctuation."""
        return compute_stable_hash(normalize_alphanumeric("".join(self.sentences)))


@dataclass(frozen=True, slots=True)
class Hint:
    """A subset of the parts of the target assertion.

    Attributes:
        parts: (part name, text) pairs.
        rewording: The word substitution that was applied to the texts, if any.
        position: The position of the hint in the model input.
    """

    parts: tuple[tuple[str, str], ...]
    rewording: str | None = None
    position: HintPosition = "end"

    @classmethod
    def from_assertion(cls, assertion: Assertion, names: Iterable[str]) -> Self:
        """Create a hint from the parts of `assertion` in `names`, in the assertion's order."""
        selected_names = set(names)
        return cls(tuple(part for part in assertion.items() if part[0] in selected_names))


@dataclass(frozen=True, slots=True)
class PartialHint:
    """Text that a generated part must contain. It constrains decoding, and is not in the input."""

    part: str
    prefix: str = ""
    keywords: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Example:
    """A query for one sentence and relation. The first reference is the training target."""

    id: str
    story: Story
    sentence_index: int
    relation: str
    references: tuple[str, ...] = ()
    hint: Hint | None = None
    source_ids: tuple[str, ...] = ()
    """The ids, in the user's own data, of the rows that the references come from."""
    partial_hints: tuple[PartialHint, ...] = ()

    @property
    def sentence(self) -> str:
        """The target sentence."""
        return self.story.sentences[self.sentence_index]

    def with_hint(self, hint: Hint | None) -> "Example":
        """Return a copy with the hint replaced by `hint`."""
        return Example(
            self.id,
            self.story,
            self.sentence_index,
            self.relation,
            self.references,
            hint,
            self.source_ids,
            self.partial_hints,
        )

    def crop_to_window(self, size: int) -> Self:
        """Crop the story to at most `size` sentences around the target, and adjust the index."""
        sentences = self.story.sentences
        if len(sentences) <= size:
            return self
        start = min(max(self.sentence_index - size // 2, 0), len(sentences) - size)
        story = Story(self.story.id, sentences[start : start + size])
        return replace(self, story=story, sentence_index=self.sentence_index - start)


def select_stable_subset(examples: Iterable[Example], limit: int | None) -> list[Example]:
    """Return up to `limit` examples (all if None), ordered by the hash of their id.

    The result for a larger `limit` is a superset of the result for a smaller one.
    """
    return sorted(examples, key=lambda example: compute_stable_hash(example.id))[:limit]

"""Questions and answers, and the validation of a question before any model is loaded."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from types import NoneType
from typing import Any
from unicodedata import normalize

from hinting.core.datatypes import Example, Hint, PartialHint, Story
from hinting.core.errors import HintingError, check_choice, check_type
from hinting.core.input_errors import InputError
from hinting.inference import limits
from hinting.modeling.metadata import ModelMetadata
from hinting.tasks.base import is_relation, strip_reserved_characters
from hinting.tasks.registry import get_task
from hinting.text.segmentation import LIST_NUMBER, split_sentences
from hinting.text.sentences import find_sentence

_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")  # Invalid in XML.


@dataclass(frozen=True)
class Question:
    story: str | Sequence[str]
    """Text, or a list of sentences, which is not split further."""
    sentence: int | str
    """The target sentence's number, from 1, or its text."""
    relation: int | str
    hint: Mapping[str, str] | None = None
    """Text by part name."""
    prefix: Mapping[str, str] | None = None
    """The first words of a generated part, by its name."""
    keywords: Mapping[str, Sequence[str]] | None = None
    """Words or phrases that a generated part must contain, by its name."""


@dataclass(frozen=True)
class Answer:
    parts: Mapping[str, str]
    """Text by part name. It is empty if a freely decoded output did not parse."""
    score: float
    """The mean log-probability per token."""
    text: str
    """The output as one line."""
    sentence: int
    """The number, from 1, of the sentence that the answer is about."""
    sentence_text: str
    statement: str = ""
    """The inferred part as a sentence, or `text` if the output did not parse."""
    plausibility: float | None = None
    """The verifier's probability for `statement`, if the model has a verifier."""

    def __getitem__(self, part: str) -> str:
        return self.parts[part]

    def as_dict(self) -> dict[str, Any]:
        target = {"sentence": self.sentence, "sentence_text": self.sentence_text}
        record = {**self.parts, "score": round(self.score, 4), "text": self.text, **target}
        if self.plausibility is None:
            return record
        return record | {"statement": self.statement, "plausibility": round(self.plausibility, 4)}


class QuestionValidator:
    """Turns questions into examples for the model that `metadata` describes."""

    def __init__(self, metadata: ModelMetadata) -> None:
        self.task = get_task(metadata.task_name)
        self.position = metadata.hint_position
        self.relations = {
            relation.name: code for code, relation in self.task.relations.items()
        } or {name: name for name in metadata.training.get("relations", ())}
        """The code that the model reads, by the name that users see."""
        questions = {relation.name: relation.question for relation in self.task.relations.values()}
        self.questions = {name: questions.get(name, name) for name in self.relations}
        """Each relation in plain words, by its name."""

    def build_example(self, question: Question, example_id: str = "the question") -> Example:
        """Validate `question`. Later error messages refer to the result by `example_id`."""
        check_type("a question", question, Question)
        check_type("sentence", question.sentence, Real, str)
        check_type("hint", question.hint, Mapping, NoneType)
        relation = self.relations[self.resolve_relation(question.relation)]
        story = _validate_story(question.story)
        target = question.sentence
        if (
            isinstance(target, str)
            and LIST_NUMBER.match(target)
            and target not in split_story(story)
        ):
            target = LIST_NUMBER.sub("", target)
        sentences, index = find_sentence(story, target, _split_story_text)
        example = Example(example_id, Story("", sentences), index, relation)
        if not strip_reserved_characters(example.sentence):
            raise HintingError(
                f"sentence {index + 1} contains only the reserved characters *, < and >"
            )
        texts = {
            part: self._validate_hint_part(example, part, text)
            for part, text in (question.hint or {}).items()
        }
        parts = tuple((part, texts[part]) for part in self.task.parts if part in texts)
        hint = Hint(parts, None, self.position) if parts else None
        return replace(example, hint=hint, partial_hints=self._build_partial_hints(question))

    def resolve_relation(self, relation: int | str) -> str:
        """Return the key of `relations` for a name or a code, ignoring case and separators."""
        if (text := str(relation).strip()) in self.relations:
            return text
        spellings = {_normalize_name(text), _normalize_name(text.removesuffix(".0"))}
        matches = [
            name
            for name, code in self.relations.items()
            if spellings & {_normalize_name(name), _normalize_name(code)}
        ]
        if len(matches) > 1:
            raise HintingError(f"the relation {relation!r} could be any of {', '.join(matches)}")
        if matches:
            return matches[0]
        choices = (
            name if name == code else f"{name} ({code})" for name, code in self.relations.items()
        )
        raise HintingError(f"there is no relation {relation!r}; choose from {', '.join(choices)}")

    def get_inferred_part(self, relation: int | str) -> str:
        code = self.relations[self.resolve_relation(relation)]
        return self.task.get_inferred_part(Example("", Story("", ("",)), 0, code))

    def _build_partial_hints(self, question: Question) -> tuple[PartialHint, ...]:
        check_type("prefix", question.prefix, Mapping, NoneType)
        check_type("keywords", question.keywords, Mapping, NoneType)
        prefixes, keywords, hints = question.prefix or {}, question.keywords or {}, []
        for part in {**prefixes, **keywords}:
            if part not in (parts := self.task.generated_parts):
                raise HintingError(
                    f"a prefix or keywords must be for {' or '.join(parts)}, got {part!r}"
                )
            if part in (question.hint or {}):
                message = f"{part} has a hint, so it cannot have a prefix or keywords"
                raise InputError(message, "hint_conflict", field="hint", part=part)
            words, description = keywords.get(part, ()), f"the keywords for {part}"
            check_type(description, words, list, tuple)
            limits.check_limit(
                limits.MAX_KEYWORDS,
                len(words),
                f"the list of {description}",
                "entries",
                field="keywords",
            )
            prefix = (
                _validate_literal(prefixes[part], f"the prefix for {part}", field="prefix")
                if part in prefixes
                else ""
            )
            words = tuple(
                _validate_literal(word, f"a keyword for {part}", field="keywords") for word in words
            )
            hints += [PartialHint(part, prefix, words)] if prefix or words else []
        return tuple(hints)

    def _validate_hint_part(self, example: Example, part: str, text: str) -> str:
        check_choice("part", part, self.task.parts)
        text = validate_hint_text(text, f"the hint for {part}", field="hint", part=part)
        if not is_relation(part):
            return text
        expected = self.task.get_fixed_parts(example)[part]
        if (
            len({_normalize_name(strip_reserved_characters(value)) for value in (text, expected)})
            > 1
        ):
            raise HintingError(f"{part} can only be {expected} for this relation, not {text!r}")
        return expected


def split_story(story: str | Sequence[str]) -> tuple[str, ...]:
    """Validate `story`, and return its sentences."""
    validated = _validate_story(story)
    return _split_story_text(validated) if isinstance(validated, str) else validated


def validate_hint_text(text: str, description: str, **details: str) -> str:
    """Return `text` without control characters.

    An error's message refers to it as `description`, and an `InputError` has `details`.
    """
    if not isinstance(text, str):
        raise HintingError(f"{description} must be text, not {text!r}")
    limits.check_limit(limits.MAX_HINT_CHARACTERS, len(text), description, "characters", **details)
    if not strip_reserved_characters(text := _strip_control_characters(text)):
        message = f"{description} is empty, or contains only the reserved characters *, < and >"
        raise InputError(message, "empty_text", **details)
    return text


@lru_cache(maxsize=32)  # A batch repeats each story.
def _split_story_text(text: str) -> tuple[str, ...]:
    """Return the sentences of `text`, without the item numbers if it is a numbered list."""
    sentences = split_sentences(text)
    if sum(bool(LIST_NUMBER.match(s)) for s in sentences) > 1 or LIST_NUMBER.match(text):
        return tuple(LIST_NUMBER.sub("", sentence) for sentence in sentences)
    return sentences


def _validate_literal(text: str, description: str, field: str) -> str:
    text = " ".join(validate_hint_text(text, description, field=field).split())
    if strip_reserved_characters(text) != text:
        message = f"{description} cannot contain *, <, > or `hint:`, got {text[:60]!r}"
        raise InputError(message, "reserved_syntax", field=field)
    return text


def _validate_story(story: str | Sequence[str]) -> str | tuple[str, ...]:
    texts = [story] if isinstance(story, str) else story
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise HintingError("a story must be text, or a list of sentences")
    limits.check_limit(
        limits.MAX_STORY_CHARACTERS, sum(map(len, texts)), "the story", "characters", field="story"
    )
    sentences = tuple(map(_strip_control_characters, texts))
    if not sentences or not all(sentences):
        raise HintingError("the story is empty, or has an empty sentence")
    if isinstance(story, str):
        return "\n".join(map(_strip_control_characters, story.splitlines())).strip()
    return sentences


def _strip_control_characters(text: str) -> str:
    return _CONTROL_CHARACTER.sub(" ", text).strip()


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", normalize("NFC", name).strip().casefold())

"""The base class of the tasks, with the hint syntax that they share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple

from hinting.core.datatypes import Assertion, Example, Hint, HintPosition
from hinting.core.errors import HintingError

MAX_STORY_SENTENCES = 5
"""The story length in training, and thus the longest context that a model is given."""

ROLE_TOKENS = {"subject": "<|subj|>", "relation": "<|rel|>", "object": "<|obj|>"}
RESERVED_CHARACTERS = "*<>"
"""They delimit the target sentence, connectives and special tokens."""
# Each alternative starts with a literal, so `re` can skip to the next candidate character.
_RESERVED_SYNTAX = re.compile("|".join([*map(re.escape, RESERVED_CHARACTERS), ":(?<=(?i:hint):)"]))
_TEMPLATE_FIELD = re.compile(r"{(.+?)}")


def strip_reserved_characters(text: str) -> str:
    """Replace with a space whatever a model would read as a special token, connective or hint."""
    return " ".join(_RESERVED_SYNTAX.sub(" ", text).split())


def format_substitution_token(kind: str) -> str:
    """Return the special token that ends a hint whose words were substituted, such as `<|syn|>`."""
    return f"<|{kind}|>"


def format_sentence(text: str) -> str:
    """Return `text` with a capital first letter and final punctuation."""
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "!", "?")) else ".")


def is_relation(part: str) -> bool:
    return part.endswith("relation")


class Relation(NamedTuple):
    name: str
    """What users type, such as `event_after`."""
    description: str
    """What an answer should state, as raters see it."""
    question: str
    """The same as a question in plain words."""


class Task(ABC):
    name: str
    title: str
    """The heading of the task's data in the report."""
    parts: tuple[str, ...]
    generated_parts: tuple[str, ...]
    """The parts that a model generates. The question determines the others."""
    output_template: str
    """An output, with the name of each of its parts in braces."""
    relations: Mapping[str, Relation] = {}
    """By the code that the model reads. If empty, the training data defines the relations."""
    extra_special_tokens: tuple[str, ...] = ()
    seq2seq_prefix = ""
    control_conditions: Mapping[str, tuple[str, ...]] = {}
    """The parts that each controllability test hints."""

    @property
    def special_tokens(self) -> tuple[str, ...]:
        """The soft prompts. Their order determines their initial embeddings."""
        substitution_tokens = map(format_substitution_token, ("syn", "ant"))
        return (*ROLE_TOKENS.values(), *substitution_tokens, *self.extra_special_tokens)

    def format_input(self, example: Example) -> str:
        """Return the story, the question and the hint of `example` as one string."""
        example = example.crop_to_window(MAX_STORY_SENTENCES)
        hint, index = example.hint, example.sentence_index

        def format_hint_at(position: HintPosition) -> str:
            return f"hint: {self.format_hint(hint)}" if hint and hint.position == position else ""

        sentences = [strip_reserved_characters(sentence) for sentence in example.story.sentences]
        target = self._mark_target(sentences[index])
        sentences[index] = _join_nonempty(target, format_hint_at("target"))
        question = self._format_question(example, _join_nonempty(*sentences))
        return _join_nonempty(format_hint_at("start"), question, format_hint_at("end"))

    def build_hint(self, parts: object, source: str, position: HintPosition = "end") -> Hint:
        """Validate and order `parts`, which `source` returned as a mapping from names to texts."""
        if not isinstance(parts, Mapping):
            raise HintingError(f"{source} must return a dict of parts or None, not {parts!r:.60}")
        for name, text in parts.items():
            if name not in self.parts:
                raise HintingError(
                    f"{source} returned a hint for the unknown part {name!r}; "
                    f"the task {self.name} has {', '.join(self.parts)}"
                )
            if not isinstance(text, str):
                raise HintingError(f"{source} returned {text!r:.60} as the text of {name}")
        return Hint(tuple((n, parts[n]) for n in self.parts if n in parts), None, position)

    def format_hint(self, hint: Hint) -> str:
        segments = [
            self._format_hint_part(name, strip_reserved_characters(text))
            for name, text in hint.parts
        ]
        if hint.rewording:
            segments.append(format_substitution_token(hint.rewording))
        return f"({', '.join(segments)})"

    def format_target(self, example: Example) -> str:
        return self.format_output(self.parse_reference(example))

    def format_output(
        self, assertion: Assertion, sanitize: Callable[[str], str] = strip_reserved_characters
    ) -> str:
        """Fill `output_template` with `sanitize` of each part. A missing one becomes `<NAME>`."""
        return _TEMPLATE_FIELD.sub(
            lambda field: (
                sanitize(assertion[field[1]]) if field[1] in assertion else f"<{field[1]}>"
            ),
            self.output_template,
        )

    def format_statements(self, example: Example, output: str) -> list[str]:
        """Return a model's `output` as the lines that a rater reads."""
        return [output or "(no answer)"]

    def build_statement(self, example: Example, assertion: Assertion) -> str:
        """Return what `assertion` claims about the story, as a sentence for the verifier."""
        return assertion[self.get_inferred_part(example)]

    def parse_reference(self, example: Example) -> Assertion:
        """Return the parts of the first reference, which the readers have validated."""
        assertion = self.parse_output(example, example.references[0])
        assert assertion is not None, f"the first reference of {example.id} does not parse"
        return assertion

    def get_known_parts(self, example: Example) -> dict[str, str]:
        """Return the parts that the question and its hint determine."""
        return {**self.get_fixed_parts(example), **dict(example.hint.parts if example.hint else ())}

    def copy_sentence_to_parts(self, example: Example) -> dict[str, str]:
        """Return the `copy` baseline's assertion before hints: the target sentence everywhere."""
        return dict.fromkeys(self.parts, re.sub(r"[.!?]$", "", example.sentence))

    @abstractmethod
    def get_fixed_parts(self, example: Example) -> Assertion:
        """Return the parts that are not in `generated_parts`."""

    @abstractmethod
    def parse_output(self, example: Example, output: str) -> Assertion | None:
        """Return every part of the assertion in `output`, or None if it is malformed."""

    @abstractmethod
    def get_inferred_part(self, example: Example) -> str:
        """Return the name of the part that adds information to the story, which users steer."""

    @abstractmethod
    def _format_hint_part(self, name: str, text: str) -> str: ...

    def _mark_target(self, target_sentence: str) -> str:
        return f"*{target_sentence}*"

    def _format_question(self, example: Example, story: str) -> str:
        return _join_nonempty(strip_reserved_characters(f"{example.relation}:"), story)


def _join_nonempty(*segments: str) -> str:
    return " ".join(filter(None, segments))

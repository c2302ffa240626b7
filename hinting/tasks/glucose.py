"""GLUCOSE: given a story, a sentence and a dimension, infer a specific and a general rule."""

import re

from hinting.core.datatypes import Assertion, Example
from hinting.tasks.base import ROLE_TOKENS, Relation, Task, format_sentence, is_relation

CONNECTIVES = {
    "1": "Causes/Enables",
    "2": "Motivates",
    "3": "Enables",
    "4": "Enables",
    "5": "Enables",
    "6": "Causes/Enables",
    "7": "Causes",
    "8": "Results in",
    "9": "Results in",
    "10": "Results in",
}
"""By dimension. Dimensions 1 to 5 precede the target sentence, and 6 to 10 follow it."""

RULE_TYPES = ("specific", "general")
SEPARATOR = " ** "
_CONNECTIVE = re.compile(f">({'|'.join(sorted(set(CONNECTIVES.values())))})>")
_SPECIFIC = ("specific.subject", "specific.relation")
_GENERAL = ("general.subject", "general.relation")
_ASPECTS = {
    "event": "An event",
    "emotion": "An emotion or a drive",
    "location": "A location",
    "possession": "A possession",
    "attribute": "Another attribute",
}
_DIRECTIONS = {"before": "that leads to this sentence", "after": "that this sentence leads to"}
_QUESTIONS = {
    "event_before": "What led to this?",
    "emotion_before": "What feeling or wish led to this?",
    "location_before": "Where was someone or something before this?",
    "possession_before": "What did someone have before this?",
    "attribute_before": "What else made this possible?",
    "event_after": "What happens next?",
    "emotion_after": "How does someone feel afterwards?",
    "location_after": "Where is someone or something afterwards?",
    "possession_after": "What does someone have afterwards?",
    "attribute_after": "What else has changed afterwards?",
}
_RELATIONS = [
    Relation(f"{aspect}_{direction}", f"{noun} {clause}", _QUESTIONS[f"{aspect}_{direction}"])
    for direction, clause in _DIRECTIONS.items()
    for aspect, noun in _ASPECTS.items()
]


class GlucoseTask(Task):
    name = "glucose"
    title = "GLUCOSE"
    parts = tuple(f"{rule_type}.{role}" for rule_type in RULE_TYPES for role in ROLE_TOKENS)
    generated_parts = tuple(part for part in parts if not is_relation(part))
    output_template = "{{{}}} >{{{}}}> {{{}}} ** {{{}}} >{{{}}}> {{{}}}".format(*parts)
    relations = dict(zip(CONNECTIVES, _RELATIONS, strict=True))  # noqa: RUF012
    extra_special_tokens = tuple(f"<|{rule_type}|>" for rule_type in RULE_TYPES)
    control_conditions = {  # noqa: RUF012
        "general_subject": _GENERAL[:1],
        "general_subject_relation": _GENERAL,
        "specific_subject": _SPECIFIC[:1],
        "specific_subject_relation": _SPECIFIC,
        "specific_subject_relation_general_subject": _SPECIFIC + _GENERAL[:1],
        "both_subjects_relations": _SPECIFIC + _GENERAL,
    }

    def get_fixed_parts(self, example: Example) -> Assertion:
        return dict.fromkeys(filter(is_relation, self.parts), CONNECTIVES[example.relation])

    def parse_output(self, example: Example, output: str) -> Assertion | None:
        rules = [_CONNECTIVE.split(rule, maxsplit=1) for rule in output.split(SEPARATOR)]
        if [len(rule) for rule in rules] != [3, 3]:
            return None
        texts = [text.strip() for rule in rules for text in rule]
        return dict(zip(self.parts, texts, strict=True)) if all(texts) else None

    def get_inferred_part(self, example: Example) -> str:
        # The target sentence is the object of dimensions 1 to 5, and the subject of the rest.
        return "specific.subject" if int(example.relation) <= 5 else "specific.object"

    def copy_sentence_to_parts(self, example: Example) -> dict[str, str]:
        variables = dict.fromkeys(("general.subject", "general.object"), "Someone_A")
        return super().copy_sentence_to_parts(example) | variables

    def format_statements(self, example: Example, output: str) -> list[str]:
        if not (parts := self.parse_output(example, output)):
            return super().format_statements(example, output)
        texts = list(parts.values())
        rules = {"Here": texts[:3], "In general": texts[3:]}
        return [
            f"{label}: {subject} → {connective.lower()} → {consequence}."
            for label, (subject, connective, consequence) in rules.items()
        ]

    def build_statement(self, example: Example, assertion: Assertion) -> str:
        # GLUCOSE's form gave annotators verbs such as `feel(s)` and `possess(es)`.
        return format_sentence(
            re.sub(r"\((e?s)\)", r"\1", super().build_statement(example, assertion))
        )

    def _format_hint_part(self, name: str, text: str) -> str:
        rule_type, role = name.split(".")
        return f"<|{rule_type}|>{ROLE_TOKENS[role]} {f'>{text}>' if is_relation(name) else text}"

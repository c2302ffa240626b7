"""ParaCOMET: given a story, a sentence and an ATOMIC relation, infer the object."""

import re

from hinting.core.datatypes import Assertion, Example
from hinting.tasks.assertions import AssertionsTask
from hinting.tasks.base import MAX_STORY_SENTENCES, Relation, format_sentence, is_relation

TEMPLATES = {
    "xNeed": "PersonX needed:",
    "xIntent": "PersonX wanted:",
    "xAttr": "PersonX is seen as:",
    "xWant": "PersonX wants:",
    "xEffect": "PersonX is likely:",
    "xReact": "PersonX then feels:",
    "oWant": "PersonY wants:",
    "oEffect": "PersonY is likely:",
    "oReact": "Others then feel:",
}
"""The text that precedes an inference, by relation."""
_QUESTIONS_AND_STATEMENTS = {
    "xNeed": ("What did they need first?", "Someone needed"),
    "xIntent": ("Why did they do this?", "Someone wanted"),
    "xAttr": ("What are they like?", "Someone is"),
    "xWant": ("What do they want next?", "Afterwards, someone wants"),
    "xEffect": ("What happens to them?", "As a result, someone"),
    "xReact": ("How do they feel?", "Someone feels"),
    "oWant": ("What do others want next?", "Afterwards, someone else wants"),
    "oEffect": ("What happens to others?", "As a result, someone else"),
    "oReact": ("How do others feel?", "Someone else feels"),
}


class ParaCometTask(AssertionsTask):
    """The relation and the target sentence's index are given as special tokens."""

    name = "paracomet"
    title = "ATOMIC aligned to stories"
    relations = {  # noqa: RUF012
        code: Relation(code, text, _QUESTIONS_AND_STATEMENTS[code][0])
        for code, text in TEMPLATES.items()
    }
    extra_special_tokens = (
        *(f"<|sent{index}|>" for index in range(MAX_STORY_SENTENCES)),
        *(f"<|{relation}|>" for relation in TEMPLATES),
    )
    seq2seq_prefix = "source: "

    def build_statement(self, example: Example, assertion: Assertion) -> str:
        _, opening = _QUESTIONS_AND_STATEMENTS[example.relation]
        text = re.sub(r"(?i)\bperson ?[xyz]\b", "someone", assertion["object"])
        return format_sentence(f"{opening} {text}")

    def _mark_target(self, target_sentence: str) -> str:
        return target_sentence

    def _format_question(self, example: Example, story: str) -> str:
        return f"{story} <|sent{example.sentence_index}|> <|{example.relation}|>"

    def _format_hint_part(self, name: str, text: str) -> str:
        return super()._format_hint_part(name, f"<|{text}|>" if is_relation(name) else text)

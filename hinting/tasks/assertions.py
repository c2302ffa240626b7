"""A user's own task: given a story, a sentence and a relation of any name, infer the object."""

from hinting.core.datatypes import Assertion, Example
from hinting.tasks.base import ROLE_TOKENS, Task, format_sentence


class AssertionsTask(Task):
    name = "assertions"
    title = "Own data"
    parts = ("subject", "relation", "object")
    generated_parts = ("object",)
    output_template = "{object}"

    def get_fixed_parts(self, example: Example) -> Assertion:
        return {"subject": example.sentence, "relation": example.relation}

    def parse_output(self, example: Example, output: str) -> Assertion | None:
        text = output.strip()
        return {**self.get_fixed_parts(example), "object": text} if text else None

    def get_inferred_part(self, example: Example) -> str:
        return "object"

    def build_statement(self, example: Example, assertion: Assertion) -> str:
        """An object that is not written as a sentence follows its relation's name."""
        text = assertion["object"]
        return (
            text
            if text == format_sentence(text)
            else format_sentence(f"{example.relation}: {text}")
        )

    def _format_hint_part(self, name: str, text: str) -> str:
        return f"{ROLE_TOKENS[name]} {text}"

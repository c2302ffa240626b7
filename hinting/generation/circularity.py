"""Circular answers: those whose inferred part only restates what the question gives."""

from hinting.core.datatypes import Assertion, Example
from hinting.tasks.base import MAX_STORY_SENTENCES, Task, is_relation
from hinting.text.paraphrase import ParaphraseDetector


class CircularityChecker:
    """Compares an inferred part with the target sentence, and with the other end of its rule."""

    def __init__(self, task: Task, example: Example) -> None:
        self.inferred_part = task.get_inferred_part(example)
        self._example = example
        window = example.crop_to_window(MAX_STORY_SENTENCES)
        self._detector = ParaphraseDetector(window.story.sentences)
        rule_type = self.inferred_part.rpartition(".")[0]
        self.rule_parts = {p for p in task.parts if p.startswith(rule_type) and not is_relation(p)}

    def is_circular(self, parts: Assertion) -> bool:
        """Return whether the answer `parts`, which may be incomplete or empty, is circular."""
        text = parts.get(self.inferred_part, "")
        other_parts = parts.keys() & (self.rule_parts - {self.inferred_part})
        sources = {self._example.sentence, *(parts[part] for part in other_parts)}
        return any(self._detector.is_restatement(text, source) for source in sources)

    def is_user_controlled(self) -> bool:
        """Return whether a hint gives the inferred part, or words of the sentence for it."""
        example = self._example
        if example.hint and self.inferred_part in dict(example.hint.parts):
            return True
        return any(
            self._detector.compute_f1(text, example.sentence) > 0
            for hint in example.partial_hints
            if hint.part == self.inferred_part
            for text in (hint.prefix, *hint.keywords)
        )

"""The validation of a story and a statement, before any model is loaded."""

import re
from collections.abc import Sequence
from pathlib import Path

from hinting.core.errors import HintingError, add_error_context
from hinting.data.io.tabular import iter_text_files

MAX_CHARACTERS = 10_000
_IGNORED_CHARACTERS = re.compile(r"[\s\x00-\x1f\x7f\ud800-\udfff]+")

StoryText = str | Sequence[str]


def validate_pair(story: StoryText, statement: str) -> tuple[str, str]:
    """Return the story as one text, and the statement, both with single spaces."""
    sentences = [story] if isinstance(story, str) else story
    if not isinstance(sentences, Sequence) or not all(isinstance(s, str) for s in sentences):
        raise HintingError("a story must be text, or a list of sentences")
    if not isinstance(statement, str):
        raise HintingError(f"a statement must be text, got {ascii(statement)[:60]}")
    if (size := sum(map(len, (*sentences, statement)))) > MAX_CHARACTERS:
        raise HintingError(
            f"the story and the statement have {size:,} characters, "
            f"and the verifier's limit is {MAX_CHARACTERS:,}"
        )
    return _clean_text(" ".join(sentences), "story"), _clean_text(statement, "statement")


def read_pairs(path: Path) -> list[dict[str, str]]:
    """Return each row's `location`, its valid `story` and `statement`, and any `id`."""
    records = []
    for file in iter_text_files(path):
        for row in file.iter_rows("story", "statement"):
            cells = row.get_text_or_list("story"), row["statement"]
            with add_error_context(row.location):
                story, statement = validate_pair(*cells)
            row_id = {"id": row["id"]} if row.get("id") else {}
            records.append(
                {"location": row.location, **row_id, "story": story, "statement": statement}
            )
    if not records:
        raise HintingError(f"{path} contains no statements")
    return records


def _clean_text(text: str, name: str) -> str:
    if not (text := _IGNORED_CHARACTERS.sub(" ", text).strip()):
        raise HintingError(f"the {name} is empty")
    return text

"""Readers for statements that people labelled plausible or not: PASTA and CKBP."""

import re
from pathlib import Path
from typing import NamedTuple

from hinting.core.errors import HintingError
from hinting.data.io.tabular import iter_text_files

PASTA_FILES = {"train": "val_data.jsonl", "test": "te_data.jsonl"}
_PASTA_VERSIONS = (("input.line", "answer.assertion"), ("answer.mod_line", "answer.mod_assertion"))
_CKBP_SPLITS = {"dev": "train", "tst": "test"}
_CKBP_TEMPLATES = {
    **dict.fromkeys(("xEffect", "oEffect", "general Effect"), "As a result, {}."),
    **dict.fromkeys(("xWant", "oWant", "general Want"), "Afterwards, the wish is that {}."),
    **dict.fromkeys(("xReact", "oReact", "general React"), "The feeling is that {}."),
    "Causes": "This causes that {}.",
    "xAttr": "This shows that {}.",
    "xNeed": "This requires that {}.",
    "xIntent": "The aim is that {}.",
    "xReason": "This is because {}.",
    "isBefore": "Later, {}.",
    "isAfter": "Earlier, {}.",
    "HinderedBy": "It is not true that {}.",
    "HasSubEvent": "Meanwhile, {}.",
}
_NAMES = {"x": "Alex", "y": "Chris", "z": "Sam"}
_THIRD_PERSON = {"be": "is", "do": "does", "have": "has"}


class LabeledStatement(NamedTuple):
    story: str
    statement: str
    label: bool
    group: str
    """Identifies the story, with any other version of it."""
    relation: str = ""


def read_pasta(path: Path) -> list[LabeledStatement]:
    """Return four statements a row: each version's state with its own story, and with the other."""
    statements = []
    for file in iter_text_files(path):
        for row in file.iter_rows("input.storyid"):
            for story_prefix, own_column in _PASTA_VERSIONS:
                story = " ".join(row[f"{story_prefix}{number}"] for number in range(1, 6))
                statements += [
                    LabeledStatement(story, row[column], column == own_column, row["input.storyid"])
                    for _, column in _PASTA_VERSIONS
                ]
    if not statements:
        raise HintingError(f"{path} contains no rows")
    return statements


def read_ckbp(path: Path, split: str) -> list[LabeledStatement]:
    """Return the triples of `split`, train (CKBP's `dev`) or test, with the head as the story."""
    statements = []
    for file in iter_text_files(path):
        for row in file.iter_rows("head", "relation", "tail", "label", "split"):
            template = row.get_choice("relation", _CKBP_TEMPLATES)
            label = row.get_choice("label", {"0": False, "1": True})
            if row.get_choice("split", _CKBP_SPLITS) == split:
                head, tail = _verbalize_event(row["head"]), _verbalize_event(row["tail"])
                statements.append(
                    LabeledStatement(
                        f"{head}.", template.format(tail), label, head, row["relation"]
                    )
                )
    if not statements:
        raise HintingError(f"{path} contains no {split} rows")
    return statements


def _verbalize_event(event: str) -> str:
    """Name the people of a lemmatized event, and inflect the auxiliary verb after them."""
    text = re.sub(r"(?i)person ?([xyz])\b", lambda match: _NAMES[match[1].lower()], event)
    text = text.replace("PeopleX", "they").replace(" 's", "'s")
    pattern = rf"\b({'|'.join(_NAMES.values())}|it) ({'|'.join(_THIRD_PERSON)})\b"
    return re.sub(pattern, lambda match: f"{match[1]} {_THIRD_PERSON[match[2]]}", text)

"""Readers for statements that people labelled plausible or not: PASTA and CKBP."""

import re
from pathlib import Path
from typing import NamedTuple

from hinting.core.errors import HintingError
from hinting.data.tabular import JSON_SUFFIXES, iter_text_files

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
    for file in iter_text_files(path, *JSON_SUFFIXES):
        for row in file.iter_json_rows():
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
    for file in iter_text_files(path, ".csv"):
        for row in file.iter_rows("head", "relation", "tail", "label", "split"):
            for column, choices in (
                ("relation", _CKBP_TEMPLATES),
                ("label", ("0", "1")),
                ("split", _CKBP_SPLITS),
            ):
                if row[column] not in choices:
                    raise row.make_error(
                        f"`{column}` is {row[column][:60]!r}; expected one of {', '.join(choices)}"
                    )
            if _CKBP_SPLITS[row["split"]] == split:
                head, tail, relation = (
                    _verbalize_event(row["head"]),
                    _verbalize_event(row["tail"]),
                    row["relation"],
                )
                statement = _CKBP_TEMPLATES[relation].format(tail)
                statements.append(
                    LabeledStatement(f"{head}.", statement, row["label"] == "1", head, relation)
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

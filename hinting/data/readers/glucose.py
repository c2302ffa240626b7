"""Reader for GLUCOSE's four formats: training CSV, development zip, answer key and T5 TSV."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hinting.core.datatypes import Example, Story
from hinting.core.errors import HintingError
from hinting.data.io.rows import Row, normalize_id
from hinting.data.io.tabular import ReadResult, TextFile, iter_text_files
from hinting.data.readers.items import build_example
from hinting.tasks.glucose import CONNECTIVES, RULE_TYPES, SEPARATOR, GlucoseTask
from hinting.text.sentences import split_around_target

KEY_SEPARATOR = re.compile(r"\s*\*{4,}\s*")
"""Separates the sentences of a story, and the rules of a cell, in the answer key."""
_T5_START = re.compile(r"\s*#?\d+: ")
_T5_LINE = re.compile(r"#?(\d+): ([^*\t]*)\*([^\t]+)\*([^*\t]*)\t(.+)")
_INVALID_RULE_MESSAGE = "is not `subject >connective> object`, specific and general"
_QUALITY_COLUMNS = ("worker_quality_rating", "worker_quality_assessment")
_TASK = GlucoseTask()
_LocatedExamples = Iterator[tuple[str, list[Example]]]


def read_glucose(path: Path, min_quality: float | None = None) -> ReadResult[Example]:
    """Read one example per rule or, from the answer key, one per item with all its references.

    Invalid training rules are skipped and listed in the result. An invalid answer key row raises
    `HintingError`, because scores on fewer items would not be comparable.

    Args:
        path: A file, a directory or a zip archive.
        min_quality: If not None, rows with a lower worker quality rating are dropped.
    """
    result = ReadResult[Example]()
    id_counts: Counter[str] = Counter()
    for file in iter_text_files(path):
        is_t5 = _T5_START.match(file.text)
        if is_t5 and min_quality is not None:
            raise HintingError(f"{file.name} has no quality ratings for glucose.min_quality")
        rows = _iter_t5_rows(file, result) if is_t5 else _iter_table_rows(file, result, min_quality)
        for location, examples in rows:
            previous_count = len(result.records)
            for example in examples:
                if _TASK.parse_output(example, example.references[0]) is None:
                    cause = f"dimension {example.relation} {_INVALID_RULE_MESSAGE}"
                    result.skipped.append(f"{location}: {cause}")
                    continue
                id_counts[example.id] += 1
                if (occurrence := id_counts[example.id]) > 1:  # Several workers answered the query.
                    example = replace(example, id=f"{example.id}__{occurrence}")
                result.records.append(example)
            is_read = len(result.records) > previous_count
            result.counts["read_rows" if is_read else "skipped_rows"] += 1
    result.counts.update(
        items=len(result.records),
        rules=sum(len(example.references) for example in result.records),
        stories=len({example.story.id for example in result.records}),
    )
    return result.require_records(path, "GLUCOSE rules")


def get_story_id(row: Row) -> str:
    """Return the row's `story_id`, or else the story prefix of its `unique_id`."""
    return normalize_id(row.get("story_id")) or row["unique_id"].rpartition("__")[0]


def _iter_t5_rows(file: TextFile, result: ReadResult[Example]) -> _LocatedExamples:
    for location, line in file.iter_lines():
        match = _T5_LINE.fullmatch(line)
        if not match or match[1] not in CONNECTIVES:
            result.record_skipped(
                location, "expected `DIMENSION: story with a *target*`, a tab and a rule"
            )
            continue
        sentences, index = split_around_target(match[2], match[3], match[4])
        story = Story.from_sentences(sentences)
        yield location, [build_example(story, index, match[1], (" ".join(match[5].split()),))]


def _iter_table_rows(
    file: TextFile, result: ReadResult[Example], min_quality: float | None
) -> _LocatedExamples:
    for row in file.iter_rows("story", "selected_sentence"):
        answers = {key: cells for key in CONNECTIVES if any(cells := _get_answer_cells(row, key))}
        if not answers:
            result.counts["dropped_rows"] += 1
        elif min_quality is not None and _parse_quality(row) < min_quality:
            result.counts.update(dropped_rows=1, below_min_quality=len(answers))
        elif _is_answer_key_row(row):
            yield row.location, [_parse_answer_key_row(row, key, *answers[key]) for key in answers]
        elif located := _locate_target_sentence(row):
            story, index = Story(get_story_id(row), located[0]), located[1]
            rules = {key: SEPARATOR.join(cells) for key, cells in answers.items()}
            yield row.location, [build_example(story, index, key, (rules[key],)) for key in rules]
        else:
            result.record_skipped(row.location, "`selected_sentence` is not in the story")


def _is_answer_key_row(row: Row) -> bool:
    """Detect the answer key. Training stories may also contain `****`, but have a `story_id`."""
    return "story_id" not in row.cells and bool(KEY_SEPARATOR.search(row["story"]))


def _get_answer_cells(row: Row, dimension: str) -> tuple[str, ...]:
    cells = (row.get(f"{dimension}_{rule_type}nl") for rule_type in RULE_TYPES)
    return tuple("" if cell.lower() == "escaped" else cell for cell in cells)


def _parse_quality(row: Row) -> float:
    if math.isnan(quality := row.get_number(*_QUALITY_COLUMNS)):
        raise row.make_error(
            "glucose.min_quality requires a numeric `worker_quality_rating`, "
            f"got {row.get(*_QUALITY_COLUMNS)!r}"
        )
    return quality


def _locate_target_sentence(row: Row) -> tuple[tuple[str, ...], int] | None:
    """Return the sentences and the target's index, or None if the story lacks the target.

    The target is matched by text, because a missing period makes the stated index unreliable.
    """
    story, target = row["story"], row["selected_sentence"]
    candidates = [
        split_around_target(story[: match.start()], target, story[match.end() :])
        for match in re.finditer(re.escape(target), story)
    ]
    if len(candidates) < 2:
        return next(iter(candidates), None)
    stated_index = row.get_index("selected_sentence_index", len(candidates[0][0]) + 1)
    return min(candidates, key=lambda candidate: abs(candidate[1] - stated_index))


def _parse_answer_key_row(row: Row, dimension: str, *cells: str) -> Example:
    sentences = tuple(KEY_SEPARATOR.split(row["story"]))
    story_id, _, index_text = row["unique_id"].rpartition("__")
    index = int(index_text) if index_text.isdecimal() else len(sentences)
    if sentences[index : index + 1] != (row["selected_sentence"],):
        raise row.make_error(
            "`unique_id` does not end in `__` and the index of `selected_sentence`"
        )
    if "answered" in cells:
        raise row.make_error("this is the submission template, which has no answers; use the key")
    specific, general = map(KEY_SEPARATOR.split, cells)
    if len(specific) != len(general):
        raise row.make_error(
            f"dimension {dimension} has {len(specific)} specific and {len(general)} general rules"
        )
    references = tuple(map(SEPARATOR.join, zip(specific, general, strict=True)))
    example = build_example(Story(story_id, sentences), index, dimension, references)
    if not all(_TASK.parse_output(example, reference) for reference in references):
        raise row.make_error(f"dimension {dimension} {_INVALID_RULE_MESSAGE}")
    return example

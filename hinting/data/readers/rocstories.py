"""Readers for ROCStories, from its CSV files or GLUCOSE's, and for ParaCOMET's split of it."""

from collections.abc import Iterator
from pathlib import Path

from hinting.core.datatypes import Story
from hinting.core.errors import HintingError
from hinting.data.io.rows import normalize_id
from hinting.data.io.tabular import ReadResult, TextFile, iter_text_files
from hinting.data.readers.glucose import KEY_SEPARATOR, get_story_id
from hinting.tasks.base import MAX_STORY_SENTENCES
from hinting.text.sentences import split_known_length

_SENTENCE_COLUMNS = [f"sentence{number}" for number in range(1, MAX_STORY_SENTENCES + 1)]
_SPLIT_FILE_PREFIXES = {"train": "train", "validation": "val", "test": "test"}


def read_stories(path: Path) -> ReadResult[Story]:
    """Read the stories at `path`, deduplicated by fingerprint. Story Cloze files are skipped."""
    read_result = ReadResult[Story]()
    seen_fingerprints: set[str] = set()
    for file in iter_text_files(path):
        if file.has_columns("inputstoryid"):
            cause = "it is a Story Cloze Test file, not ROCStories"
            read_result.record_skipped(
                file.name, cause, sum(1 for _ in file.iter_rows("inputstoryid"))
            )
            continue
        for story in _iter_stories(file):
            if (fingerprint := story.fingerprint) in seen_fingerprints:
                read_result.counts["dropped_rows"] += 1
            else:
                seen_fingerprints.add(fingerprint)
                read_result.records.append(story)
    read_result.counts.update(read_rows=len(read_result.records), stories=len(seen_fingerprints))
    return read_result.require_records(path, "stories")


def read_story_splits(directory: Path) -> dict[str, str]:
    """Return the split name by story id, from the `*_splits.txt` files in `directory`."""
    splits: dict[str, str] = {}
    for split, file_prefix in _SPLIT_FILE_PREFIXES.items():
        for file in iter_text_files(directory / f"{file_prefix}_splits.txt"):
            for location, story_id in file.iter_lines():
                if splits.setdefault(story_id, split) != split:
                    raise HintingError(
                        f"{location}: story {story_id} is also in the {splits[story_id]} split"
                    )
    return splits


def _iter_stories(file: TextFile) -> Iterator[Story]:
    if file.has_columns("story", "selected_sentence"):
        for row in file.iter_rows("story", "selected_sentence"):
            text = KEY_SEPARATOR.sub(" ", row["story"])
            yield Story(get_story_id(row), split_known_length(text, MAX_STORY_SENTENCES))
    else:
        for row in file.iter_rows("storyid", *_SENTENCE_COLUMNS):
            yield Story(
                normalize_id(row["storyid"]), tuple(row[name] for name in _SENTENCE_COLUMNS)
            )

"""Reader for custom data: CSV or JSON rows with a story, sentence, relation and assertion."""

from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

from hinting.core.datatypes import Example
from hinting.core.errors import HintingError, add_error_context
from hinting.data.items import ItemCollector, ItemKey
from hinting.data.rows import Row
from hinting.data.tabular import RECORD_SUFFIXES, ReadResult, iter_text_files
from hinting.tasks.base import strip_reserved_characters
from hinting.text.sentences import find_sentence

REQUIRED_FIELDS = ("story", "sentence", "relation", "assertion")
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "trn"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing", "tst"), "test"),
}


def read_assertions(path: Path) -> ReadResult[Example]:
    """Read the items in the file, directory or zip archive at `path`."""
    files = iter_text_files(path, *RECORD_SUFFIXES)
    rows = (row for file in files for row in file.iter_rows(*REQUIRED_FIELDS))
    return collect_assertions(rows, path)


def collect_assertions(rows: Iterable[Row], path: Path) -> ReadResult[Example]:
    """Build items; rows with the same story, sentence and relation merge their references."""
    collector = ItemCollector()
    relation_spellings: dict[str, str] = {}
    first_locations: dict[bool, str] = {}
    for row in rows:
        story, target = row.get_text_or_list("story"), row["sentence"]
        with add_error_context(row.location):
            sentences, index = find_sentence(story, target)
        relation, references = row["relation"], row.get_list("assertion")
        for column, texts in (("relation", (relation,)), ("assertion", references)):
            if not all(map(strip_reserved_characters, texts)):
                raise row.make_error(f"`{column}` contains only the reserved characters *, < and >")
        normalized_relation = normalize("NFKC", relation).casefold().rstrip(".")
        if (
            first_spelling := relation_spellings.setdefault(normalized_relation, relation)
        ) != relation:
            raise row.make_error(
                f"`relation` is {relation!r}, but was {first_spelling!r} "
                "in an earlier row; use one spelling"
            )
        story_id = _get_id(row, "story_id", "storyid", "story id")
        key = ItemKey(sentences, index, relation, story_id, _get_split(row))
        first_locations.setdefault(bool(key.split), row.location)
        collector.add_references(key, references, _get_id(row, "id"))
    if len(first_locations) > 1:
        raise HintingError(
            f"{first_locations[False]}: `split` is empty, but is set in {first_locations[True]}"
        )
    items = collector.build_items()
    read_result = ReadResult(list(items.values()))
    read_result.splits = {item.id: key.split for key, item in items.items() if key.split}
    read_result.counts.update(
        items=len(items),
        assertions=sum(len(item.references) for item in read_result.records),
        stories=len({item.story.id for item in read_result.records}),
        relations=len({item.relation for item in read_result.records}),
    )
    return read_result.require_records(path, "assertions")


def _get_id(row: Row, *names: str) -> str:
    """Return an id without the `.0` that pandas adds to the integers of a column with gaps."""
    return row.get(*names).removesuffix(".0")


def _get_split(row: Row) -> str:
    name = row.get("split").lower()
    if name and name not in SPLIT_NAMES:
        raise row.make_error(f"`split` is {name[:60]!r}; expected train, validation or test")
    return SPLIT_NAMES.get(name, "")

"""Reader for ParaCOMET's gold set, which has one reference per JSON line."""

from pathlib import Path

from hinting.core.datatypes import Example
from hinting.data.items import ItemCollector, ItemKey
from hinting.data.tabular import JSON_SUFFIXES, ReadResult, iter_text_files
from hinting.tasks.base import MAX_STORY_SENTENCES
from hinting.tasks.paracomet import TEMPLATES
from hinting.text.sentences import split_known_length

_RELATION_BY_PREFIX = {template: relation for relation, template in TEMPLATES.items()} | {
    "PersonY/Others want:": "oWant",
    "PersonY/Others are likely:": "oEffect",
    "PersonY/Others then feel:": "oReact",
}


def read_paracomet_gold(path: Path) -> ReadResult[Example]:
    """Read one item per story, sentence and relation, with all of its references."""
    collector = ItemCollector()
    for file in iter_text_files(path, *JSON_SUFFIXES):
        for row in file.iter_json_rows():
            if row["prefix"] not in _RELATION_BY_PREFIX:
                raise row.make_error(
                    f"`prefix` is {row['prefix']!r}, not one of {list(_RELATION_BY_PREFIX)}"
                )
            sentences = split_known_length(row["story"], MAX_STORY_SENTENCES)
            index = row.get_index("sentid", len(sentences))
            key = ItemKey(sentences, index, _RELATION_BY_PREFIX[row["prefix"]])
            collector.add_references(key, row.get_list("rel"))
    read_result = ReadResult(list(collector.build_items().values()))
    read_result.counts.update(
        items=len(read_result.records),
        references=sum(len(item.references) for item in read_result.records),
        stories=len({item.story.id for item in read_result.records}),
    )
    return read_result.require_records(path, "gold items")

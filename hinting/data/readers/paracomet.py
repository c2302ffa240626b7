"""Reader for ParaCOMET's gold set, which has one reference per JSON line."""

from pathlib import Path

from hinting.core.datatypes import Example
from hinting.data.io.tabular import ReadResult, iter_text_files
from hinting.data.readers.items import ItemKey, build_items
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
    item_rows = []
    for file in iter_text_files(path):
        for row in file.iter_rows("story", "sentid", "prefix", "rel"):
            relation = row.get_choice("prefix", _RELATION_BY_PREFIX)
            sentences = split_known_length(row["story"], MAX_STORY_SENTENCES)
            index = row.get_index("sentid", len(sentences))
            item_rows.append((ItemKey(sentences, index, relation), row.get_list("rel"), ""))
    read_result = ReadResult(list(build_items(item_rows).values()))
    read_result.counts.update(
        read_rows=len(item_rows),
        items=len(read_result.records),
        references=sum(len(item.references) for item in read_result.records),
        stories=len({item.story.id for item in read_result.records}),
    )
    return read_result.require_records(path, "gold items")

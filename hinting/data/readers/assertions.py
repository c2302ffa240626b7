"""Reader for custom data: `data.assertions`, and each entry of `datasets`."""

import re
from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize

from hinting.core.datatypes import Example
from hinting.core.errors import HintingError
from hinting.data.dataset_config import DatasetSource
from hinting.data.io.delimited import normalize_names
from hinting.data.io.rows import Row, normalize_id
from hinting.data.io.tabular import ReadResult, TextFile, iter_text_files
from hinting.data.readers.items import ItemKey, build_items
from hinting.tasks.base import strip_reserved_characters
from hinting.text.sentences import AmbiguousSentenceError, find_sentence

_REQUIRED_FIELDS = ("story", "sentence", "relation", "assertion")
_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "trn"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing", "tst"), "test"),
}


def read_assertions(source: DatasetSource | Path) -> ReadResult[Example]:
    """Read the items of `source`. Rows with the same story, sentence and relation are merged."""
    source = DatasetSource(str(source)) if isinstance(source, Path) else source
    result, item_rows = ReadResult[Example](), []
    spellings: dict[str, str] = {}
    unassigned_locations: dict[str, str] = {}
    for file, file_split in _assign_file_splits(source, result):
        for row in _iter_mapped_rows(file, source):
            story, target = row.get_text_or_list("story"), row["sentence"]
            try:
                sentences, index = find_sentence(story, target)
            except AmbiguousSentenceError as error:
                if not source.skip_ambiguous:
                    fix = "or set `skip_ambiguous: true` for this data under `datasets`"
                    raise row.make_error(f"{error}, {fix}") from error
                result.record_skipped(row.location, str(error))
                continue
            except HintingError as error:
                raise row.make_error(str(error)) from error
            relation, references = row["relation"], row.get_list("assertion")
            for column, texts in (("relation", (relation,)), ("assertion", references)):
                if not all(map(strip_reserved_characters, texts)):
                    raise row.make_error(
                        f"`{column}` contains only the reserved characters *, < and >"
                    )
            normalized_relation = normalize("NFKC", relation).casefold().rstrip(".")
            if (first_spelling := spellings.setdefault(normalized_relation, relation)) != relation:
                raise row.make_error(
                    f"`relation` is {relation!r}, but was {first_spelling!r} "
                    "in an earlier row; use one spelling"
                )
            split = "test" if source.split == "test" else _get_split(row, file, file_split)
            if not split:
                unassigned_locations.setdefault(file.name, row.location)
            story_id = normalize_id(row.get("story_id", "storyid", "story id"))
            key = ItemKey(sentences, index, relation, story_id, split)
            item_rows.append((key, references, normalize_id(row.get("id"))))
    items = build_items(item_rows)
    result.records = list(items.values())
    result.splits = {item.id: key.split for key, item in items.items() if key.split}
    if result.splits and unassigned_locations:
        raise HintingError(
            f"{'; '.join(unassigned_locations.values())}: `split` is empty, but other rows have "
            "one from that column or their file name; fill it in, rename the files, "
            "or set `files`, `splits` or `split` under `datasets`"
        )
    result.counts.update(
        read_rows=len(item_rows),
        items=len(items),
        assertions=sum(len(item.references) for item in result.records),
        stories=len({item.story.id for item in result.records}),
        relations=len({item.relation for item in result.records}),
    )
    return result.require_records(Path(source.path), "assertions")


def _assign_file_splits(
    source: DatasetSource, result: ReadResult[Example]
) -> list[tuple[TextFile, str]]:
    """Return each file with the split of all its rows, or "" if only its rows can assign one."""
    if source.files:
        paths = {split: Path(source.path, name) for split, name in source.files.items()}
        return [(file, split) for split, path in paths.items() for file in iter_text_files(path)]
    local_path = Path(source.path, source.subset or "")
    files = _load_hub_tables(source) if source.is_on_hub else list(iter_text_files(local_path))
    if source.split or source.columns.split:
        return [(file, source.split or "") for file in files]
    if not source.splits:
        splits = [_parse_split(str(file.relative_path)) for file in files]
        is_undivided = set(splits) == {"train"}  # The hub's name for undivided data.
        return [(f, "" if is_undivided else split) for f, split in zip(files, splits, strict=True)]
    selected: list[tuple[TextFile, str]] = []
    for split, name in source.splits.items():
        if not (matches := [file for file in files if _has_split_name(file, name)]):
            choices = ", ".join(str(file.relative_path) for file in files)
            raise HintingError(f"splits.{split}: {source.path} has no {name!r}; it has {choices}")
        selected += [(file, split) for file in matches]
    for file in files:
        if not any(_has_split_name(file, name) for name in source.splits.values()):
            result.counts["dropped_rows"] += sum(1 for _ in file.iter_rows())
    return selected


def _parse_split(name: str) -> str:
    """Return the split that the words of `name` give, or "" if they give none or several."""
    splits = {_SPLIT_NAMES.get(word) for word in re.findall("[a-z]+", name.lower())} - {None}
    return str(splits.pop()) if len(splits) == 1 else ""


def _has_split_name(file: TextFile, name: str) -> bool:
    """Return whether `file` is in the directory `name`, or is `name.SUFFIX` or a shard of it."""
    parts = (*file.relative_path.parts, Path(file.name).name)
    stems = (re.sub(r"^split=|-\d.*|\.\w+$", "", part) for part in parts)
    return _SPLIT_NAMES.get(name, name) in {_SPLIT_NAMES.get(stem, stem) for stem in stems}


def _get_split(row: Row, file: TextFile, file_split: str) -> str:
    name = row.get("split").lower()
    # `files` and `splits` may remap a whole split, whose rows still have its original name.
    if not name or (file_split and _has_split_name(file, name)):
        return file_split
    if name not in _SPLIT_NAMES:
        raise row.make_error(f"`split` is {name[:60]!r}; expected train, validation or test")
    if file_split not in ("", _SPLIT_NAMES[name]):
        raise row.make_error(f"`split` is {name!r}, but the file is in the {file_split} split")
    return _SPLIT_NAMES[name]


def _iter_mapped_rows(file: TextFile, source: DatasetSource) -> Iterator[Row]:
    """Yield the rows of `file`, with a cell for each field that `source` maps or sets."""
    constants = {"relation": source.relation} if source.relation else {}
    fields = {name: name for name in _REQUIRED_FIELDS if name not in constants}
    fields |= {name: value for name, value in vars(source.columns).items() if value}
    mapping = {
        name: normalize_names([value] if isinstance(value, str) else value)
        for name, value in fields.items()
    }
    for row in file.iter_rows(*(column for columns in mapping.values() for column in columns)):
        cells = {**row.cells, **constants}
        for name, columns in mapping.items():
            if missing := [column for column in columns if column not in row.cells]:
                raise row.make_error(f"`{missing[0]}` is missing; set columns.{name} to its column")
            if isinstance(fields[name], str):
                cells[name] = row.cells[columns[0]]
            else:  # Trailing columns may be empty.
                last_index = max((i for i, key in enumerate(columns) if row.get(key)), default=0)
                cells[name] = [row[column] for column in columns[: last_index + 1]]
        yield Row(row.location, cells)


def _load_hub_tables(source: DatasetSource) -> list[TextFile]:
    import datasets  # Slow to import.

    datasets.disable_progress_bars()
    name, _, revision = source.path.partition("@")
    try:
        loaded = datasets.load_dataset(name, source.subset, revision=revision)
    except Exception as error:  # datasets, Arrow and the hub share no narrower class.
        cause = " ".join(str(error.__cause__ or error).split())[:300] or type(error).__name__
        raise HintingError(f"`datasets` cannot load {source.path}: {cause}") from error
    return [
        TextFile(f"{source.path}, split {split}", "", Path(str(split)), dataset.data.table)
        for split, dataset in loaded.items()
    ]

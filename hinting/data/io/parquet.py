"""Parquet storage of the examples that pipeline stages exchange."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hinting.core.datatypes import Example, Hint, Story
from hinting.core.fileio import atomic_write

_CHUNK_ROWS = 10_000
EXAMPLE_COLUMNS = {
    "id": pa.string(),
    "source_ids": pa.list_(pa.string()),
    "story_id": pa.string(),
    "sentences": pa.list_(pa.string()),
    "index": pa.int32(),
    "relation": pa.string(),
    "references": pa.list_(pa.string()),
    "hint_parts": pa.list_(pa.string()),
    "hint_texts": pa.list_(pa.string()),
    "hint_rewording": pa.string(),
    "hint_position": pa.string(),
}


def to_row(example: Example, **extra_columns: object) -> dict[str, Any]:
    """Convert `example` to a Parquet row that also has `extra_columns`."""
    hint = example.hint or Hint(())
    return {
        **extra_columns,
        "id": example.id,
        "source_ids": example.source_ids,
        "story_id": example.story.id,
        "sentences": example.story.sentences,
        "index": example.sentence_index,
        "relation": example.relation,
        "references": example.references,
        "hint_parts": [name for name, _ in hint.parts],
        "hint_texts": [text for _, text in hint.parts],
        "hint_rewording": hint.rewording,
        "hint_position": hint.position if hint.parts else None,
    }


def from_row(row: Mapping[str, Any]) -> Example:
    """Convert a row from `to_row` back to an example, ignoring extra columns."""
    parts = tuple(zip(row["hint_parts"], row["hint_texts"], strict=True))
    return Example(
        row["id"],
        Story(row["story_id"], tuple(row["sentences"])),
        row["index"],
        row["relation"],
        tuple(row["references"]),
        Hint(parts, row["hint_rewording"], row["hint_position"]) if parts else None,
        tuple(row.get("source_ids", ())),
    )


def write_rows(path: Path, rows: Iterable[dict[str, Any]], **extra_types: str) -> None:
    """Stream `rows` atomically to a Parquet file that `datasets` and pandas load with its types.

    Args:
        path: The output file.
        rows: Rows from `to_row`.
        **extra_types: The dtype of each extra column, such as `epoch="int32"`.
    """
    types = {name: pa.type_for_alias(dtype) for name, dtype in extra_types.items()}
    schema = pa.schema(types | EXAMPLE_COLUMNS)
    remaining = iter(rows)
    with (
        atomic_write(path) as temporary_path,
        pq.ParquetWriter(temporary_path, schema, compression="zstd") as writer,
    ):
        while chunk := list(islice(remaining, _CHUNK_ROWS)):
            writer.write_table(pa.Table.from_pylist(chunk, schema))


def read_rows(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the rows of the file at `path`, reading it in chunks."""
    with pq.ParquetFile(path) as file:
        for chunk in file.iter_batches(_CHUNK_ROWS):
            yield from chunk.to_pylist()


def read_unique_values(path: Path, column: str) -> list[str]:
    """Return the sorted, distinct, non-null values of the string column `column`."""
    return sorted(pq.read_table(path, columns=[column])[column].unique().drop_null().to_pylist())


def count_rows(path: Path) -> int:
    """Return the row count from the file's metadata."""
    return int(pq.read_metadata(path).num_rows)


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    """Write `examples` to `path`, without extra columns."""
    write_rows(path, map(to_row, examples))


def read_examples(path: Path) -> list[Example]:
    """Return all examples in the file at `path`."""
    return [from_row(row) for row in read_rows(path)]

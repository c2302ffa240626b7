"""Parsing Parquet files, and the Arrow streams that `datasets.save_to_disk` writes."""

import json
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hinting.core.errors import HintingError
from hinting.data.io.delimited import check_columns, normalize_names
from hinting.data.io.rows import Row


def read_arrow_table(name: str, content: bytes, max_bytes: int) -> pa.Table:
    """Parse `content`, unless its decoded size exceeds `max_bytes`."""
    is_parquet = name.lower().endswith(".parquet")
    try:
        for size in _iter_parquet_sizes(content) if is_parquet else ():
            if size > max_bytes:
                raise HintingError(f"{name} decodes to more than its limit of {max_bytes:,} bytes")
        reader = pq.ParquetFile if is_parquet else pa.ipc.open_stream
        file = reader(pa.BufferReader(content))
        table = file.read() if is_parquet else file.read_all()
        table.validate(full=True)
    except (pa.ArrowException, OSError) as error:
        format_name = "Parquet" if is_parquet else "Arrow"
        raise HintingError(f"{name} is not a valid {format_name} file: {error}") from error
    return table


def iter_arrow_rows(name: str, table: pa.Table, required: Sequence[str]) -> Iterator[Row]:
    """Yield the rows of `table`, numbered from 1, with `datasets` class labels as their names."""
    columns = normalize_names(table.column_names)
    check_columns(name, columns, required)
    metadata = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    features = metadata.get("info", {}).get("features", {})
    for index, column in enumerate(table.column_names):
        if "names" in features.get(column, ()) and pa.types.is_integer(table[index].type):
            labels = dict(enumerate(features[column]["names"]))
            table = table.set_column(index, column, [[*map(labels.get, table[index].to_pylist())]])
    batches = table.rename_columns(columns).to_batches(10_000)
    records = (record for batch in batches for record in batch.to_pylist())
    for number, record in enumerate(records, 1):
        yield Row(f"{name}, row {number}", record)


def _iter_parquet_sizes(content: bytes) -> Iterator[int]:
    """Yield lower bounds on the decoded size in bytes, without expanding dictionary encoding."""
    metadata, total_size = pq.read_metadata(pa.BufferReader(content)), 0
    for index, group in enumerate(map(metadata.row_group, range(metadata.num_row_groups))):
        chunks = list(map(group.column, range(group.num_columns)))
        yield total_size + max(group.total_byte_size, 8 * sum(c.num_values for c in chunks))
        # Arrow cannot read the delta encodings as a dictionary.
        paths = [chunk.path_in_schema for chunk in chunks if "DELTA" not in str(chunk.encodings)]
        file = pq.ParquetFile(pa.BufferReader(content), metadata=metadata, read_dictionary=paths)
        for batch in file.iter_batches(1000, row_groups=[index]):
            yield (total_size := total_size + sum(map(_count_decoded_bytes, batch.columns)))


def _count_decoded_bytes(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type):
        lengths = pc.binary_length(array.dictionary).take(array.indices)
        return int(pc.sum(lengths, min_count=0).as_py())
    if pa.types.is_struct(array.type):
        return sum(map(_count_decoded_bytes, array.flatten()))
    return _count_decoded_bytes(array.values) if pa.types.is_nested(array.type) else array.nbytes

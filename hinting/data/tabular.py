"""Reading a file, a directory or a zip archive as rows that record their source location."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any, Generic, TypeVar

from hinting.core.errors import HintingError
from hinting.data.delimited import find_header, iter_lines, normalize_names, parse_table
from hinting.data.json_records import parse_json_records
from hinting.data.rows import Row

Record = TypeVar("Record")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
PARQUET_SUFFIX = ".parquet"
RECORD_SUFFIXES = (".csv", ".tsv", *JSON_SUFFIXES, PARQUET_SUFFIX)
MAX_FILE_BYTES = 10**9
MAX_COMPRESSION_RATIO = 100
"""Applies to zip archives that expand to more than `_SMALL_ARCHIVE_BYTES`."""
_SMALL_ARCHIVE_BYTES = 10**7
_BINARY_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".parquet", ".gz", ".tgz")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


@dataclass
class ReadResult(Generic[Record]):
    """A reader's records, its counters, and a message for each skipped row."""

    records: list[Record] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    skipped: list[str] = field(default_factory=list)
    splits: dict[str, str] = field(default_factory=dict)
    """The split of each record id, if the file assigns splits."""

    def record_skipped(self, location: str, cause: str) -> None:
        """Count the input at `location` as unusable, and record `cause`."""
        self.counts["unusable"] += 1
        self.skipped.append(f"{location}: {cause}")

    def require_records(self, path: Path, record_description: str) -> "ReadResult[Record]":
        """Return this result, or raise `HintingError` if it has no records."""
        if not self.records:
            raise HintingError(
                "; ".join([f"{path} contains no usable {record_description}", *self.skipped[:1]])
            )
        return self


@dataclass(frozen=True)
class TextFile:
    """The decoded contents of a file, and its name for error messages."""

    name: str
    text: str

    def iter_lines(self) -> Iterator[tuple[str, str]]:
        """Yield (location, stripped line) for each non-blank line."""
        for line_number, line in enumerate(iter_lines(self.text), 1):
            if line.strip():
                yield f"{self.name}, line {line_number}", line.strip()

    def has_columns(self, *names: str) -> bool:
        """Return whether the file has a header row with all of the lowercase `names`."""
        return find_header(self.text, names) is not None

    def iter_rows(self, *required: str, ragged: bool = False) -> Iterator[Row]:
        """Parse the file as JSON or, with the arguments of `parse_table`, as a table."""
        if self.name.lower().endswith(JSON_SUFFIXES):
            return self.iter_json_rows()
        return parse_table(self.name, self.text, required, ragged)

    def iter_json_rows(self) -> Iterator[Row]:
        """Parse the file as JSON records, regardless of its suffix."""
        return parse_json_records(self.name, self.text)


@dataclass(frozen=True)
class ParquetTable(TextFile):
    """A Parquet file, which has rows but no `text`."""

    content: bytes

    def has_columns(self, *names: str) -> bool:
        return set(names) <= set(normalize_names(self._read_table().column_names))

    def iter_rows(self, *required: str, ragged: bool = False) -> Iterator[Row]:
        return iter_arrow_rows(self.name, self._read_table(), required)

    def _read_table(self) -> Any:
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            file = pq.ParquetFile(BytesIO(self.content))
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            size = sum(group.total_byte_size for group in groups)
            _check_size(Path(self.name), size, MAX_FILE_BYTES)
            return file.read()
        except (pa.ArrowException, OSError) as error:
            raise HintingError(f"{self.name} is not a valid Parquet file: {error}") from error


def iter_arrow_rows(name: str, table: Any, required: Sequence[str]) -> Iterator[Row]:
    """Yield the rows of the `pyarrow.Table` `table`, numbered from 1. NaN is an empty cell."""
    columns = normalize_names(table.column_names)
    if missing := [column for column in required if column not in columns]:
        raise HintingError(f"{name} has no column {', '.join(missing)}")
    if repeated := [column for column in columns if columns.count(column) > 1]:
        raise HintingError(f"{name} has column {repeated[0]} twice")
    batches = table.rename_columns(columns).to_batches(10_000)
    records = (record for batch in batches for record in batch.to_pylist())
    for number, record in enumerate(records, 1):
        cells = {column: value if value == value else None for column, value in record.items()}
        yield Row(f"{name}, row {number}", cells)


def iter_text_files(path: Path, *suffixes: str) -> Iterator[TextFile]:
    """Yield the file at `path` or, for a directory or zip archive, its files with `suffixes`."""
    if not path.exists():
        raise HintingError(f"{path} does not exist")
    if path.is_dir():
        for name in _select_names(path, sorted(map(str, path.iterdir())), (*suffixes, ".zip")):
            yield from iter_text_files(Path(name), *suffixes)
    elif path.suffix.lower() == ".zip":
        yield from _iter_zip_members(path, suffixes)
    elif path.suffix.lower() in set(_BINARY_SUFFIXES) - set(suffixes):
        raise HintingError(
            f"{path}: the {path.suffix} format is not supported; save it as UTF-8 CSV"
        )
    else:
        _check_size(path, path.stat().st_size, MAX_FILE_BYTES)
        yield _decode_file(str(path), path.read_bytes())


def _iter_zip_members(path: Path, suffixes: tuple[str, ...]) -> Iterator[TextFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            names = _select_names(path, sorted(archive.namelist()), suffixes)
            limit = max(MAX_COMPRESSION_RATIO * path.stat().st_size, _SMALL_ARCHIVE_BYTES)
            sizes = [archive.getinfo(name).file_size for name in names]
            _check_size(path, sum(sizes), min(limit, MAX_FILE_BYTES))
            for name, size in zip(names, sizes, strict=True):
                with archive.open(name) as member:  # The declared size bounds the decompression.
                    yield _decode_file(f"{path}/{name}", member.read(size + 1))
    except _ZIP_ERRORS as error:
        raise HintingError(f"{path} is a corrupt or encrypted zip archive: {error}") from error


def _select_names(container: Path, names: list[str], suffixes: tuple[str, ...]) -> list[str]:
    visible_names = [name for name in names if not Path(name).name.startswith(".")]
    if selected := [name for name in visible_names if name.lower().endswith(suffixes)]:
        return selected
    other_names = ", ".join(Path(name).name for name in visible_names[:3]) or "no files"
    raise HintingError(f"{container} has no {' or '.join(suffixes)} file; it has {other_names}")


def _check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise HintingError(f"{path} contains {size:,} bytes of text, and its limit is {limit:,}")


def _decode_file(name: str, content: bytes) -> TextFile:
    if name.lower().endswith(PARQUET_SUFFIX):
        return ParquetTable(name, "", content)
    try:
        return TextFile(name, TextIOWrapper(BytesIO(content), "utf-8-sig").read())
    except UnicodeDecodeError as error:
        line_number = content.count(b"\n", 0, error.start) + 1
        raise HintingError(
            f"{name}, line {line_number}: not UTF-8 text; save it as UTF-8"
        ) from error

"""The one reader of local tables: a file, a directory or a zip archive, as located rows."""

import glob
import logging
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any, Generic, Self, TypeVar
from urllib.parse import unquote

from hinting.core.errors import HintingError
from hinting.data.io.delimited import find_header, iter_lines, normalize_names, parse_table
from hinting.data.io.json_records import parse_json_records
from hinting.data.io.rows import Row, clean_text

logger = logging.getLogger(__name__)
Record = TypeVar("Record")
PARQUET_SUFFIX = ".parquet"
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_ARROW_SUFFIXES = (PARQUET_SUFFIX, ".arrow")
RECORD_SUFFIXES = (".csv", ".tsv", *_JSON_SUFFIXES, *_ARROW_SUFFIXES)
_BINARY_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".gz", ".tgz", ".zip")
_METADATA_NAME = re.compile(r"README.*|LICENSE.*|dataset_(dict|infos?)\.json|cache-.*\.arrow")
MAX_FILE_BYTES = 10**9
MAX_COMPRESSION_RATIO = 100
"""Applies to zip archives that expand to more than `_SMALL_ARCHIVE_BYTES`."""
_SMALL_ARCHIVE_BYTES = 10**7


@dataclass
class ReadResult(Generic[Record]):
    """A reader's records, its counters, and a message for each unusable input.

    Each data row is counted once: in `read_rows`, in `dropped_rows` if a filter excludes it, or in
    `skipped_rows` if it is unusable.
    """

    records: list[Record] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    skipped: list[str] = field(default_factory=list)
    splits: dict[str, str] = field(default_factory=dict)
    """The split of each record id, if the file assigns splits."""

    def record_skipped(self, location: str, cause: str, row_count: int = 1) -> None:
        """Count `row_count` rows at `location` as unusable, and record `cause`."""
        self.counts["skipped_rows"] += row_count
        self.skipped.append(f"{location}: {cause}")

    def require_records(self, path: Path, record_description: str) -> Self:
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
    relative_path: Path = Path()
    """The path inside the directory or archive that was named, if any."""
    table: Any = None
    """The `pyarrow.Table` of a binary file, whose `text` is empty."""

    def iter_lines(self) -> Iterator[tuple[str, str]]:
        """Yield (location, stripped line) for each non-blank line."""
        for line_number, line in enumerate(map(clean_text, iter_lines(self.text)), 1):
            if line.strip():
                yield f"{self.name}, line {line_number}", line.strip()

    def has_columns(self, *names: str) -> bool:
        """Return whether the header, or the first JSON record, has all of the lowercase `names`."""
        if self.table is not None:
            return set(names) <= set(normalize_names(self.table.column_names))
        if self.name.lower().endswith(_JSON_SUFFIXES):
            return any(set(names) <= set(row.cells) for row in islice(self.iter_rows(), 1))
        return set(names) <= set(find_header(self.text, names).columns)

    def iter_rows(self, *required: str, ragged: bool = False) -> Iterator[Row]:
        """Yield the rows, with a cell for each Hive partition (`KEY=VALUE/`) in `relative_path`."""
        pairs = (part.split("=", 1) for part in self.relative_path.parent.parts if "=" in part)
        partitions = {
            key.lower(): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
            for key, value in pairs
        }
        columns = [name for name in required if name not in partitions]
        if self.table is not None:
            from hinting.data.io.arrow_tables import iter_arrow_rows

            rows = iter_arrow_rows(self.name, self.table, columns)
        elif self.name.lower().endswith(_JSON_SUFFIXES):
            rows = parse_json_records(self.name, self.text)
        else:
            rows = parse_table(self.name, self.text, columns, ragged)
        for row in rows:
            for key, value in partitions.items():
                if row.get(key) not in ("", value):
                    raise row.make_error(f"`{key}` differs from its partition's value {value!r}")
            yield Row(row.location, {**row.cells, **partitions}) if partitions else row


def iter_text_files(path: Path) -> Iterator[TextFile]:
    """Yield the file at `path`, or every table in a directory tree or zip archive."""
    if not path.exists():
        raise HintingError(f"{path} does not exist")
    names = glob.iglob("**", root_dir=path, recursive=True)  # noqa: PTH207 (`rglob` skips symlinks)
    file_names = (Path(name) for name in names if not (path / name).is_dir())
    for name in _select_tables(path, file_names) if path.is_dir() else [Path()]:
        if (file_path := path / name).suffix.lower() == ".zip":
            yield from _iter_zip_members(file_path, name)
        else:
            _check_size(file_path, file_path.stat().st_size, MAX_FILE_BYTES)
            yield _decode_file(str(file_path), file_path.read_bytes(), name)


def _iter_zip_members(path: Path, relative_path: Path) -> Iterator[TextFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {Path(i.filename): i for i in archive.infolist() if not i.is_dir()}
            names = _select_tables(path, members)
            limit = max(MAX_COMPRESSION_RATIO * path.stat().st_size, _SMALL_ARCHIVE_BYTES)
            total_size = sum(members[name].file_size for name in names)
            _check_size(path, total_size, min(limit, MAX_FILE_BYTES))
            for name in names:
                with archive.open(members[name]) as member:
                    content = member.read(members[name].file_size + 1)  # Bounds the decompression.
                yield _decode_file(f"{path}/{name}", content, relative_path / name)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise HintingError(f"{path} is a corrupt or encrypted zip archive: {error}") from error


def _select_tables(container: Path, names: Iterable[Path]) -> list[Path]:
    """Return the tables among `names`, including those that `_decode_file` will reject."""
    paths = {name for name in names if not any(part.startswith(".") for part in name.parts)}
    paths -= {path.with_name("state.json") for path in paths if path.name == "dataset_info.json"}
    paths = {path for path in paths if not _METADATA_NAME.fullmatch(path.name)}
    tables = {path for path in paths if path.suffix.lower() in RECORD_SUFFIXES + _BINARY_SUFFIXES}
    for path in sorted(paths - tables):
        logger.warning("ignored %s/%s: its suffix is not that of a table", container, path)
    if not tables:
        raise HintingError(f"{container} has no file named {', '.join(RECORD_SUFFIXES)}")
    return sorted(tables, key=str)


def _check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise HintingError(f"{path} contains {size:,} bytes of text, and its limit is {limit:,}")


def _decode_file(name: str, content: bytes, relative_path: Path) -> TextFile:
    if (suffix := Path(name).suffix.lower()) in _BINARY_SUFFIXES:
        raise HintingError(f"{name}: the {suffix} format is not supported; replace it by UTF-8 CSV")
    if suffix in _ARROW_SUFFIXES:
        from hinting.data.io.arrow_tables import read_arrow_table  # pyarrow is slow to import.

        return TextFile(name, "", relative_path, read_arrow_table(name, content, MAX_FILE_BYTES))
    try:
        return TextFile(name, TextIOWrapper(BytesIO(content), "utf-8-sig").read(), relative_path)
    except UnicodeDecodeError as error:
        line_number = content.count(b"\n", 0, error.start) + 1
        raise HintingError(
            f"{name}, line {line_number}: not UTF-8 text; save it as UTF-8"
        ) from error

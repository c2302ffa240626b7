"""Fetching a data set from `data/manual/`, a mirror directory or the network."""

import os
import shutil
import tarfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import pooch

from hinting.core.errors import HintingError
from hinting.core.paths import MANUAL_DIRECTORY
from hinting.data.sources import GatedFiles, RemoteFile


def get_search_directories() -> list[Path]:
    """Return `data/manual`, followed by the directory in `HINTING_MIRROR` if that is set."""
    mirror = os.environ.get("HINTING_MIRROR")
    if mirror and not Path(mirror).is_dir():
        raise HintingError(f"HINTING_MIRROR is {mirror}, which is not a directory")
    return [MANUAL_DIRECTORY, *([Path(mirror)] if mirror else [])]


def describe_missing_files(
    files: Iterable[RemoteFile | GatedFiles], directories: Sequence[Path]
) -> Iterator[str]:
    """Yield a message on how to obtain each file that has no valid copy in `directories`."""
    for file in files:
        try:
            if isinstance(file, GatedFiles):
                _require_gated_files(file, directories)
            elif not _find_verified_file(file, directories):
                yield f"{directories[0] / file.name}: it will be downloaded from {file.urls[0]}"
        except HintingError as error:
            yield str(error)


def fetch_source(
    files: Iterable[RemoteFile | GatedFiles], directories: Sequence[Path], destination: Path
) -> None:
    """Copy or download `files` into `destination`, which is created only if all succeed.

    Args:
        files: The files of one source.
        directories: Directories to search before downloading. Error messages tell the user to
            put missing files in the first.
        destination: The output directory.
    """
    destination.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=destination.parent) as temporary_name:
        temporary_directory, staging_directory = (
            Path(temporary_name),
            Path(temporary_name, "complete"),
        )
        staging_directory.mkdir()
        for file in files:
            if isinstance(file, GatedFiles):
                source_paths = _require_gated_files(file, directories)
            else:
                path = _find_verified_file(file, directories) or _download_file(
                    file, directories[0], temporary_directory
                )
                source_paths = [
                    _extract_member(path, file.member, temporary_directory) if file.member else path
                ]
            for path in source_paths:
                shutil.copyfile(path, staging_directory / path.name)
        staging_directory.rename(destination)


def find_gated_files(files: GatedFiles, directories: Sequence[Path]) -> list[Path]:
    """Return the matches of `files.pattern` in the first of `directories` that has any."""
    return next(
        filter(None, (sorted(directory.glob(files.pattern)) for directory in directories)), []
    )


def _require_gated_files(files: GatedFiles, directories: Sequence[Path]) -> list[Path]:
    if paths := find_gated_files(files, directories):
        return paths
    raise HintingError(
        f"no file matches {directories[0] / files.pattern}: "
        f"register at {files.url} and put the files there"
    )


def _find_verified_file(file: RemoteFile, directories: Sequence[Path]) -> Path | None:
    """Return the first local copy of `file`, or None. Raise if its checksum does not match."""
    for path in (directory / file.name for directory in directories):
        if path.exists():
            if (checksum := pooch.file_hash(str(path))) != file.sha256:
                raise HintingError(
                    f"{path} has SHA-256 {checksum}, not {file.sha256}: "
                    f"replace it with an unchanged copy of {file.urls[0]}"
                )
            return path
    return None


def _download_file(file: RemoteFile, manual_directory: Path, temporary_directory: Path) -> Path:
    failures = []
    for url in file.urls:
        try:
            return Path(pooch.retrieve(url, file.sha256, Path(file.name).name, temporary_directory))
        except ValueError:
            failures.append(f"{url} returned content with a different SHA-256")
        except OSError as error:
            failures.append(f"{url} failed with {type(error).__name__}")
    raise HintingError(
        f"could not download {file.name}: {'; '.join(failures)}. Put a copy with SHA-256 "
        f"{file.sha256} at {manual_directory / file.name}, "
        "or set HINTING_MIRROR to a directory that contains it"
    )


def _extract_member(archive: Path, member: str, temporary_directory: Path) -> Path:
    """Copy only the bytes of `member`, so archive paths and links cannot redirect the write."""
    with ExitStack() as stack:
        member_streams: Iterator[IO[bytes] | None]
        if archive.suffix == ".zip":
            zip_file = stack.enter_context(zipfile.ZipFile(archive))
            member_streams = (
                zip_file.open(name) for name in zip_file.namelist() if Path(name).name == member
            )
        else:
            tar_file = stack.enter_context(tarfile.open(archive))
            member_streams = (
                tar_file.extractfile(entry)
                for entry in tar_file
                if entry.isfile() and Path(entry.name).name == member
            )
        if (content := next(member_streams, None)) is None:
            raise HintingError(f"{archive} has no member {member}")
        with content, (temporary_directory / member).open("wb") as file:
            shutil.copyfileobj(content, file)
    return temporary_directory / member

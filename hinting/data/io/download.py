"""Fetching a data set from `data/manual/`, a mirror directory or the network."""

import hashlib
import os
import shutil
import tarfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pooch

from hinting.core.errors import HintingError
from hinting.core.fileio import atomic_write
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
    with atomic_write(destination) as directory, TemporaryDirectory() as download_directory:
        directory.mkdir()
        for file in files:
            if isinstance(file, GatedFiles):
                for path in _require_gated_files(file, directories):
                    shutil.copyfile(path, directory / path.name)
                continue
            path = _find_verified_file(file, directories) or _download_file(
                file, directories[0], Path(download_directory)
            )
            content = _read_member(path, file.member) if file.member else path.read_bytes()
            (directory / (file.member or path.name)).write_bytes(content)


def hash_gated_files(files: Iterable[RemoteFile | GatedFiles]) -> str:
    """Hash the local copies of the gated `files`. A checksum fixes the contents of the others."""
    digest = hashlib.sha256()
    for gated in (file for file in files if isinstance(file, GatedFiles)):
        for path in _find_gated_files(gated, get_search_directories()):
            digest.update(bytes.fromhex(pooch.file_hash(str(path))))
    return digest.hexdigest()


def _find_gated_files(files: GatedFiles, directories: Sequence[Path]) -> list[Path]:
    """Return the matches of `files.pattern` in the first of `directories` that has any."""
    return next(
        filter(None, (sorted(directory.glob(files.pattern)) for directory in directories)), []
    )


def _require_gated_files(files: GatedFiles, directories: Sequence[Path]) -> list[Path]:
    if paths := _find_gated_files(files, directories):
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


def _read_member(archive: Path, member: str) -> bytes:
    """Return the bytes of `member`. Nothing is extracted, so paths and links have no effect."""
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zip_file:
            for name in zip_file.namelist():
                if Path(name).name == member:
                    return zip_file.read(name)
    else:
        with tarfile.open(archive) as tar_file:
            for entry in filter(tarfile.TarInfo.isfile, tar_file):
                if Path(entry.name).name == member and (stream := tar_file.extractfile(entry)):
                    return stream.read()
    raise HintingError(f"{archive} has no member {member}")

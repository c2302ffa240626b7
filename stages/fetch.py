"""Put one public data set into `data/raw/`, unless only unused tasks refer to it."""

from hinting.core.errors import HintingError
from hinting.core.fileio import write_text
from hinting.core.params import ParamsFile
from hinting.core.paths import FINGERPRINTS_DIRECTORY, RAW_DIRECTORY
from hinting.data.io.download import fetch_source, get_search_directories, hash_gated_files
from hinting.data.prepared import UNUSED, is_unused
from hinting.data.sources import SOURCES
from stages import run_stage


def main(params: ParamsFile, source: str) -> None:
    if is_unused(f"sources/{source}"):
        return write_text(RAW_DIRECTORY / source / UNUSED, "No experiment uses this data set.\n")
    fetch_source(SOURCES[source], get_search_directories(), RAW_DIRECTORY / source)
    expected_hash = (FINGERPRINTS_DIRECTORY / "sources" / source).read_text(encoding="utf-8")
    if hash_gated_files(SOURCES[source]) != expected_hash.strip():
        raise HintingError(f"the files of {source} have changed: run `dvc repro --force check`")


if __name__ == "__main__":
    run_stage(main)

"""Put one public data set into `data/raw/`, unless only unused tasks refer to it."""

from hinting.core.fileio import write_text
from hinting.core.params import ParamsFile
from hinting.core.paths import RAW_DIRECTORY
from hinting.data.download import fetch_source, get_search_directories
from hinting.data.prepared import UNUSED, is_unused
from hinting.data.sources import SOURCES
from stages import run_stage


def main(params: ParamsFile, source: str) -> None:
    if is_unused(f"sources/{source}"):
        write_text(RAW_DIRECTORY / source / UNUSED, "No experiment uses this data set.\n")
    else:
        fetch_source(SOURCES[source], get_search_directories(), RAW_DIRECTORY / source)


if __name__ == "__main__":
    run_stage(main)

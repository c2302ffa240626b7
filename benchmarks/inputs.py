"""The data and the model of the parts that need no benchmark project."""

from pathlib import Path
from tempfile import TemporaryDirectory

from hinting.core.datatypes import Example, select_stable_subset
from hinting.data.io.download import fetch_source, get_search_directories
from hinting.data.readers.glucose import read_glucose
from hinting.data.sources import SOURCES

LLAMA_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac"


def load_glucose_examples() -> list[Example]:
    """Return GLUCOSE's development rules in a fixed random order. They may be downloaded."""
    with TemporaryDirectory() as directory:
        fetch_source(SOURCES["glucose_dev"], get_search_directories(), Path(directory, "rules"))
        return select_stable_subset(read_glucose(Path(directory, "rules")).records, None)

"""Write WordNet as an archive that DVC versions."""

from hinting.core.params import ParamsFile
from hinting.core.paths import WORDNET_ARCHIVE
from hinting.text.wordnet import export_wordnet
from stages import run_stage


def main(params: ParamsFile) -> None:
    export_wordnet(WORDNET_ARCHIVE)


if __name__ == "__main__":
    run_stage(main)

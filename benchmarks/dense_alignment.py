"""The duration of dense alignment through the library and as a stage, on two sizes of input."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import yaml

from benchmarks.harness import TrialCallback, run_interleaved
from benchmarks.results import ResultRows
from hinting.alignment.config import AlignmentConfig
from hinting.alignment.dense import DenseAligner
from hinting.alignment.encoder import SentenceEncoder
from hinting.core.fileio import write_text
from hinting.core.params import PARAMS_PATH, ParamsFile
from hinting.core.paths import ALIGNED_DIRECTORY, SAMPLE_DIRECTORY, WORDNET_ARCHIVE
from hinting.data.readers.atomic import read_atomic
from hinting.data.readers.rocstories import read_stories
from hinting.data.splits import LeakageFilter
from hinting.modeling.device import configure_runtime
from hinting.project.scaffold import create_project
from hinting.project.subprocess_utils import run_dvc
from hinting.text.lexicon import Lexicon
from hinting.text.wordnet import WordNet

_INPUTS = {
    "small": {
        "atomic": SAMPLE_DIRECTORY / "atomic.csv",
        "stories": SAMPLE_DIRECTORY / "rocstories.csv",
    },
    "large": {
        "atomic": Path("data/raw/atomic_dev_test/v4_atomic_dev.csv"),
        "stories": Path("data/raw/glucose_dev"),
    },
}
_STAGE = "align_dense"


def measure_dense_alignment(project: Path) -> ResultRows:
    """Label one cell of each story, from the data files to the examples.

    Both times include loading the encoder. The stage's also has DVC's start-up and the imports.
    """
    rows: ResultRows = {}
    with TemporaryDirectory() as directory:
        create_project(root := Path(directory), "demo")
        params = ParamsFile(root / PARAMS_PATH)
        params.get("align")["method"] = "dense"
        for size, inputs in _INPUTS.items():
            paths = {key: project / path for key, path in inputs.items()}
            params.get("data").update({key: str(path) for key, path in paths.items()})
            write_text(root / PARAMS_PATH, yaml.safe_dump(params.values))
            run_dvc(root, "repro", "check", "wordnet")
            config = params.load("align", AlignmentConfig)
            function = partial(_run_library, config, root / WORDNET_ARCHIVE, paths)
            timing = run_interleaved({"library": function})["library"]
            start = perf_counter()
            run_dvc(root, "repro", _STAGE)
            stage_seconds = perf_counter() - start
            counts = ParamsFile(root / ALIGNED_DIRECTORY / "dense/counts.json").values
            rows[f"{_STAGE}_{size}"] = {
                "events": counts["events"],
                "stories": counts["stories"],
                "library_seconds": round(timing.trials[0][1], 1),
                "library_peak_mb": timing.peak_mb,
                "stage_seconds": round(stage_seconds, 1),
            }
    return rows


def _run_library(
    config: AlignmentConfig,
    wordnet_path: Path,
    paths: dict[str, Path],
    end_trial: TrialCallback,
) -> None:
    configure_runtime()
    SentenceEncoder(config.dense.encoder)  # Downloads it, and imports its architecture.
    end_trial(0)
    events, stories = read_atomic(paths["atomic"]).records, read_stories(paths["stories"]).records
    aligner = DenseAligner(events, Lexicon(WordNet(wordnet_path)), config)
    aligner.label_stories(stories, {}, LeakageFilter([]))
    end_trial(len(stories))

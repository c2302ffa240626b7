"""Scaling of the steps that run no model, at 10% and 100% of the paper's data size."""

from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.harness import measure_single_call
from benchmarks.results import ResultRows
from benchmarks.scaled_corpora import write_scaled_corpora
from benchmarks.throughput import RUN
from hinting.alignment.config import AlignmentConfig
from hinting.alignment.retrieval import EventIndex
from hinting.alignment.sampling import sample_queries
from hinting.core.fileio import write_text
from hinting.core.params import PARAMS_PATH, ParamsFile
from hinting.core.paths import FINGERPRINTS_DIRECTORY, WORDNET_ARCHIVE
from hinting.data.io.parquet import read_examples, read_rows
from hinting.data.readers.atomic import read_atomic
from hinting.data.readers.rocstories import read_stories
from hinting.data.splits import LeakageFilter
from hinting.evaluation.metrics.overlap import OverlapScorer
from hinting.evaluation.metrics.registry import MetricContext
from hinting.evaluation.predictions import Prediction
from hinting.evaluation.statistics.bootstrap import BootstrapSampler
from hinting.modeling.device import DeviceConfig
from hinting.modeling.task_model import load_model
from hinting.tasks.registry import TASKS
from hinting.text.lexicon import Lexicon
from hinting.text.wordnet import WordNet
from hinting.training.batching import make_batches
from hinting.training.job import iter_training_texts
from stages import augment, prepare_glucose, splits

_RUN_COUNT = 20


def measure_scaling(project: Path) -> ResultRows:
    """Measure the time and peak memory of each data processing step at both sizes."""
    rows: ResultRows = {}
    for fraction in (0.1, 1):
        with TemporaryDirectory() as directory:
            params = _write_scaled_data(project, Path(directory), fraction)
            write_text(Path(directory, FINGERPRINTS_DIRECTORY, "tasks/glucose"), "used\n")
            steps: dict[str, Callable[[], object]] = {
                "prepare": partial(prepare_glucose.main, params),
                "splits": partial(splits.main, params, RUN.experiment),
                "augment": partial(augment.main, params, RUN.experiment, RUN.variant, "0"),
                "tokenise": partial(_tokenize_train_set, project),
                "score": partial(_score_runs, params, round(_RUN_COUNT * fraction)),
                "retrieve": partial(_retrieve_candidates, params),
            }
            for name, step in steps.items():
                timing = measure_single_call(name, step, Path(directory))
                result = {"seconds": round(timing.trials[0][1], 1), "peak_mb": timing.peak_mb}
                rows.setdefault(f"scale_{name}", {})[f"{fraction:.0%}"] = result
    return rows


def _write_scaled_data(project: Path, directory: Path, fraction: float) -> ParamsFile:
    """Replicate the real data to `fraction` of the paper's size, and return params that use it."""
    (directory / "data").mkdir()
    for path in (WORDNET_ARCHIVE, Path("data/sample"), Path("data/raw")):
        (directory / path).symlink_to(project / path)

    write_scaled_corpora(project / "data/raw", directory, fraction)
    params = ParamsFile(project / PARAMS_PATH)
    params.get("data")["glucose_train"] = "rules.csv"
    params.get("align")["cells_per_story"] = 1
    params.get(f"experiments.{RUN.experiment}.examples").update(epochs=5, max_train=None)
    return params


def _tokenize_train_set(project: Path) -> None:
    model = load_model(project / RUN.model_directory, DeviceConfig.detect("fp32"))
    for _ in make_batches(model, iter_training_texts(RUN.train_set_path), 8, Random(0)):
        pass


def _score_runs(params: ParamsFile, run_count: int) -> None:
    """Score `run_count` runs. Each predicts different training rules, so few outputs repeat."""
    test_examples = read_examples(Path("data/prepared/glucose/test.parquet"))
    rules = islice(read_rows(Path("data/prepared/glucose/train.parquet")), 5000)
    outputs = cycle([row["references"][0] for row in rules])
    scorer = OverlapScorer(WordNet(), params.load("bootstrap", BootstrapSampler))
    for _ in range(run_count):
        MetricContext(TASKS["glucose"], scorer).score_split(
            list(map(Prediction, test_examples, outputs))
        )


def _retrieve_candidates(params: ParamsFile) -> None:
    event_index = EventIndex(read_atomic(Path("events.csv")).records, Lexicon(WordNet()))
    stories = read_stories(Path("stories.csv")).records
    config = params.load("align", AlignmentConfig)
    sample_queries(stories, event_index, {}, LeakageFilter([]), config)

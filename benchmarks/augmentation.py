"""The time from GLUCOSE's splits to the files that one run of the `paper` profile trains on."""

from collections.abc import Iterator, Sequence
from contextlib import chdir
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import measure_single_call
from benchmarks.inputs import load_glucose_examples
from benchmarks.results import ResultRows
from hinting.core.datatypes import Example, Story
from hinting.core.fileio import PACKAGE_DIRECTORY, write_json, write_text
from hinting.core.params import PARAMS_PATH, ParamsFile
from hinting.core.paths import WORDNET_ARCHIVE, ExperimentPaths, Run
from hinting.data.io.parquet import count_rows, write_examples
from hinting.project.profiles import render_params
from hinting.text.wordnet import export_wordnet
from stages import augment, validation_set

_RUN = Run("glucose_t5", "hint_syn_ant", 0)
"""No other built-in configuration is slower."""
_SPLIT_SIZES = {"train": 300_000, "validation": 35_000}


def measure_augmentation(project: Path) -> ResultRows:
    """Time the `validation_set` stage and one `augment` stage. `project` is unused."""
    replicas = _replicate_examples(load_glucose_examples())
    profiles = [PACKAGE_DIRECTORY.parent / f"profiles/{name}.yaml" for name in ("base", "paper")]
    with TemporaryDirectory() as directory, chdir(directory):
        paths = ExperimentPaths(_RUN.experiment)
        for split, size in _SPLIT_SIZES.items():
            write_examples(paths.get_split_path(split), islice(replicas, size))
        write_json(paths.splits_directory / "credits.json", {})
        write_text(PARAMS_PATH, render_params(*profiles))
        export_wordnet(WORDNET_ARCHIVE)
        timing = measure_single_call("augment", _run_stages, Path(directory))
        row_count = count_rows(_RUN.train_set_path)
    seconds = round(timing.trials[0][1], 1)
    return {"augment": {"seconds": seconds, "rows": row_count, "peak_mb": timing.peak_mb}}


def _replicate_examples(examples: Sequence[Example]) -> Iterator[Example]:
    """Yield copies without end. Each has its index in its story, so that no input is cached."""
    for index in count():
        for example in examples:
            *sentences, last_sentence = example.story.sentences
            story = Story.from_sentences((*sentences, f"{last_sentence} It was day {index}."))
            yield replace(example, id=f"{example.id}__{index}", story=story)


def _run_stages() -> None:
    validation_set.main(ParamsFile(), _RUN.experiment)
    augment.main(ParamsFile(), _RUN.experiment, _RUN.variant, str(_RUN.seed))

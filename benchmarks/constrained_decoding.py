"""Untimed comparison of constrained and unconstrained decoding on hinted examples."""

from dataclasses import replace
from pathlib import Path

from benchmarks.results import ResultRows
from benchmarks.throughput import RUN
from hinting.core.params import PARAMS_PATH, ParamsFile
from hinting.core.paths import WORDNET_ARCHIVE
from hinting.data.io.parquet import read_examples
from hinting.evaluation.control import ControlScorer
from hinting.evaluation.predictions import Prediction
from hinting.evaluation.statistics.bootstrap import NO_RESAMPLES
from hinting.generation.config import DecodingConfig
from hinting.generation.generator import TextGenerator
from hinting.hints.config import HintConfig
from hinting.hints.selectors import generate_hinted_epochs
from hinting.hints.transforms import WordSubstituter
from hinting.modeling.device import DeviceConfig, configure_runtime
from hinting.modeling.task_model import load_model
from hinting.text.wordnet import WordNet


def measure_constrained_decoding(project: Path) -> ResultRows:
    """Score both decoding modes on every test example, with hints sampled as in training."""
    configure_runtime()
    generator = TextGenerator(
        load_model(project / RUN.model_directory, DeviceConfig.detect("fp32"))
    )
    task, substituter = generator.model.task, WordSubstituter(WordNet(project / WORDNET_ARCHIVE))
    hint_config = replace(ParamsFile(project / PARAMS_PATH).load("hint", HintConfig), p=1)
    examples = read_examples(project / "data/prepared/glucose/test.parquet")
    hinted = [
        example
        for _, example in generate_hinted_epochs(task, examples, RUN, hint_config, substituter, 1)
    ]
    row = {}
    for name, decoding_config in (
        ("free", DecodingConfig(free=True)),
        ("constrained", DecodingConfig(allow_circular=True)),
    ):
        outputs = generator.generate_best_texts(hinted, decoding_config)
        predictions = list(map(Prediction, hinted, outputs))
        scores = ControlScorer(task, NO_RESAMPLES).score_condition(predictions)
        row[name] = {metric: round(float(score[0]), 2) for metric, score in scores.items()}
    return {"constraints": {**row, "items": len(hinted)}}

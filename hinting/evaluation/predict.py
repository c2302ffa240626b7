"""Decoding an experiment's queries with each saved epoch of one model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hinting.data.io.parquet import from_row, read_rows, write_rows
from hinting.evaluation.predictions import PREDICTION_COLUMNS
from hinting.generation.config import DecodingConfig, PredictConfig
from hinting.generation.generator import TextGenerator
from hinting.modeling.device import (
    DeviceConfig,
    configure_runtime,
    handle_out_of_memory,
    log_device,
)
from hinting.modeling.metadata import ModelMetadata
from hinting.modeling.serialization import list_saved_epochs
from hinting.modeling.task_model import TaskModel, load_model

_RUN_COLUMNS = {"epoch": "int64", "train_device": "string", "train_threads": "int64"}


@dataclass(frozen=True)
class PredictionJob:
    config: PredictConfig

    def __call__(self, model: Path, queries: Path, predictions: Path) -> None:
        """Write each row of `queries` to `predictions`, with its epoch, input and output."""
        configure_runtime()
        device_config = DeviceConfig.detect(self.config.precision)
        log_device(device_config)
        query_rows, metadata = list(read_rows(queries)), ModelMetadata.read(model)
        for row in query_rows:  # As in the library, a hint goes where the model was trained on it.
            row["hint_position"] = row["hint_position"] and metadata.hint_position
        hardware = {"train_device": metadata.train_device, "train_threads": metadata.train_threads}
        rows = [
            {"epoch": epoch, **hardware, **row}
            for epoch, directory in list_saved_epochs(model).items()
            for row in decode_queries(load_model(directory, device_config), query_rows, self.config)
        ]
        write_rows(predictions, rows, **_RUN_COLUMNS, **PREDICTION_COLUMNS)


def decode_queries(
    model: TaskModel,
    query_rows: list[dict[str, Any]],
    config: PredictConfig,
    stop_strings: Sequence[str] = (),
) -> Iterator[dict[str, Any]]:
    """Yield each query with its `input`, `output` and `hit_limit`, unconstrained first."""
    generator = TextGenerator(model, stop_strings)
    for constrained in (False, True):
        rows = [row for row in query_rows if row["constrained"] == constrained]
        examples = list(map(from_row, rows))
        options = DecodingConfig(
            free=not constrained,
            allow_circular=True,
            beams=config.beams,
            batch_size=config.batch_size,
        )
        distinct = list(dict.fromkeys(examples))  # Two conditions may give the same hint.
        with handle_out_of_memory("lower predict.batch_size"):
            outputs = dict(zip(distinct, generator.generate(distinct, options), strict=True))
        for row, example in zip(rows, examples, strict=True):
            prompt, best = model.prompts.build_prompt(example), outputs[example][0]
            yield {"input": prompt, "output": best.text, "hit_limit": best.hit_limit, **row}

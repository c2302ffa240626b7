"""Decoding an experiment's queries with each saved epoch of one model."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hinting.core.fileio import atomic_write
from hinting.data.parquet import from_row, read_rows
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


@dataclass(frozen=True)
class PredictionJob:
    config: PredictConfig

    def __call__(self, model: Path, queries: Path, predictions: Path) -> None:
        """Write each row of `queries` to `predictions`, with its epoch, input and output."""
        configure_runtime()
        device_config = DeviceConfig.detect(self.config.precision)
        log_device(device_config)
        query_rows, position = list(read_rows(queries)), ModelMetadata.read(model).hint_position
        for row in query_rows:  # As in the library, a hint goes where the model was trained on it.
            row["hint_position"] = row["hint_position"] and position
        rows = [
            {"epoch": epoch, **row}
            for epoch, directory in list_saved_epochs(model).items()
            for row in decode_queries(load_model(directory, device_config), query_rows, self.config)
        ]
        with atomic_write(predictions) as temporary_path:
            pq.write_table(pa.Table.from_pylist(rows), temporary_path, compression="zstd")


def decode_queries(
    model: TaskModel, query_rows: list[dict[str, Any]], config: PredictConfig
) -> Iterator[dict[str, Any]]:
    """Yield each of `query_rows` with the `input` and `output` of `model`, unconstrained first."""
    generator = TextGenerator(model)
    for constrained in (False, True):
        rows = [row for row in query_rows if row["constrained"] == constrained]
        examples = list(map(from_row, rows))
        options = DecodingConfig(
            free=not constrained,
            allow_circular=True,
            beams=config.beams,
            batch_size=config.batch_size,
        )
        distinct = list(
            dict.fromkeys(examples)
        )  # A probe may give the hint of a control condition.
        with handle_out_of_memory("lower predict.batch_size"):
            texts = generator.generate_best_texts(distinct, options)
        outputs = dict(zip(distinct, texts, strict=True))
        for row, example in zip(rows, examples, strict=True):
            yield {"input": model.prompts.build_prompt(example), "output": outputs[example], **row}

"""The answers of a system that the pipeline does not train to an experiment's queries."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hinting.core.errors import HintingError
from hinting.core.paths import ExperimentPaths
from hinting.data.io.parquet import from_row, read_examples, read_rows, write_rows
from hinting.data.readers.system_outputs import UNHINTED_TEST, match_outputs, read_output_groups
from hinting.evaluation.predictions import PREDICTION_COLUMNS, QueryGroup
from hinting.evaluation.systems.answer_extraction import add_answer_columns
from hinting.evaluation.systems.conversations import ConversationBuilder
from hinting.evaluation.systems.system_config import SystemConfig
from hinting.generation.config import PredictConfig
from hinting.modeling.config import ModelConfig
from hinting.modeling.metadata import ModelMetadata
from hinting.tasks.base import Task

logger = logging.getLogger(__name__)
QueryRows = list[dict[str, Any]]


@dataclass(frozen=True)
class SystemPredictor:
    """`model_config` is the experiment's. It has a prompted model's beams and default length."""

    system: SystemConfig
    task: Task
    model_config: ModelConfig
    predict_config: PredictConfig

    def write_predictions(self, path: Path) -> None:
        """Write each query that the system answers to `path`, with its input and output."""
        paths = ExperimentPaths(self.system.experiment)
        answer_queries = self._read_answers if self.system.predictions else self._generate_answers
        rows = answer_queries(paths, list(read_rows(paths.queries)))
        write_rows(path, rows, **PREDICTION_COLUMNS)

    def _read_answers(self, paths: ExperimentPaths, queries: QueryRows) -> QueryRows:
        """Answer the unhinted test queries, and every other group of which the file has rows."""
        groups = read_output_groups(Path(self.system.source))
        groups.setdefault(UNHINTED_TEST, [])
        answers = []
        for key, output_rows in groups.items():
            group = QueryGroup(*key)
            location = f"{self.system.source} ({group.split}, {group.condition})"
            rows = [row for row in queries if QueryGroup.from_row(row) == group]
            if not rows:
                logger.warning("skipped %s: the experiment has no such queries", location)
                continue
            items = read_examples(paths.get_split_path(group.split))
            outputs = match_outputs(location, output_rows, items, list(map(from_row, rows)))
            answers += [row | {"output": outputs[row["id"]]} for row in rows]
        return answers

    def _generate_answers(self, paths: ExperimentPaths, queries: QueryRows) -> QueryRows:
        # These import torch, which takes seconds.
        from hinting.evaluation.predict import decode_queries
        from hinting.evaluation.systems.prompted_model import (
            InstructionPromptBuilder,
            load_prompted_model,
        )
        from hinting.modeling.device import DeviceConfig, configure_runtime, log_device
        from hinting.modeling.task_model import TaskModel, load_model

        configure_runtime()
        device_config = DeviceConfig.detect(self.predict_config.precision)
        log_device(device_config)
        system = self.system
        model: TaskModel
        if system.prompt:
            builder = ConversationBuilder.from_experiment(self.task, system, paths)
            config = replace(
                self.model_config,
                pretrained=system.source,
                chat=False,  # `InstructionPromptBuilder` applies any chat template itself.
                max_input_tokens=system.max_input_tokens,
                max_target_tokens=system.max_target_tokens or self.model_config.max_target_tokens,
            )
            model = load_prompted_model(self.task, config, device_config)
            model.prompts = InstructionPromptBuilder(model, builder)
        else:
            metadata = ModelMetadata.read(system.source)
            if metadata.task_name != self.task.name:
                raise HintingError(
                    f"{system.source} was trained for the task {metadata.task_name}, "
                    f"but {system.experiment} has the task {self.task.name}"
                )
            model = load_model(system.source, device_config)
            for row in queries:
                row["hint_position"] = row["hint_position"] and metadata.hint_position
        return [
            add_answer_columns(row, system.stop)
            if system.prompt and not row["constrained"]
            else row
            for row in decode_queries(model, queries, self.predict_config, system.stop)
        ]

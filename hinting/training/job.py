"""Fine-tuning one run on the text that `augment` wrote, resuming from a checkpoint if it can."""

import json
import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from random import Random

import pyarrow.parquet as pq

from hinting.core.fileio import atomic_write, write_text
from hinting.core.paths import Run
from hinting.modeling.checkpoint import CheckpointManager, list_source_files
from hinting.modeling.config import ModelConfig
from hinting.modeling.device import (
    DTYPES,
    DeviceConfig,
    configure_runtime,
    handle_out_of_memory,
    log_device,
)
from hinting.modeling.language_model import TrainingText
from hinting.modeling.serialization import (
    get_epoch_directory,
    initialize_language_model,
    save_model,
)
from hinting.training.batching import make_batches
from hinting.training.config import OptimizationConfig, TrainConfig
from hinting.training.trainer import LossRecord, Trainer


@dataclass(frozen=True)
class TrainingJob:
    run: Run
    epochs: int
    model_config: ModelConfig
    recipe: OptimizationConfig
    train_config: TrainConfig
    log_curve: Callable[[Sequence[LossRecord]], None] | None = field(default=None, repr=False)
    """Called with all losses so far after each new one. It is not in the checkpoint's `repr`."""

    def __call__(
        self,
        train_set: Path,
        validation_set: Path,
        dataset_metadata: Path,
        model_directory: Path,
        loss_curve: Path,
        pretrained: Path | None = None,
    ) -> None:
        """Train, and write `model_directory` and the CSV file `loss_curve`.

        Args:
            train_set: Parquet with the columns of `TrainingText`, one epoch after another.
            validation_set: Parquet with the same columns.
            dataset_metadata: JSON with the task's name and special tokens, and the data's credits.
            pretrained: The base model, if it is a directory. On a cluster it is a temporary copy.
        """
        configure_runtime()
        device_config = DeviceConfig.detect(self.train_config.precision)
        log_device(device_config)
        dataset = json.loads(dataset_metadata.read_bytes())
        model = initialize_language_model(
            dataset["task"],
            dataset["special_tokens"],
            self.model_config,
            self.run.seed,
            self.recipe.dropout,
            self.recipe.lora,
            device_config.precision,
            pretrained,
        )
        inputs = [train_set, validation_set, dataset_metadata, *filter(None, [pretrained])]
        checkpoint = CheckpointManager(
            self.run.name,
            (self, model.config, device_config.device.type, device_config.precision),
            inputs + list_source_files(__name__),
        )
        epoch_size = pq.read_metadata(train_set).num_rows // self.epochs
        metadata = {
            "config": self.run.variant,
            "seed": self.run.seed,
            **{key: dataset[key] for key in dataset if key not in ("task", "special_tokens")},
            "recipe": asdict(self.recipe),
            "examples": epoch_size,
            "precision": device_config.precision,
        }

        def save_epoch(directory: Path, epoch: int) -> None:
            dtype = DTYPES[self.train_config.stored_as]
            progress = {
                "epoch": epoch,
                "thread_counts": sorted(trainer.thread_counts),
                "devices": sorted(trainer.device_names),
            }
            save_model(model, directory, dtype, metadata | progress)

        def save_intermediate_epoch(epoch: int) -> None:
            with atomic_write(get_epoch_directory(checkpoint.directory, epoch)) as directory:
                save_epoch(directory, epoch)

        def log_curve(record: LossRecord) -> None:
            if self.log_curve:
                self.log_curve(trainer.loss_history)

        steps_per_epoch = math.ceil(epoch_size / self.recipe.batch_size)
        advice = (
            f"in experiments.{self.run.experiment}.recipe, raise accumulation, or set "
            "gradient_checkpointing or lora"
        )
        with checkpoint.get_lock(), handle_out_of_memory(advice):
            trainer = Trainer(
                model,
                self.recipe,
                device_config,
                self.epochs,
                steps_per_epoch,
                checkpoint,
                log_curve,
                fused_step=self.train_config.fused_step and device_config.device.type == "cuda",
            )
            self._train_epochs(
                trainer, train_set, validation_set, epoch_size, save_intermediate_epoch
            )
            with atomic_write(model_directory) as directory:
                save_epoch(directory, self.epochs)
                for epoch_directory in checkpoint.directory.glob("epoch-*"):
                    shutil.copytree(epoch_directory, directory / epoch_directory.name)
            rows = (LossRecord._fields, *trainer.loss_history)
            write_text(loss_curve, "".join(",".join(map(str, row)) + "\n" for row in rows))
            checkpoint.remove()

    def _train_epochs(
        self,
        trainer: Trainer,
        train_set: Path,
        validation_set: Path,
        epoch_size: int,
        save_intermediate_epoch: Callable[[int], None],
    ) -> None:
        model, batch_size, texts = (
            trainer.model,
            self.recipe.batch_size,
            iter_training_texts(train_set),
        )
        validation = list(
            make_batches(model, iter_training_texts(validation_set), batch_size, Random(0))
        )
        for epoch in range(1, self.epochs + 1):
            epoch_texts = islice(texts, epoch_size)
            batches = make_batches(
                model, epoch_texts, batch_size, Random(f"batches {self.run.seed} {epoch}")
            )
            title = f"{self.run.name}, epoch {epoch} of {self.epochs}"
            trainer.train_epoch(batches, validation, self.train_config.validations_per_epoch, title)
            for _ in epoch_texts:  # A resumed run has not read the epochs that it had finished.
                pass
            is_epoch_end = trainer.step == epoch * trainer.steps_per_epoch
            if self.train_config.keep_epochs and is_epoch_end and epoch < self.epochs:
                save_intermediate_epoch(epoch)


def iter_training_texts(path: Path) -> Iterator[TrainingText]:
    with pq.ParquetFile(path) as file:
        for chunk in file.iter_batches(10_000, columns=list(TrainingText._fields)):
            yield from (TrainingText(**row) for row in chunk.to_pylist())

"""`hinting.json`: a saved model's task, config and training history. Reading it needs no torch."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from hinting.core.errors import HintingError
from hinting.core.fileio import write_json
from hinting.modeling.config import ModelConfig
from hinting.modeling.model_reference import download_model_file

METADATA_FILE_NAME = "hinting.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class ModelMetadata:
    task_name: str
    config: ModelConfig
    training: dict[str, Any]

    @property
    def hint_position(self) -> Any:
        """The `HintPosition` of the training hints, or `end` if there were none."""
        return self.training.get("hint_position") or "end"

    @property
    def train_threads(self) -> int | None:
        """The CPU thread count of the training, or None if it is unrecorded or there were several.

        `training["thread_counts"]` has several values if a run was resumed with another count.
        """
        thread_counts = self.training.get("thread_counts", [])
        return thread_counts[0] if len(thread_counts) == 1 else None

    @property
    def train_device(self) -> str | None:
        """`cpu` or the GPU's name, or None if it is unrecorded. Several are joined with ` + `."""
        return " + ".join(self.training.get("devices", [])) or None

    @classmethod
    def read(cls, model: str | Path) -> Self:
        """Read the metadata of `model`: a directory, a hub id or `ID@REVISION`."""
        path = Path(model, METADATA_FILE_NAME)
        if not Path(model).exists():
            path = download_model_file(str(model), METADATA_FILE_NAME)
        try:
            values = json.loads(path.read_bytes())
            if values["format"] != FORMAT_VERSION:
                raise HintingError(
                    f"{path} has format {values['format']}, but this version reads {FORMAT_VERSION}"
                )
            return cls(str(values["task"]), ModelConfig(**values["model"]), {**values["training"]})
        except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
            raise HintingError(f"{model} is not a trained model: cannot read {path}") from error

    def write(self, directory: Path) -> None:
        values = {"task": self.task_name, "model": asdict(self.config), "training": self.training}
        write_json(directory / METADATA_FILE_NAME, {"format": FORMAT_VERSION, **values})

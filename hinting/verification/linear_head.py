"""The linear head from a pair's features to its plausibility, and its file `verifier.json`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hinting.core.errors import HintingError
from hinting.core.fileio import write_text

HEAD_FILE_NAME = "verifier.json"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class LinearHead:
    encoder: str
    """The model whose features it reads: a directory, or `ID@COMMIT`."""
    bias: float
    weights: list[float]

    def compute_probabilities(self, features: NDArray[np.float32]) -> NDArray[np.float64]:
        """Map shape [count, len(weights)] to shape [count]."""
        logits = features @ np.array(self.weights) + self.bias
        return np.asarray(np.exp(-np.logaddexp(0, -logits)))

    def write_file(self, directory: Path) -> None:
        values = {"format": _FORMAT_VERSION, **asdict(self)}
        write_text(directory / HEAD_FILE_NAME, json.dumps(values) + "\n")

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        if not (path := directory / HEAD_FILE_NAME).is_file():
            raise HintingError(f"{directory} is not a verifier: it has no {HEAD_FILE_NAME}")
        try:
            values = json.loads(path.read_bytes())
            if values["format"] != _FORMAT_VERSION:
                raise ValueError(f"its format is {values['format']!r}, not {_FORMAT_VERSION}")
            weights = list(map(float, values["weights"]))
            return cls(str(values["encoder"]), float(values["bias"]), weights)
        except (ValueError, KeyError, TypeError) as error:
            raise HintingError(f"{path} is not a valid verifier: {error!r}") from error

"""The `verifiers` section of `params.yaml`."""

from dataclasses import dataclass, field
from pathlib import Path

from hinting.core.config import BaseConfig


@dataclass(frozen=True)
class VerifierConfig(BaseConfig):
    """One entry of `verifiers`.

    Attributes:
        encoder: A BERT-like model, best one that is fine-tuned for natural language inference.
        pasta: The directory with PASTA's `val_data.jsonl` and `te_data.jsonl`.
        ckbp: CKBP's `evaluation_set.csv`, or its directory.
        glucose: GLUCOSE rules, which are only scored.
        max_train: The limit on the training statements from each source.
        max_test: The limit on the statements of each test set.
    """

    encoder: str
    pasta: Path
    ckbp: Path
    glucose: Path
    max_train: int | None = field(default=None, metadata={"ge": 20})
    max_test: int | None = field(default=None, metadata={"ge": 20})

"""Writing the files that `train` reads: each example with the exact text that the model sees."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from hinting.core.datatypes import Example
from hinting.core.fileio import write_json
from hinting.data.io.parquet import read_unique_values, to_row, write_rows
from hinting.modeling.config import ModelConfig
from hinting.modeling.embeddings import add_tokens
from hinting.modeling.lineage import inherit_metadata, read_parent_metadata
from hinting.modeling.pretrained import load_hf_config, load_tokenizer
from hinting.modeling.prompts import PromptBuilder, list_special_tokens
from hinting.tasks.base import ROLE_TOKENS, Task, format_substitution_token

_CHUNK_SIZE = 10_000


class TrainingSetWriter:
    """Formats examples of `task` for the tokenizer and the input limit of `model_config`."""

    def __init__(self, task: Task, model_config: ModelConfig) -> None:
        is_encoder_decoder = load_hf_config(model_config.pretrained).is_encoder_decoder
        tokenizer = load_tokenizer(model_config.pretrained)
        self._task = task
        self._special_tokens = list_special_tokens(task, is_encoder_decoder, model_config.chat)
        # Only a model that `hinting` trained has these tokens, and a `hinting.json` to look for.
        is_fine_tuned = ROLE_TOKENS["object"] in tokenizer.get_added_vocab()
        self._parent = read_parent_metadata(model_config.pretrained) if is_fine_tuned else None
        add_tokens(tokenizer, self._special_tokens)
        self._prompts = PromptBuilder(
            task, tokenizer, is_encoder_decoder, model_config.max_input_tokens, model_config.chat
        )

    def write_examples(self, path: Path, examples: Iterable[tuple[int, Example]]) -> None:
        """Write (epoch, example) pairs to Parquet, with the columns of `TrainingText` added."""
        types = {
            "epoch": "int32",
            "input": "string",
            "target": "string",
            "unhinted_length": "int32",
        }
        write_rows(path, self._iter_rows(iter(examples)), **types)

    def write_metadata(self, path: Path, train_set_path: Path, credits: Mapping[str, Any]) -> None:
        """Write what a model must record about the training set at `train_set_path`.

        Args:
            credits: The contents of the data set's `credits.json`.
        """
        # Only the runs that use an added hint kind get its token, so that no other is retrained.
        kinds = read_unique_values(train_set_path, "hint_rewording")
        tokens = dict.fromkeys([*self._special_tokens, *map(format_substitution_token, kinds)])
        metadata = {
            "task": self._task.name,
            "special_tokens": list(tokens),
            **credits,
            "relations": read_unique_values(train_set_path, "relation"),
            "hint_position": next(iter(read_unique_values(train_set_path, "hint_position")), None),
        }
        write_json(path, inherit_metadata(metadata, self._parent) if self._parent else metadata)

    def _iter_rows(self, examples: Iterator[tuple[int, Example]]) -> Iterator[dict[str, Any]]:
        while chunk := list(islice(examples, _CHUNK_SIZE)):
            texts = self._prompts.build_training_texts([example for _, example in chunk])
            for (epoch, example), text in zip(chunk, texts, strict=True):
                yield to_row(example, epoch=epoch, **text._asdict())

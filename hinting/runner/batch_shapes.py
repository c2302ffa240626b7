"""The largest batch of an experiment, from its training set or else from its length limits."""

import heapq
import json
import math
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from hinting.core.paths import Run
from hinting.hints.config import BASELINE_VARIANT
from hinting.project.schema import PipelineConfig

_MAX_SCANNED_ROWS = 100_000


class BatchShape(NamedTuple):
    row_count: int
    input_length: int
    target_length: int


def find_augmented_run(config: PipelineConfig, name: str) -> Run | None:
    """Return a run of the experiment `name` that has a training set, with hints if possible."""
    runs = [run for run in config.runs if run.experiment == name and run.train_set_path.exists()]
    return min(runs, key=lambda run: run.variant == BASELINE_VARIANT, default=None)


def find_largest_micro_batch(config: PipelineConfig, name: str, is_padded: bool) -> BatchShape:
    """Return the shape of a micro-batch of the longest examples. This imports torch.

    Args:
        is_padded: Whether each row takes the maximum lengths. Packed rows take the mean.
    """
    from hinting.modeling.embeddings import add_tokens
    from hinting.modeling.pretrained import load_tokenizer
    from hinting.training.job import iter_training_texts

    model, recipe = config.experiments[name].model, config.experiments[name].recipe
    row_count = math.ceil(recipe.batch_size / recipe.accumulation)
    if not (run := find_augmented_run(config, name)):
        return BatchShape(row_count, model.max_input_tokens, model.max_target_tokens)
    texts = islice(iter_training_texts(run.train_set_path), _MAX_SCANNED_ROWS)
    longest = heapq.nlargest(row_count, texts, key=lambda text: len(text.input + text.target))
    tokenizer = load_tokenizer(model.pretrained)
    add_tokens(tokenizer, json.loads(run.train_metadata_path.read_bytes())["special_tokens"])

    def count_tokens(strings: list[str], limit: int) -> int:
        lengths = [min(len(token_ids), limit) for token_ids in tokenizer(strings).input_ids]
        return max(lengths) if is_padded else math.ceil(fmean(lengths))

    return BatchShape(
        len(longest),
        count_tokens([text.input for text in longest], model.max_input_tokens),
        count_tokens([text.target for text in longest], model.max_target_tokens),
    )

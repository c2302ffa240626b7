"""Checks, before any training, whatever could otherwise fail or lose data during or after it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from hinting.core.datatypes import Example
from hinting.core.errors import HintingError
from hinting.generation.config import DecodingConfig
from hinting.generation.generator import TextGenerator
from hinting.modeling.device import DeviceConfig
from hinting.modeling.model_card import write_model_card
from hinting.modeling.serialization import save_model
from hinting.modeling.task_model import TaskModel, load_model
from hinting.tasks.base import MAX_STORY_SENTENCES

_CHUNK_SIZE = 10_000


def count_truncated_targets(
    model: TaskModel, splits: Mapping[str, Sequence[Example]], allow_truncation: bool
) -> dict[str, int]:
    """Return the metrics on target lengths, in tokens.

    Raises:
        HintingError: If a target exceeds `max_target_tokens` and `allow_truncation` is false.
    """
    limit, metrics, longest = model.config.max_target_tokens, {}, (0, "")
    for name, examples in splits.items():
        lengths: list[int] = []
        for start in range(0, len(examples), _CHUNK_SIZE):
            targets = list(map(model.prompts.build_target, examples[start : start + _CHUNK_SIZE]))
            lengths += map(len, model.encode_target_texts(targets))
        metrics[f"truncated_{name}_targets"] = sum(length > limit for length in lengths)
        longest = max(longest, *zip(lengths, (example.id for example in examples), strict=True))
    if (count := sum(metrics.values())) and not allow_truncation:
        raise HintingError(
            f"{count} target(s) are longer than model.max_target_tokens, which is {limit}. "
            f"The longest, of {longest[1]}, needs {longest[0]}: raise the limit to that, "
            "or set examples.truncate_targets to true"
        )
    return {"longest_target_tokens": longest[0], **metrics}


def count_cropped_inputs(
    model: TaskModel, splits: Mapping[str, Sequence[Example]]
) -> dict[str, int]:
    """Return, for each split, the number of unhinted inputs that lack a sentence of their story.

    Such a story has more than `MAX_STORY_SENTENCES` sentences, or exceeds `max_input_tokens`.
    """
    metrics = {}
    for name, examples in splits.items():
        candidates = [e for e in examples if len(e.story.sentences) <= MAX_STORY_SENTENCES]
        complete_count = sum(
            model.prompts.count_fitting_inputs(candidates[start : start + _CHUNK_SIZE])
            for start in range(0, len(candidates), _CHUNK_SIZE)
        )
        metrics[f"cropped_{name}_inputs"] = len(examples) - complete_count
    return metrics


def check_saving_and_decoding(
    model: TaskModel, queries: Sequence[Example], device_config: DeviceConfig
) -> None:
    """Encode all `queries`, save and reload the untrained `model`, and decode the longest.

    `model` loses its weights, so that two copies of them are never in memory.
    """
    lengths = list(map(len, model.prompts.encode_inputs(queries)))
    longest = queries[lengths.index(max(lengths))]
    metadata = dict[str, object](
        data=[], recipe={}, relations=[longest.relation], hint_position=None
    )
    with TemporaryDirectory(prefix="hinting-") as directory:
        save_model(model, Path(directory), torch.bfloat16, metadata)
        write_model_card(Path(directory))
        model.hf_model.to("meta")
        reloaded = load_model(directory, device_config)
        reloaded.config = replace(reloaded.config, max_target_tokens=4)
        TextGenerator(reloaded).generate([longest, longest], DecodingConfig(allow_circular=True))

"""Tokenizing a stream of texts into batches of similar length, and collating those into tensors."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from random import Random
from typing import Any, NamedTuple

import torch
from torch import Tensor

from hinting.core.errors import HintingError
from hinting.modeling.architectures import get_capabilities
from hinting.modeling.language_model import LanguageModel, TokenIds, TrainingText, encode_texts
from hinting.training.config import OptimizationConfig
from hinting.training.packed_attention import PackedSequenceInfo

IGNORE_INDEX = -100
"""The label of a position that the loss excludes."""
_BATCHES_PER_BUCKET = 50


class TokenizedExample(NamedTuple):
    source: TokenIds
    target: TokenIds


Batch = list[TokenizedExample]


def make_batches(
    model: LanguageModel, texts: Iterable[TrainingText], batch_size: int, rng: Random
) -> Iterator[Batch]:
    """Sort each bucket of consecutive `texts` by length, and yield its batches in random order.

    The length excludes the hint, so that every hint variant of a seed gets the same batches. A
    target that exceeds `max_target_tokens` loses its end token too, or it would teach early stops.
    Another thread reads and tokenizes the next bucket, so do not use the tokenizer meanwhile.
    """
    read_bucket = partial(_read_bucket, model, iter(texts), batch_size, rng)
    with ThreadPoolExecutor(1) as executor:
        next_bucket = executor.submit(read_bucket)
        while batches := next_bucket.result():
            next_bucket = executor.submit(read_bucket)
            yield from batches


def _read_bucket(
    model: LanguageModel, texts: Iterator[TrainingText], batch_size: int, rng: Random
) -> list[Batch]:
    bucket = list(islice(texts, batch_size * _BATCHES_PER_BUCKET))
    limit = model.config.max_target_tokens
    sources = encode_texts(model.tokenizer, [text.input for text in bucket], not model.config.chat)
    targets = [ids[:limit] for ids in model.encode_target_texts([t.target for t in bucket])]
    lengths = [t.unhinted_length + len(ids) for t, ids in zip(bucket, targets, strict=True)]
    order = sorted(range(len(bucket)), key=lengths.__getitem__)
    examples = [TokenizedExample(sources[index], targets[index]) for index in order]
    batches = [examples[start : start + batch_size] for start in range(0, len(order), batch_size)]
    rng.shuffle(batches)
    return batches


def include_prompt_in_labels(
    model: LanguageModel, batch: Batch, recipe: OptimizationConfig
) -> Batch:
    """For `loss_on: all`, move all of each source but its first token into the target."""
    if recipe.loss_on == "target":
        return batch
    if model.is_encoder_decoder:
        raise HintingError(f"`loss_on: all` needs a causal model, not {model.config.pretrained}")
    return [TokenizedExample(source[:1], source[1:] + target) for source, target in batch]


def collate_padded(
    model: LanguageModel, batch: Batch, pad_to_multiple_of: int = 1
) -> tuple[dict[str, Any], Tensor]:
    """Return the model's arguments, and labels of shape [len(batch), padded_target_length]."""
    sources, targets = zip(*batch, strict=True)
    labels = model.pad_rows(targets, IGNORE_INDEX, pad_to_multiple_of)
    if model.is_encoder_decoder:
        shifted = model.pad_rows(
            _shift_right(model, targets), model.eos_token_id, pad_to_multiple_of
        )
        arguments = model.pad_inputs(sources, pad_to_multiple_of) | {"decoder_input_ids": shifted}
    else:
        sequences = [source + target[:-1] for source, target in batch]
        arguments = model.pad_inputs(sequences, pad_to_multiple_of)
        arguments["logits_to_keep"] = labels.shape[1]
    if get_capabilities(model.hf_model).full_mask:
        arguments["attention_mask"] = _expand_mask(model, arguments["attention_mask"])
    return arguments, labels


def collate_packed(model: LanguageModel, batch: Batch) -> tuple[dict[str, Any], Tensor]:
    """Return arguments for packed attention, and labels of shape [1, total_target_length]."""

    def concatenate_rows(rows: Iterable[Iterable[int]]) -> Tensor:
        return torch.tensor(
            [[value for row in rows for value in row]], device=model.hf_model.device
        )

    sources, targets = zip(*batch, strict=True)
    if model.is_encoder_decoder:
        arguments = {
            "input_ids": concatenate_rows(sources),
            "decoder_input_ids": concatenate_rows(_shift_right(model, targets)),
            "packing": PackedSequenceInfo(list(map(len, sources)), list(map(len, targets))),
        }
    else:
        sequences = [source + target[:-1] for source, target in batch]
        has_label = ([0] * (len(source) - 1) + [1] * len(target) for source, target in batch)
        arguments = {
            "input_ids": concatenate_rows(sequences),
            "position_ids": concatenate_rows(range(len(sequence)) for sequence in sequences),
            "logits_to_keep": concatenate_rows(has_label)[0].nonzero()[:, 0],
            "packing": PackedSequenceInfo([], list(map(len, sequences))),
        }
    return arguments, concatenate_rows(targets)


def _shift_right(model: LanguageModel, targets: Sequence[TokenIds]) -> list[TokenIds]:
    return [[model.decoder_start_token_id, *target[:-1]] for target in targets]


def _expand_mask(model: LanguageModel, padding_mask: Tensor) -> Tensor:
    """Turn shape [batch, length] into [batch, 1, 1 or length, length].

    `transformers` synchronizes with the device to inspect a two-dimensional mask.
    """
    mask = padding_mask.bool()[:, None, None]
    if model.is_encoder_decoder:
        return mask
    # Unmask the diagonal: softmax over a fully masked row (a left-padding token) is NaN.
    return (mask | torch.eye(mask.shape[-1], dtype=torch.bool, device=mask.device)).tril()

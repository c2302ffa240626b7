"""The features of a (story, statement) pair, from a frozen cross-encoder."""

from collections.abc import Iterator, Sequence
from functools import partial
from threading import Lock
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor
from tqdm.auto import tqdm

from hinting.core.errors import HintingError
from hinting.modeling.pretrained import load_hf_config, load_hf_model, load_tokenizer

MAX_TOKENS = 512
_TOKENS_PER_BATCH = 1024
_PAIRS_PER_CHUNK = 4096
"""Bounds the memory of the tokenizer's output."""

TextPair = tuple[str, str]
"""A story and a statement."""


class PairEncoder:
    """Runs the encoder `name` on the CPU, in fp32. It is thread-safe."""

    def __init__(self, name: str) -> None:
        hf_config = load_hf_config(name)
        if hf_config.is_encoder_decoder:
            raise HintingError(f"{name} is an encoder-decoder model, not a BERT-like encoder")
        # `AutoModel` would warn of a classifier's unused weights.
        is_classifier = "ForSequenceClassification" in str(hf_config.architectures)
        auto_class = (
            transformers.AutoModelForSequenceClassification
            if is_classifier
            else transformers.AutoModel
        )
        self._model = load_hf_model(name, auto_class).base_model
        self._tokenizer = load_tokenizer(name, requires_eos=False)
        if self._tokenizer.pad_token is None:
            raise HintingError(f"{name} has no padding token, so it is not a BERT-like encoder")
        self.feature_count: int = 3 * self._model.config.hidden_size
        self.max_tokens: int = min(MAX_TOKENS, self._model.config.max_position_embeddings)
        self._lock = Lock()  # The tokenizer and the attention modules have per-call state.
        for module in self._model.modules():
            # Of DeBERTa's attention modules, only those of v2 and v3 have this attribute.
            if hasattr(module, "pos_ebd_size"):
                hook = partial(_crop_relative_embeddings, module.pos_ebd_size)
                module.register_forward_pre_hook(hook, with_kwargs=True)

    def count_tokens(self, pairs: Sequence[TextPair]) -> list[int]:
        counts: list[int] = []
        with self._lock:
            for start in range(0, len(pairs), _PAIRS_PER_CHUNK):
                chunk = list(pairs[start : start + _PAIRS_PER_CHUNK])
                counts += map(len, self._tokenizer(chunk, verbose=False)["input_ids"])
        return counts

    def encode_pairs(self, pairs: Sequence[TextPair]) -> NDArray[np.float32]:
        """Return shape [len(pairs), feature_count], for pairs of at most `max_tokens` tokens."""
        features = np.empty((len(pairs), self.feature_count), np.float32)
        batches = list(_group_by_length(self.count_tokens(pairs)))
        with tqdm(None, "verifying", len(pairs), unit="statement", disable=len(batches) < 4) as bar:
            for indices in batches:
                with self._lock:
                    features[indices] = self._encode_batch([pairs[index] for index in indices])
                bar.update(len(indices))
        return features

    @torch.inference_mode()
    def _encode_batch(self, pairs: list[TextPair]) -> Tensor:
        """Concatenate the first token's last state, and the statement's mean in two last layers."""
        inputs = self._tokenizer(pairs, padding=True, padding_side="right", return_tensors="pt")
        states = self._model(**inputs, output_hidden_states=True).hidden_states
        is_statement = [[i == 1 for i in encoding.sequence_ids] for encoding in inputs.encodings]
        weights = torch.nn.functional.normalize(torch.tensor(is_statement).float(), p=1)[:, None]
        return torch.cat([states[-1][:, 0], *((weights @ s)[:, 0] for s in states[-2:])], dim=1)


def _group_by_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Yield the indices of batches of similar length, longest first."""
    order, start = sorted(range(len(lengths)), key=lambda index: -lengths[index]), 0
    while start < len(order):
        end = start + max(_TOKENS_PER_BATCH // lengths[order[start]], 1)
        yield order[start:end]
        start = end


def _crop_relative_embeddings(
    full_span: int, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Keep DeBERTa from projecting and scoring the relative positions that a batch cannot have."""
    module.pos_ebd_size = span = min(args[0].shape[1], full_span)
    cropped = kwargs["rel_embeddings"][full_span - span : full_span + span]
    return args, kwargs | {"rel_embeddings": cropped}

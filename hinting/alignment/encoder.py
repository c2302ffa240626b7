"""Sentence embeddings: a text encoder's last hidden states, pooled and normalized."""

from collections import defaultdict
from collections.abc import Sequence

import torch
import transformers
from torch import Tensor
from torch.nn.functional import normalize

from hinting.alignment.pooling import load_pooling_function
from hinting.core.errors import HintingError
from hinting.modeling.pretrained import load_hf_config, load_hf_model, load_tokenizer

_MAX_TOKENS = 256
"""Longer texts are truncated, as sentence-transformers does for all-MiniLM-L6-v2."""
_TOKENS_PER_BATCH = 1024
_TEXTS_PER_CHUNK = 8192
"""Bounds the memory of the tokenizer's output."""


class SentenceEncoder:
    """Embeds texts with the encoder `name`, on the CPU and in fp32."""

    def __init__(self, name: str) -> None:
        hf_config = load_hf_config(name)
        if type(hf_config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING or (
            hf_config.is_encoder_decoder
        ):
            raise HintingError(f"{name} is a {hf_config.model_type} model, not a BERT-like encoder")
        self._pool_states = load_pooling_function(name)
        self._model = load_hf_model(name, transformers.AutoModel)
        self._tokenizer = load_tokenizer(name, requires_eos=False)
        self._max_tokens = min(_MAX_TOKENS, hf_config.max_position_embeddings)

    @torch.inference_mode()
    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """Return unit vectors, shape [len(texts), hidden_size]."""
        embeddings = torch.empty(len(texts), self._model.config.hidden_size)
        for start in range(0, len(texts), _TEXTS_PER_CHUNK):
            chunk = list(texts[start : start + _TEXTS_PER_CHUNK])
            token_ids = self._tokenizer(chunk, truncation=True, max_length=self._max_tokens)
            # A batch has texts of one length, so it needs neither padding nor a mask.
            indices_by_length = defaultdict(list)
            for index, row in enumerate(token_ids["input_ids"]):
                indices_by_length[len(row)].append(index)
            for length, indices in indices_by_length.items():
                rows = torch.tensor([token_ids["input_ids"][index] for index in indices])
                batches = rows.split(_TOKENS_PER_BATCH // length)
                pooled = [self._pool_states(self._model(b).last_hidden_state) for b in batches]
                embeddings[start + torch.tensor(indices)] = normalize(torch.cat(pooled))
        return embeddings

"""Adding special tokens to a vocabulary, and their rows to a model."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import AddedToken


def add_tokens(tokenizer: Any, tokens: Sequence[str]) -> None:
    tokenizer.add_tokens([AddedToken(token, normalized=False) for token in tokens])


@torch.no_grad()
def initialize_token_rows(hf_model: Any, old_token_count: int, token_count: int) -> None:
    """Give the tokens from id `old_token_count` to `token_count` their initial weights.

    New embeddings are sampled from a normal distribution with the per-dimension mean and standard
    deviation of the existing ones. New rows of an untied LM head get the mean of the existing rows.
    """
    # T5's config reports tied weights even if the LM head is separate, as in flan-t5.
    is_tied = hf_model.get_output_embeddings().weight is hf_model.get_input_embeddings().weight
    hf_model.config.tie_word_embeddings = is_tied
    # T5 has unused rows, which resizing would remove.
    if token_count > hf_model.get_input_embeddings().num_embeddings:
        hf_model.resize_token_embeddings(token_count, mean_resizing=False)
    embeddings = hf_model.get_input_embeddings().weight
    lm_head = hf_model.get_output_embeddings().weight
    std, mean = torch.std_mean(embeddings[:old_token_count], dim=0)
    new_rows = slice(old_token_count, token_count)
    embeddings[new_rows] = mean + std * torch.randn_like(embeddings[new_rows])
    if not is_tied:
        lm_head[new_rows] = lm_head[:old_token_count].mean(dim=0)

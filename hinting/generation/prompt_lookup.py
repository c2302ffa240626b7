"""Prompt lookup decoding: speculative decoding of one sequence, with drafts from n-gram matches.

Decoding a single sequence is bound by memory bandwidth, so a few extra tokens per forward pass cost
little. Outputs often repeat spans of the input and of themselves, which supply the draft tokens.
Drafts never change the output.
"""

from typing import Any

import torch
from torch import Tensor

from hinting.core.datatypes import Example
from hinting.modeling.language_model import TokenIds
from hinting.modeling.task_model import TaskModel

_MAX_NGRAM_SIZE = 3
_DRAFT_LENGTH = 3


class PromptLookupDecoder:
    """An `IncrementalDecoder` for one input and one beam.

    Drafts are looked up in the generated tokens, then in a guess at the output (the target
    sentence in every unknown part of `example`), then in the input tokens `source`.
    """

    def __init__(self, model: TaskModel, source: TokenIds, example: Example) -> None:
        guessed_parts = dict.fromkeys(model.task.parts, example.sentence.rstrip(".!?"))
        guessed_ids = model.tokenizer.encode(
            model.task.format_output(guessed_parts | model.task.get_known_parts(example))
        )
        self._hf_model = model.hf_model
        self._generated_ids: TokenIds = []
        self._lookup_sequences = (self._generated_ids, guessed_ids, source)
        self._draft_ids: TokenIds = []
        self._draft_logits: list[Tensor] = []
        """The logits after each draft token, each of shape [1, vocab_size]."""
        self._cache: Any = None
        self._encoder_outputs = None
        if model.is_encoder_decoder:
            self._encoder_outputs = self._hf_model.get_encoder()(input_ids=self._to_tensor(source))
            source = [model.decoder_start_token_id]
        self._run_model(source)

    def reorder_cache(self, beam_indices: Tensor, same_inputs: bool) -> None:
        """Raise `NotImplementedError`: a single sequence is never reordered."""
        raise NotImplementedError("PromptLookupDecoder supports only batch_size=1 and num_beams=1")

    def decode_step(self, tokens: Tensor) -> None:
        """Append `tokens`, shape [1], and set `logits`, shape [1, vocab_size].

        A token that matches the draft needs no forward pass.
        """
        self._generated_ids.append(token := int(tokens))
        if self._draft_ids[:1] == [token]:
            del self._draft_ids[0]
            self.logits: Tensor = self._draft_logits.pop(0)
            return
        if self._draft_ids:
            self._cache.crop(-len(self._draft_ids))
        self._draft_ids = self._find_draft()
        self._run_model([token])

    def _run_model(self, tokens: TokenIds) -> None:
        """Run one forward pass over `tokens` followed by the draft."""
        input_ids, logit_count = self._to_tensor(tokens + self._draft_ids), 1 + len(self._draft_ids)
        if self._encoder_outputs is None:
            inputs = {"input_ids": input_ids, "logits_to_keep": logit_count}
        else:
            inputs = {"decoder_input_ids": input_ids, "encoder_outputs": self._encoder_outputs}
        output = self._hf_model(**inputs, cache=self._cache, use_cache=True)
        self.logits, *self._draft_logits = output.logits[0, -logit_count:].split(1)
        self._cache = output.cache

    def _find_draft(self) -> TokenIds:
        """Return the tokens that follow the longest match of a suffix of the generated tokens."""
        for ngram_size in range(_MAX_NGRAM_SIZE, 0, -1):
            suffix = self._generated_ids[-ngram_size:]
            for sequence in self._lookup_sequences:
                for end in range(ngram_size, len(sequence)):
                    if sequence[end - ngram_size : end] == suffix:
                        return sequence[end : end + _DRAFT_LENGTH]
        return []

    def _to_tensor(self, tokens: TokenIds) -> Tensor:
        return torch.tensor([tokens], device=self._hf_model.device)

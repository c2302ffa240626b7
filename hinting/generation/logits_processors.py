"""Logits processors for unconstrained decoding, template-constrained decoding and sampling."""

from collections.abc import Sequence
from random import Random
from typing import Protocol

import torch
from torch import Tensor

from hinting.generation.constraints import NO_TOKEN_ID, OutputTemplate, TemplateState
from hinting.generation.token_masks import TokenMasks
from hinting.modeling.task_model import TaskModel


class LogitsProcessor(Protocol):
    """Restricts the next token of each row (one beam of one input). It may have per-row state."""

    max_tokens: int
    """Maximum output length, including the EOS token."""

    def process_logits(self, log_probs: Tensor) -> Tensor:
        """Return `log_probs`, shape [row_count, vocab_size], with -inf for disallowed tokens.

        The argument may be modified in place.
        """

    def update_state(self, beam_indices: Tensor, tokens: Tensor) -> None:
        """Reorder and advance the per-row state after a decoding step.

        Args:
            beam_indices: Source row of each new row, shape [new_row_count].
            tokens: Token appended to each new row, shape [new_row_count].
        """


class SuppressTokensProcessor:
    """A `LogitsProcessor` that masks the tokens that the model may not generate freely."""

    def __init__(self, model: TaskModel) -> None:
        self.max_tokens = model.config.max_target_tokens
        self._suppressed_ids = torch.tensor(
            model.get_free_suppressed_token_ids(), dtype=torch.long, device=model.hf_model.device
        )

    def process_logits(self, log_probs: Tensor) -> Tensor:
        """Mask the suppressed tokens in `log_probs`, shape [row_count, vocab_size]."""
        return log_probs.index_fill_(1, self._suppressed_ids, -torch.inf)

    def update_state(self, beam_indices: Tensor, tokens: Tensor) -> None:
        """Do nothing: this processor is stateless."""


class TemplateConstraintProcessor:
    """A `LogitsProcessor` that constrains each input's output to its `OutputTemplate`."""

    def __init__(self, templates: Sequence[OutputTemplate], token_masks: TokenMasks) -> None:
        self.max_tokens = max(template.max_tokens for template in templates)
        self._token_masks = token_masks
        self._rows = [(template, TemplateState()) for template in templates]

    def process_logits(self, log_probs: Tensor) -> Tensor:
        """Mask the tokens that violate a template in `log_probs`, shape [row_count, vocab_size]."""
        constraints = [template.get_constraint(state) for template, state in self._rows]
        allowed, literal_ids, closes_part, margins = (
            torch.tensor(column, device=log_probs.device)
            for column in zip(*constraints, strict=True)
        )
        literal_columns = literal_ids.clamp(min=0)[:, None]
        # Any separator signals the end of a part, so the required one gets the best one's score.
        separator_scores = log_probs[:, self._token_masks.separator_ids].amax(1)
        literal_scores = torch.where(
            closes_part, separator_scores, log_probs.gather(1, literal_columns)[:, 0]
        )
        log_probs += self._token_masks.masks[allowed]
        if any(constraint.keyword_margin for constraint in constraints):
            is_forced = (margins > 0) & (literal_scores + margins >= log_probs.amax(1))
            log_probs.masked_fill_(is_forced[:, None], -torch.inf)
        literal_scores = torch.where(literal_ids == NO_TOKEN_ID, log_probs[:, 0], literal_scores)
        return log_probs.scatter_(1, literal_columns, literal_scores[:, None])

    def update_state(self, beam_indices: Tensor, tokens: Tensor) -> None:
        """Reorder and advance the template states. Both arguments have shape [new_row_count]."""
        rows = [self._rows[index] for index in beam_indices.tolist()]
        self._rows = [
            (template, template.get_next_state(state, token))
            for (template, state), token in zip(rows, tokens.tolist(), strict=True)
        ]


class InferredPartBranchingProcessor(TemplateConstraintProcessor):
    """Allows only the best token outside the inferred part, so that all beams differ inside it."""

    def process_logits(self, log_probs: Tensor) -> Tensor:
        """Also mask those tokens in `log_probs`, shape [row_count, vocab_size]."""
        log_probs = super().process_logits(log_probs)
        is_greedy = torch.tensor(
            [[not template.is_in_inferred_part(state)] for template, state in self._rows],
            device=log_probs.device,
        )
        is_suboptimal = log_probs < log_probs.amax(1, keepdim=True)
        return log_probs.masked_fill_(is_greedy & is_suboptimal, -torch.inf)


class SamplingProcessor:
    """A `LogitsProcessor` that samples one token per row and masks the rest, for `num_beams=1`.

    Args:
        processor: Processor that is applied before sampling.
        rngs: One random number generator per row, so that a sample does not depend on its batch.
        temperature: Softmax temperature.
    """

    def __init__(
        self, processor: LogitsProcessor, rngs: Sequence[Random], temperature: float
    ) -> None:
        self.max_tokens = processor.max_tokens
        self._processor = processor
        self._rngs = rngs
        self._temperature = temperature

    def process_logits(self, log_probs: Tensor) -> Tensor:
        """Mask all but one sampled token per row of `log_probs`, shape [row_count, vocab_size]."""
        log_probs = self._processor.process_logits(log_probs)
        cdf = (log_probs.cpu().double() / self._temperature).softmax(-1).cumsum(-1)
        uniform_samples = cdf.new_tensor([[rng.random()] for rng in self._rngs])
        sampled_ids = torch.searchsorted(cdf, uniform_samples * cdf[:, -1:], right=True)
        sampled_ids = sampled_ids.to(log_probs.device)
        masked = torch.full_like(log_probs, -torch.inf)
        return masked.scatter_(1, sampled_ids, log_probs.gather(1, sampled_ids))

    def update_state(self, beam_indices: Tensor, tokens: Tensor) -> None:
        """Update the RNGs and the inner processor. Both arguments have shape [new_row_count]."""
        self._rngs = [self._rngs[index] for index in beam_indices.tolist()]
        self._processor.update_state(beam_indices, tokens)

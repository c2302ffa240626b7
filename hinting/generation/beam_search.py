"""Beam search. Greedy decoding is the case `num_beams=1`.

The results match transformers' `generate(early_stopping=True)`. Finished inputs are removed from
the batch, so one long output does not cost computation for the other inputs. The host reads one
tensor of flags from the device in each step, however many hypotheses finish.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hinting.generation.incremental import IncrementalDecoder
from hinting.generation.logits_processors import LogitsProcessor
from hinting.generation.step_hook import run_step_hook
from hinting.generation.top_k import select_top_k
from hinting.modeling.language_model import TokenIds

_COMPACTION_THRESHOLD = 1 / 8
"""Fraction of finished inputs at which they are removed. Each removal copies the KV cache."""


class BeamHypothesis(NamedTuple):
    """A finished sequence, without its EOS token."""

    tokens: TokenIds
    score: float
    """Mean log-probability per token."""


class _FinishedBeams(NamedTuple):
    """The hypotheses that finished in one step. They stay on the device until the search ends."""

    input_indices: Tensor
    token_ids: Tensor
    """Shape [count, length], including any EOS token."""
    total_log_probs: Tensor


def run_beam_search(
    decoder: IncrementalDecoder,
    processor: LogitsProcessor,
    num_beams: int,
    stop_token_ids: Sequence[int],
) -> list[list[BeamHypothesis]]:
    """Run beam search on a batch of inputs.

    Args:
        decoder: Decoder whose `logits`, shape [batch_size, vocab_size], predict the first token.
        processor: Logits processor. Its `max_tokens` limits the output length.
        num_beams: Beam width.
        stop_token_ids: The EOS tokens, any of which finishes a hypothesis.

    Returns:
        The finished hypotheses of each input, by descending score.
    """
    input_count, device = len(decoder.logits), decoder.logits.device
    finished: list[_FinishedBeams] = []
    # These two are on the host, and have one entry for each input that is still in the batch.
    input_indices, finished_counts = torch.arange(input_count), torch.zeros(input_count).long()
    beam_scores = torch.zeros(input_count, 1, device=device)
    sequences = torch.zeros(input_count, 0, dtype=torch.long, device=device)
    stop_tokens = torch.tensor(stop_token_ids, device=device)
    candidate_count = num_beams + len(stop_token_ids)  # At least num_beams of them can continue.
    for length in range(1, processor.max_tokens + 1):
        run_step_hook()
        batch_size, beam_count = beam_scores.shape
        log_probs = processor.process_logits(decoder.logits.float().log_softmax(-1))
        log_probs, tokens = select_top_k(log_probs, candidate_count)
        beam_scores = (beam_scores.reshape(-1, 1) + log_probs).view(batch_size, -1)
        beam_scores, order = beam_scores.sort(descending=True, stable=True)
        tokens = tokens.view(batch_size, -1).gather(1, order)
        row_offsets = beam_count * torch.arange(batch_size, device=device)[:, None]
        beam_indices = order // candidate_count + row_offsets

        # The processor may allow fewer than num_beams continuations.
        is_allowed = beam_scores.isfinite()
        is_final = (tokens[..., None] == stop_tokens).any(-1) | (length == processor.max_tokens)
        can_continue = (is_allowed & ~is_final).any(1, keepdim=True)
        flags = torch.cat([(is_final & is_allowed)[:, :num_beams], can_continue], 1).cpu()
        is_finished = flags[:, :-1] & (finished_counts < num_beams)[:, None]
        if is_finished.any():
            rows, ranks = is_finished.nonzero().T
            index = rows.to(device), ranks.to(device)
            token_ids = torch.cat([sequences[beam_indices[index]], tokens[index][:, None]], 1)
            finished.append(_FinishedBeams(input_indices[rows], token_ids, beam_scores[index]))
            finished_counts += is_finished.sum(1)
        active_rows = (flags[:, -1] & (finished_counts < num_beams)).nonzero()[:, 0]
        if not len(active_rows):
            break

        next_beam_ranks = is_final.int().argsort(stable=True)[:, :num_beams]
        beam_scores, tokens, beam_indices = (
            tensor.gather(1, next_beam_ranks) for tensor in (beam_scores, tokens, beam_indices)
        )
        if batch_size - len(active_rows) >= batch_size * _COMPACTION_THRESHOLD:
            input_indices, finished_counts = (
                input_indices[active_rows],
                finished_counts[active_rows],
            )
            beam_scores, tokens, beam_indices = (
                tensor[active_rows] for tensor in (beam_scores, tokens, beam_indices)
            )
        same_inputs = beam_scores.shape == (batch_size, beam_count)
        if num_beams > 1 or not same_inputs:
            decoder.reorder_cache(beam_indices, same_inputs)
        sequences = torch.cat([sequences[beam_indices.flatten()], tokens.reshape(-1, 1)], dim=1)
        processor.update_state(beam_indices.flatten(), tokens.flatten())
        decoder.decode_step(tokens.flatten())
    return _collect_hypotheses(finished, input_count, stop_token_ids)


def _collect_hypotheses(
    finished: list[_FinishedBeams], input_count: int, stop_token_ids: Sequence[int]
) -> list[list[BeamHypothesis]]:
    hypotheses: list[list[BeamHypothesis]] = [[] for _ in range(input_count)]
    for beams in finished:
        for index, token_ids, score in zip(*(tensor.tolist() for tensor in beams), strict=True):
            output_ids = token_ids[:-1] if token_ids[-1] in stop_token_ids else token_ids
            hypotheses[index].append(BeamHypothesis(output_ids, score / len(token_ids)))
    return [sorted(group, key=lambda hypothesis: -hypothesis.score) for group in hypotheses]

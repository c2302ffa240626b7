"""Reranking of candidate inferences by their likelihood in the story under a causal LM."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from hinting.alignment.config import AlignmentConfig
from hinting.alignment.token_tree import TokenIds, TokenTree, check_tree_attention, score_trees
from hinting.core.datatypes import Example
from hinting.core.errors import HintingError, add_error_context
from hinting.modeling.device import DeviceConfig
from hinting.modeling.precision import prepare_for_inference
from hinting.modeling.pretrained import check_causal_attention, load_pretrained
from hinting.tasks.base import strip_reserved_characters
from hinting.tasks.paracomet import TEMPLATES

_TOKENS_PER_TREE = 512
_TYPICAL_LOG_PROBABILITY = -3.5
"""Per story token. Approximates the score of the following sentences during shortlisting."""


@dataclass
class _TokenizedCell:
    prefix_ids: TokenIds
    candidate_ids: dict[str, TokenIds]
    suffix_ids: TokenIds

    def build_trees(self, include_suffix: bool) -> Iterator[TokenTree]:
        suffix_ids = self.suffix_ids if include_suffix else []
        continuations = [token_ids + suffix_ids for token_ids in self.candidate_ids.values()]
        size = max(1, _TOKENS_PER_TREE * len(continuations) // sum(map(len, continuations)))
        for start in range(0, len(continuations), size):
            yield TokenTree(self.prefix_ids, continuations[start : start + size])


class Reranker:
    """Scores each query's candidates, its `references`, with the causal LM `config.reranker`."""

    def __init__(self, config: AlignmentConfig) -> None:
        self._config = config
        self.device_config = DeviceConfig.detect(config.precision)
        self._model, self._tokenizer = load_pretrained(config.reranker)
        with add_error_context("align.reranker"):
            if self._model.config.is_encoder_decoder:
                raise HintingError(f"{config.reranker} is not a causal model")
            check_causal_attention(self._model, config.reranker)
            check_tree_attention(self._model, config.reranker)
        prepare_for_inference(self._model, self.device_config)

    def select_top_candidates(self, queries: Sequence[Example]) -> list[tuple[str, ...]]:
        """Return the top `inferences_per_cell` candidates of each query, by descending score."""
        rankings = (
            sorted((-score, text) for text, score in scores.items())
            for scores in self.score_candidates(queries)
        )
        count = self._config.inferences_per_cell
        return [tuple(text for _, text in ranking[:count]) for ranking in rankings]

    def score_candidates(self, queries: Sequence[Example]) -> list[dict[str, float]]:
        """Return each candidate's mean token log-probability, over it and the following sentences.

        If `config.shortlist` is set, candidates that do not reach the shortlist are omitted.

        Raises:
            HintingError: If a story with a candidate exceeds the model's context length.
        """
        cells = list(map(self._tokenize_cell, queries))
        if shortlist := self._config.shortlist:
            large_cells = [c for c in cells if c.suffix_ids and len(c.candidate_ids) > shortlist]
            all_estimates = self._compute_scores(large_cells, estimate_suffix=True)
            for cell, estimates in zip(large_cells, all_estimates, strict=True):
                ranked = sorted(estimates, key=estimates.__getitem__, reverse=True)
                cell.candidate_ids = {text: cell.candidate_ids[text] for text in ranked[:shortlist]}
        return self._compute_scores(cells, estimate_suffix=False)

    def _tokenize_cell(self, query: Example) -> _TokenizedCell:
        sentences = [strip_reserved_characters(sentence) for sentence in query.story.sentences]
        prefix_ids, suffix_ids, *candidate_ids = self._tokenizer(
            [
                " ".join([*sentences[: query.sentence_index + 1], TEMPLATES[query.relation]]),
                "".join(f" {sentence}" for sentence in sentences[query.sentence_index + 1 :]),
                *(f" {strip_reserved_characters(inference)}." for inference in query.references),
            ],
            add_special_tokens=False,
        )["input_ids"]
        max_positions = self._model.config.max_position_embeddings
        if len(prefix_ids) + max(map(len, candidate_ids)) + len(suffix_ids) > max_positions:
            raise HintingError(
                f"story {query.story.id} exceeds the reranker's limit of {max_positions} tokens"
            )
        candidates = dict(zip(query.references, candidate_ids, strict=True))
        return _TokenizedCell(prefix_ids, candidates, suffix_ids)

    @torch.inference_mode()
    def _compute_scores(
        self, cells: Sequence[_TokenizedCell], estimate_suffix: bool
    ) -> list[dict[str, float]]:
        """Score each candidate. With `estimate_suffix`, the model does not read the suffix."""
        trees = [tree for cell in cells for tree in cell.build_trees(not estimate_suffix)]
        batch_size, log_probs = self._config.batch_size, deque[float]()
        with self.device_config.autocast():
            for start in range(0, len(trees), batch_size):
                log_probs.extend(score_trees(self._model, trees[start : start + batch_size]))
        per_suffix_token = _TYPICAL_LOG_PROBABILITY if estimate_suffix else 0
        return [
            {
                text: (log_probs.popleft() + per_suffix_token * len(cell.suffix_ids))
                / (len(token_ids) + len(cell.suffix_ids))
                for text, token_ids in cell.candidate_ids.items()
            }
            for cell in cells
        ]

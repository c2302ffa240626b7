"""The reranking job for all sampled queries, resumable from a checkpoint."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tqdm.auto import tqdm

from hinting.alignment.config import AlignmentConfig
from hinting.alignment.reranking import Reranker
from hinting.core.datatypes import Example
from hinting.modeling.checkpoint import CheckpointManager, list_source_files
from hinting.modeling.device import handle_out_of_memory, log_device
from hinting.modeling.model_reference import resolve_revision


class AlignmentJob:
    """Reranks the candidates of each query, and checkpoints the completed results."""

    def __init__(
        self, queries_by_split: Mapping[str, Sequence[Example]], config: AlignmentConfig
    ) -> None:
        self._queries_by_split = queries_by_split
        self._queries = [query for queries in queries_by_split.values() for query in queries]
        self._reranker = Reranker(config)
        self._batch_size = config.batch_size
        query_hash = hashlib.sha256()
        for query in self._queries:
            query_hash.update(repr(query).encode())
        log_device(self._reranker.device_config)
        precision = self._reranker.device_config.precision
        checkpoint_key = (
            config,
            resolve_revision(config.reranker),
            precision,
            query_hash.hexdigest(),
        )
        self.checkpoint = CheckpointManager(
            "align", checkpoint_key, [Path(config.reranker), *list_source_files(__name__)]
        )

    def run(self) -> dict[str, list[Example]]:
        """Rerank the queries that the checkpoint lacks, and return all examples by split name."""
        completed: list[tuple[str, ...]] = self.checkpoint.load() or []
        total, advice = len(self._queries), "lower align.batch_size, or choose a smaller reranker"
        progress = tqdm(None, "reranking", total, initial=len(completed), unit="cell")
        with handle_out_of_memory(advice), progress:
            for start in range(len(completed), total, self._batch_size):
                queries = self._queries[start : start + self._batch_size]
                completed.extend(self._reranker.select_top_candidates(queries))
                progress.update(len(queries))
                self.checkpoint.save_if_due(lambda: completed)
        top_inferences = iter(completed)
        return {
            split: [replace(query, references=next(top_inferences)) for query in queries]
            for split, queries in self._queries_by_split.items()
        }

"""Cluster bootstrap that resamples whole stories, as the items of one story are correlated."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from hinting.core.config import BaseConfig, bounded_field
from hinting.evaluation.predictions import Prediction

MIN_STORIES = 10
"""With fewer stories the bootstrap underestimates the variance, so resampled scores are NaN."""
_CHUNK_ELEMENTS = 2**21
"""The maximum number of resampling weights per chunk, which bounds memory usage."""

Score = NDArray[np.float64]
"""Shape [1 + resamples]: the metric on the original items, then on each bootstrap resample."""
Scores = dict[str, Score]


@dataclass(frozen=True)
class BootstrapSampler(BaseConfig):
    """Computes a metric on the original items and on `resamples` seeded resamples of stories."""

    resamples: int = bounded_field(ge=0, le=100_000)
    seed: int = bounded_field(ge=0)

    def resample_metric(
        self,
        predictions: Sequence[Prediction],
        statistics: Sequence[Sequence[float]],
        metric: Callable[[list[float]], float],
    ) -> Score:
        """Evaluate `metric` on the sums of `statistics`, for the original items and each resample.

        The resamples depend only on the story ids and `seed`, so scores of different systems on
        the same stories are paired.

        Args:
            predictions: The items, of which only the story ids are used.
            statistics: Additive statistics, shape [len(predictions), statistic_count].
            metric: Maps the summed statistics, shape [statistic_count], to a score.

        Returns:
            An array of shape [1 + resamples].
        """
        story_ids, story_indices = np.unique(
            [prediction.example.story.id for prediction in predictions], return_inverse=True
        )
        story_sums = np.zeros((len(story_ids), len(statistics[0])))
        np.add.at(story_sums, story_indices, statistics)
        arguments = len(story_ids), self.resamples, self.seed
        is_cacheable = len(story_ids) * self.resamples <= _CHUNK_ELEMENTS
        chunks = _get_cached_weights(*arguments) if is_cacheable else _iter_weights(*arguments)
        values = [metric(row) for weights in chunks for row in (weights @ story_sums).tolist()]
        score = np.full(1 + self.resamples, np.nan)
        score[: len(values)] = values
        return score

    def resample_mean(
        self, predictions: Sequence[Prediction], values: Sequence[float | None], scale: float = 1
    ) -> Score:
        """Bootstrap `scale` times the mean of the `values` that are not None, or NaN if none is."""
        statistics = [(0, 0) if value is None else (value, 1) for value in values]
        return self.resample_metric(
            predictions, statistics, lambda sums: scale * sums[0] / sums[1] if sums[1] else np.nan
        )


NO_RESAMPLES = BootstrapSampler(resamples=0, seed=0)


def _iter_weights(story_count: int, resamples: int, seed: int) -> Iterator[NDArray[np.float64]]:
    """Yield chunks of shape [rows, story_count]: a row of ones, then each resample's counts."""
    yield np.ones((1, story_count))
    if story_count < MIN_STORIES:
        return
    rng, chunk_size = np.random.default_rng(seed), max(_CHUNK_ELEMENTS // story_count, 1)
    for start in range(0, resamples, chunk_size):
        row_count = min(chunk_size, resamples - start)
        yield rng.multinomial(story_count, [1 / story_count] * story_count, row_count).astype(float)


@lru_cache(maxsize=32)
def _get_cached_weights(
    story_count: int, resamples: int, seed: int
) -> Iterable[NDArray[np.float64]]:
    return list(_iter_weights(story_count, resamples, seed))

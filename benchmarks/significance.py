"""Simulate the paired test's false positive rate and power: `python -m benchmarks.significance`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from hinting.core.markdown import format_table
from hinting.evaluation.statistics.significance import ALPHA, MeanVariance
from hinting.reporting.regressions import ALPHA as GATE_ALPHA

SEED_COUNTS = (2, 3, 4, 8, 20)
STORY_COUNT = 60
_RESAMPLE_COUNT = 200
_BATCH_SIZE = 50


class Noise(NamedTuple):
    """The standard deviation of each offset in the difference between two systems, in points."""

    seed: float = 0
    story: float = 0
    item: float = 0
    """One offset for each story under each seed."""


NOISE_MODELS = {
    "seeds": Noise(seed=1),
    "stories": Noise(story=4),
    "both": Noise(1, 4),
    "items": Noise(item=6),
    "seeds and items": Noise(seed=1, item=6),
    "stories and items": Noise(story=4, item=6),
    "both, and items": Noise(1, 4, 6),
}


def simulate_differences(
    rng: np.random.Generator, noise: Noise, shape: tuple[int, ...], story_count: int = STORY_COUNT
) -> tuple[np.ndarray, np.ndarray]:
    """Return differences with a true mean of 0, shape [..., seed_count], and their resamples."""
    scores = rng.normal(0, noise.item, (*shape, story_count))
    scores += rng.normal(0, noise.seed, (*shape, 1))
    scores += rng.normal(0, noise.story, (*shape[:-1], 1, story_count))
    counts = rng.multinomial(story_count, [1 / story_count] * story_count, _RESAMPLE_COUNT)
    return scores.mean(-1), scores @ (counts.T / story_count)


def simulate_rejection_rate(
    noise: Noise,
    seed_count: int,
    trial_count: int = 4000,
    effect: float = 0,
    family_size: int = 1,
    story_count: int = STORY_COUNT,
    is_gate: bool = False,
) -> float:
    """Return the share of families in which Holm's first step finds a significant difference."""
    rng, rejections = np.random.default_rng(0), []
    alpha = (2 * GATE_ALPHA if is_gate else ALPHA) / family_size
    for start in range(0, trial_count, _BATCH_SIZE):
        shape = min(_BATCH_SIZE, trial_count - start), family_size, seed_count
        values, resamples = simulate_differences(rng, noise, shape, story_count)
        margins = MeanVariance.from_samples(values, resamples, story_count).compute_margin(alpha)
        means = values.mean(-1) + effect
        rejections.append(((-means if is_gate else abs(means)) > margins).any(-1))
    return float(np.concatenate(rejections).mean())


def print_table(title: str, rows: Mapping[str, Callable[[int], float]]) -> None:
    cells = [[name, *(f"{rate(n):.1%}" for n in SEED_COUNTS)] for name, rate in rows.items()]
    print(format_table([title, *(f"{n} seeds" for n in SEED_COUNTS)], cells, 1), end="\n\n")


def main() -> None:
    rates = {name: partial(simulate_rejection_rate, noise) for name, noise in NOISE_MODELS.items()}
    rate = rates["both, and items"]
    print_table(
        "false alarms, with noise from",
        rates
        | {"stories, of which there are 10": partial(rates["stories"], story_count=10)}
        | {"both, in any of 4 configurations": partial(rates["both"], family_size=4)},
    )
    print_table("power", {f"{effect} points": partial(rate, effect=effect) for effect in (2, 3, 5)})
    print_table(
        "the gate fails",
        {
            f"no effect, {count} changed": partial(rates["seeds"], family_size=count, is_gate=True)
            for count in (1, 2, 3)
        }
        | {f"a loss of {n} points": partial(rate, effect=-n, is_gate=True) for n in (5, 20)},
    )


if __name__ == "__main__":
    main()

"""The `align` section of `params.yaml`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from hinting.core.config import BaseConfig, Precision, bounded_field

AlignmentMethod = Literal["heuristic", "dense"]
METHODS: tuple[AlignmentMethod, ...] = get_args(AlignmentMethod)
DEFAULT_METHOD: AlignmentMethod = "heuristic"


def get_align_method(experiment: Mapping[str, Any], default: AlignmentMethod) -> AlignmentMethod:
    """Return the method of one item of `experiments`. `default` is `align.method`."""
    return experiment.get("align_method") or default


@dataclass(frozen=True)
class DenseConfig(BaseConfig):
    """The parameters that only dense alignment uses."""

    encoder: str = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
    events_per_sentence: int = field(default=30, metadata={"ge": 1})
    temperature: float = field(default=0.15, metadata={"ge": 0.03})
    """Of the softmax that converts the events' similarities to their inferences' weights."""
    lexical_weight: float = field(default=0.5, metadata={"ge": 0, "le": 1})
    """The share of a candidate's consensus that comes from its lemmas, not from its embedding."""
    recall_weight: float = field(default=0.8, metadata={"ge": 0, "le": 1})
    """The weight of recall against precision in the lemmas' overlap. 0.5 gives their cosine."""
    story_weight: float = field(default=0.1, metadata={"ge": 0})
    """The weight of a candidate's similarity to the story. Its consensus has a weight of 1."""


@dataclass(frozen=True)
class AlignmentConfig(BaseConfig):
    """Retrieval and reranking parameters. A cell is a (sentence, relation) pair of a story."""

    reranker: str
    precision: Precision
    seed: int
    cells_per_story: int | Literal["all"]
    max_stories: int | None = bounded_field(ge=1)
    events_per_sentence: int = bounded_field(ge=1)
    inferences_per_cell: int = bounded_field(ge=1)
    shortlist: int | None = bounded_field(ge=1)
    batch_size: int = field(default=1, metadata={"ge": 1, "le": 256})
    """The token trees in one forward pass. A cell has one for every 512 tokens of candidates."""
    validation_events: int = field(default=0, metadata={"ge": 0})
    """The number of ATOMIC events on which the labels are scored."""
    test_events: int = field(default=0, metadata={"ge": 0})
    """The number of ATOMIC events that no method retrieves, on which the models are scored."""
    # `repr` identifies the heuristic's checkpoints, which these two do not affect.
    method: AlignmentMethod = field(default=DEFAULT_METHOD, repr=False)
    """The method of the experiments that have no `align_method`."""
    dense: DenseConfig = field(default_factory=DenseConfig, repr=False)

    def __post_init__(self) -> None:
        if self.cells_per_story != "all" and self.cells_per_story < 1:
            raise ValueError(
                f"cells_per_story must be at least 1, or `all`, got {self.cells_per_story}"
            )
        if self.shortlist is not None and self.shortlist < self.inferences_per_cell:
            raise ValueError(
                "shortlist must be at least inferences_per_cell, or null, got "
                f"shortlist={self.shortlist} and inferences_per_cell={self.inferences_per_cell}"
            )

    @property
    def max_cells(self) -> int | None:
        """`cells_per_story`, with None for `all`."""
        return None if self.cells_per_story == "all" else self.cells_per_story

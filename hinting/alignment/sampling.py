"""The heuristic's sampling of cells and their candidates, before the expensive reranking."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice

from hinting.alignment.cells import build_example, iter_story_splits, shuffle_cells
from hinting.alignment.config import AlignmentConfig
from hinting.alignment.retrieval import EventIndex, Terms
from hinting.core.datatypes import Example, Story
from hinting.data.readers.atomic import AtomicEvent, normalize_inference
from hinting.data.splits import LeakageFilter

_MIN_MATCHED_SENTENCES = 2


@dataclass(frozen=True, slots=True)
class AlignmentQuery:
    """A sentence of a story and a relation, with the retrieved candidate inferences."""

    story: Story
    sentence_index: int
    relation: str
    candidates: tuple[str, ...]

    def to_example(self, inferences: tuple[str, ...]) -> Example:
        """Return the example for this query, with `inferences` as its references."""
        return build_example(self.story, self.sentence_index, self.relation, inferences)


def sample_queries(
    stories: Iterable[Story],
    event_index: EventIndex,
    listed_splits: Mapping[str, str],
    gold_stories: LeakageFilter,
    config: AlignmentConfig,
) -> tuple[dict[str, list[AlignmentQuery]], Counter[str]]:
    """Sample up to `config.cells_per_story` queries from each story of `iter_story_splits`.

    Returns:
        The queries of the `train` and `validation` splits, and counts of the aligned and dropped
        stories, the sentences and the candidates.
    """
    queries_by_split: dict[str, list[AlignmentQuery]] = {"train": [], "validation": []}
    counts = Counter[str]()
    for story, split in iter_story_splits(stories, listed_splits, gold_stories, counts):
        sentence_terms = event_index.extract_terms(story)
        matched_count = sum(map(event_index.has_candidate, sentence_terms))
        counts.update(sentences=len(sentence_terms), matched_sentences=matched_count)
        cells = shuffle_cells(story, config.seed)
        queries = _iter_nonempty_queries(story, cells, sentence_terms, event_index, config)
        sampled_queries = list(islice(queries, config.max_cells))
        if matched_count < _MIN_MATCHED_SENTENCES or not sampled_queries:
            counts["dropped_unmatched_stories"] += 1
            continue
        counts.update(
            aligned_stories=1, candidates=sum(len(query.candidates) for query in sampled_queries)
        )
        queries_by_split[split] += sampled_queries
    return queries_by_split, counts


def iter_item_queries(
    items: Iterable[Example], event_index: EventIndex, config: AlignmentConfig
) -> Iterator[AlignmentQuery]:
    """Yield the query for the cell of each of `items` that has candidates."""
    for item in items:
        cells, terms = [(item.sentence_index, item.relation)], event_index.extract_terms(item.story)
        yield from _iter_nonempty_queries(item.story, cells, terms, event_index, config)


def _iter_nonempty_queries(
    story: Story,
    cells: Iterable[tuple[int, str]],
    sentence_terms: list[Terms],
    event_index: EventIndex,
    config: AlignmentConfig,
) -> Iterator[AlignmentQuery]:
    @cache
    def retrieve_events(index: int) -> list[AtomicEvent]:
        return event_index.retrieve_top_k(sentence_terms[index], config.events_per_sentence)

    for index, relation in cells:
        unique_inferences: dict[str, str] = {}
        for event in retrieve_events(index):
            for inference in event.inferences[relation]:
                unique_inferences.setdefault(normalize_inference(inference), inference)
        if unique_inferences:
            yield AlignmentQuery(story, index, relation, tuple(unique_inferences.values()))

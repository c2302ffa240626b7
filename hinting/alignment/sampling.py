"""The heuristic's sampling of cells and their candidates, before the expensive reranking.

A query is an example whose references are the retrieved candidates.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import islice

from hinting.alignment.cells import iter_story_splits, shuffle_cells
from hinting.alignment.config import AlignmentConfig
from hinting.alignment.retrieval import EventIndex
from hinting.core.datatypes import Example, Story
from hinting.data.readers.atomic import AtomicEvent, normalize_inference
from hinting.data.splits import LeakageFilter

_MIN_MATCHED_SENTENCES = 2


def sample_queries(
    stories: Iterable[Story],
    event_index: EventIndex,
    listed_splits: Mapping[str, str],
    gold_stories: LeakageFilter,
    config: AlignmentConfig,
) -> tuple[dict[str, list[Example]], Counter[str]]:
    """Sample up to `config.cells_per_story` queries from each story of `iter_story_splits`.

    Returns:
        The queries of the `train` and `validation` splits, and counts of the aligned and dropped
        stories, the sentences and the candidates.
    """
    queries_by_split: dict[str, list[Example]] = {"train": [], "validation": []}
    counts = Counter[str]()
    for story, split in iter_story_splits(stories, listed_splits, gold_stories, counts):
        sentence_terms = event_index.extract_terms(story)
        matched_count = sum(map(event_index.has_candidate, sentence_terms))
        counts.update(sentences=len(sentence_terms), matched_sentences=matched_count)
        queries = iter_item_queries(shuffle_cells(story, config.seed), event_index, config)
        sampled_queries = list(islice(queries, config.max_cells))
        if matched_count < _MIN_MATCHED_SENTENCES or not sampled_queries:
            counts["dropped_unmatched_stories"] += 1
            continue
        counts.update(
            aligned_stories=1, candidates=sum(len(query.references) for query in sampled_queries)
        )
        queries_by_split[split] += sampled_queries
    return queries_by_split, counts


def iter_item_queries(
    cells: Iterable[Example], event_index: EventIndex, config: AlignmentConfig
) -> Iterator[Example]:
    """Yield the query for each of `cells` that has candidates."""

    @cache
    def retrieve_events(story: Story, index: int) -> list[AtomicEvent]:
        terms = event_index.extract_terms(story)[index]
        return event_index.retrieve_top_k(terms, config.events_per_sentence)

    for cell in cells:
        unique_inferences: dict[str, str] = {}
        for event in retrieve_events(cell.story, cell.sentence_index):
            for inference in event.inferences[cell.relation]:
                unique_inferences.setdefault(normalize_inference(inference), inference)
        if unique_inferences:
            yield replace(cell, references=tuple(unique_inferences.values()))

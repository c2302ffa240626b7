from dataclasses import replace

import pytest

from hinting.alignment.config import AlignmentConfig
from hinting.alignment.held_out import split_events
from hinting.alignment.retrieval import EventIndex
from hinting.alignment.sampling import iter_item_queries
from hinting.core.errors import HintingError
from hinting.data.readers.atomic import AtomicEvent, read_atomic
from hinting.evaluation import label_quality
from hinting.tasks.paracomet import TEMPLATES
from hinting.text.lexicon import Lexicon
from tests.utils.tiny_models import SAMPLE

CONFIG = AlignmentConfig("unused", "fp32", 0, 2, None, 10, 5, None)


def build_event(text, inference):
    return AtomicEvent(text, dict.fromkeys(TEMPLATES, (inference,)))


EVENTS = [build_event(f"PersonX gives PersonY's dog {n} bones", f"answer {n}") for n in range(20)]


def hold_out(events, validation_count, test_count):
    config = replace(CONFIG, validation_events=validation_count, test_events=test_count)
    return split_events(events, config)


def get_answers(events):
    return {event.inferences["xWant"] for event in events}


def test_split_events_keeps_every_event_by_default():
    events = read_atomic(SAMPLE / "atomic.csv").records
    assert split_events(events, CONFIG) == (events, events, [], [])


def test_split_events_hides_references_from_the_index():
    splits = hold_out(EVENTS, 4, 6)
    validation, test = ({item.references for item in items} for items in splits[2:])
    assert (len(validation), len(test), len(validation | test)) == (4, 6, 10)
    assert get_answers(splits.train) == get_answers(EVENTS) - test
    assert get_answers(splits.validation_index) == get_answers(EVENTS) - test - validation
    assert len({item.id for item in splits.test}) == 6 * CONFIG.cells_per_story
    assert all(item.sentence.startswith("Alex gives Riley's dog") for item in splits.test)


def test_split_events_depends_on_neither_order_nor_the_other_size():
    splits = hold_out(EVENTS, 4, 6)
    assert hold_out(EVENTS[::-1], 0, 6).test == splits.test
    assert hold_out(EVENTS[::-1], 4, 0).validation == splits.validation


def test_split_events_removes_case_variants_and_holds_out_no_blank():
    variants = [replace(event, text=event.text.upper()) for event in EVENTS]
    blanks = [build_event(f"PersonX eats {n} ___", "blank") for n in range(20)]
    splits = hold_out([*variants, *EVENTS, *blanks], 0, 10)
    assert len(splits.train) == 40
    assert get_answers(splits.train).isdisjoint(item.references for item in splits.test)
    with pytest.raises(HintingError, match="test_events=10 may hold out at most 10 events"):
        hold_out([*variants, *EVENTS, *blanks], 1, 10)


def test_heuristic_queries_have_only_other_events_inferences(wordnet):
    splits = hold_out(EVENTS, 4, 0)
    index = EventIndex(splits.validation_index, Lexicon(wordnet))
    queries = list(iter_item_queries(splits.validation, index, CONFIG))
    for query, item in zip(queries, splits.validation, strict=True):
        assert replace(query, references=item.references) == item
        assert item.references[0] not in query.references


def test_score_labels_scores_only_the_training_target(wordnet, monkeypatch):
    monkeypatch.setattr(label_quality, "WordNet", lambda: wordnet)
    items = hold_out(EVENTS, 2, 0).validation
    labels = [items[0], replace(items[1], references=("other", *items[1].references))]
    assert label_quality.score_labels(labels, items) == {
        "label_items": 4,
        "label_coverage": 50,
        "label_meteor": 46.88,  # An exact match of two words scores 1 - 0.5 / 2**3.
        "label_rougeL": 50,
    }
    assert label_quality.score_labels([], items) == {"label_items": 4, "label_coverage": 0}

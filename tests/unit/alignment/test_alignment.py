from dataclasses import replace

import pytest
from rouge_score.rouge_scorer import RougeScorer

from hinting.alignment.config import AlignmentConfig
from hinting.alignment.reranking import Reranker
from hinting.alignment.retrieval import EventIndex
from hinting.alignment.sampling import sample_queries
from hinting.core.datatypes import Story
from hinting.data.readers.atomic import AtomicEvent, read_atomic
from hinting.data.readers.rocstories import read_stories
from hinting.data.splits import LeakageFilter
from hinting.modeling.pretrained import load_pretrained
from hinting.tasks.paracomet import TEMPLATES
from hinting.text.lexicon import Lexicon
from tests.utils.tiny_models import SAMPLE

CONFIG = AlignmentConfig("unused", "fp32", 0, 1, None, 10, 5, None)


@pytest.fixture(scope="module")
def event_index(wordnet):
    return EventIndex(read_atomic(SAMPLE / "atomic.csv").records, Lexicon(wordnet))


@pytest.fixture(scope="module")
def stories():
    return read_stories(SAMPLE / "rocstories.csv").records


def sample_with_overrides(stories, event_index, paracomet_examples=(), splits=None, **overrides):
    held_out = LeakageFilter(paracomet_examples)
    return sample_queries(
        stories, event_index, splits or {}, held_out, replace(CONFIG, **overrides)
    )


def test_retrieve_top_k_ranks_content_word_matches_by_rouge(event_index, stories):
    def join_terms(terms):
        return " ".join(word for word, _ in terms)

    rouge = RougeScorer(["rouge1"])
    for sentence in (terms for story in stories[:10] for terms in event_index.extract_terms(story)):
        retrieved = event_index.retrieve_top_k(sentence, 1000)
        texts = [
            join_terms(event_index.extract_terms(Story("", (event.text,)))[0])
            for event in retrieved
        ]
        scores = [
            round(rouge.score(event_text, join_terms(sentence))["rouge1"].fmeasure, 9)
            for event_text in texts
        ]
        assert scores == sorted(scores, reverse=True)
        assert bool(retrieved) == event_index.has_candidate(sentence)


def test_retrieve_top_k_ignores_names_and_function_words(wordnet):
    texts = ["PersonX marks the papers", "PersonX bakes PersonY a pie", "PersonX bakes the cake"]
    index = EventIndex([AtomicEvent(text, {}) for text in texts], Lexicon(wordnet))
    first_terms, second_terms = index.extract_terms(
        Story("s", ("Mark baked the cakes.", "It was for the Marks."))
    )
    assert [event.text for event in index.retrieve_top_k(first_terms, 10)] == [texts[2], texts[1]]
    assert index.retrieve_top_k(second_terms, 10) == []


def test_sample_queries_drops_and_counts_gold_test_and_unmatched_stories(
    event_index, stories, paracomet_examples
):
    unmatched_story = Story(
        "odd", ("Quarks hadronize.", "Amara burned the pancake.", "Gluons radiate.")
    )
    splits = {stories[0].id: "test", stories[1].id: "validation", stories[2].id: "train"}
    queries, counts = sample_with_overrides(
        [*stories[:3], paracomet_examples[0].story, unmatched_story],
        event_index,
        paracomet_examples,
        splits,
    )
    assert {split: [query.story for query in sampled] for split, sampled in queries.items()} == {
        "validation": [stories[1]],
        "train": [stories[2]],
    }
    assert [counts[f"dropped_{reason}_stories"] for reason in ("gold", "test", "unmatched")] == [
        1,
        1,
        1,
    ]


def test_sample_queries_is_independent_of_other_stories(event_index, stories):
    def sample_query_set(stories, count):
        queries = sample_with_overrides(stories, event_index, cells_per_story=count)[0]
        return {query for split in queries.values() for query in split}

    assert (
        sample_query_set(stories[5:10], 1)
        < sample_query_set(stories[:10], 2)
        < sample_query_set(stories[:10], "all")
    )


@pytest.mark.parametrize("batch_size", [1, 3])
@pytest.mark.parametrize("shortlist", [None, 5])
def test_reranker_scores_match_one_forward_pass_per_candidate(
    tiny_models, event_index, stories, shortlist, batch_size
):
    config = replace(CONFIG, shortlist=shortlist, batch_size=batch_size)
    reranker = Reranker(replace(config, reranker=str(tiny_models / "gpt2")))
    hf_model, tokenizer = load_pretrained(str(tiny_models / "gpt2"))
    queries = sample_with_overrides(stories[:8], event_index)[0]["train"]
    assert any(len(query.references) > 5 for query in queries)
    results = reranker.score_candidates(queries), reranker.select_top_candidates(queries)
    for query, scores, top_candidates in zip(queries, *results, strict=True):
        before, after = (
            query.story.sentences[: query.sentence_index + 1],
            query.story.sentences[query.sentence_index + 1 :],
        )
        prefix = " ".join([*before, TEMPLATES[query.relation]])
        for inference, score in scores.items():
            tokens = tokenizer(" ".join([prefix, f"{inference}.", *after]), return_tensors="pt")
            labels = tokens["input_ids"].clone()
            labels[:, : len(tokenizer(prefix)["input_ids"])] = -100
            loss = hf_model(tokens["input_ids"], labels=labels).loss
            assert score == pytest.approx(-loss.item(), abs=1e-4)
        assert [scores[text] for text in top_candidates] == sorted(scores.values(), reverse=True)[
            :5
        ]

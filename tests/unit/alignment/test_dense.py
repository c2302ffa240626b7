from dataclasses import replace

import pytest
import torch
import transformers
from torch.nn.functional import normalize

from hinting.alignment import dense, encoder
from hinting.alignment.cells import build_example
from hinting.alignment.config import AlignmentConfig, DenseConfig
from hinting.alignment.dense import DenseAligner, mask_people
from hinting.alignment.encoder import SentenceEncoder
from hinting.core.datatypes import Story
from hinting.core.errors import HintingError
from hinting.data.readers.atomic import AtomicEvent, read_atomic
from hinting.data.readers.rocstories import read_stories
from hinting.data.splits import LeakageFilter
from hinting.tasks.paracomet import TEMPLATES
from hinting.text.lexicon import Lexicon, tokenize_words
from tests.utils.tiny_models import SAMPLE

CONFIG = AlignmentConfig("unused", "fp32", 0, 1, None, 10, 5, None)


class BagOfWordsEncoder:
    """Has a dimension for each word, so that the expected similarities are evident."""

    def __init__(self, name):
        self.vocabulary = {}

    def embed_texts(self, texts):
        embeddings = torch.zeros(len(texts), 64)
        for row, text in enumerate(texts):
            for word in tokenize_words(text.lower()):
                embeddings[row, self.vocabulary.setdefault(word, len(self.vocabulary))] = 1
        return normalize(embeddings)


def build_event(text, *inferences):
    return AtomicEvent(text, dict.fromkeys(TEMPLATES, ()) | {"xWant": inferences})


@pytest.fixture
def label_sentence(wordnet, monkeypatch):
    monkeypatch.setattr(dense, "SentenceEncoder", BagOfWordsEncoder)

    def label_sentence(events, *sentences, relation="xWant", allowed_events=None, **options):
        config = replace(CONFIG, dense=DenseConfig(**options))
        cell = build_example(Story("id", sentences), 0, relation)
        examples = DenseAligner(events, Lexicon(wordnet), config).label_cells(
            [cell], allowed_events
        )
        return examples[0].references if examples else None

    return label_sentence


def test_mask_people_replaces_names_pronouns_and_variables():
    assert mask_people("Ana gave her dog to Mark's son.", {"ana", "mark"}) == (
        mask_people("PersonX gave PersonX dog to PersonY's son")
    )
    assert mask_people("The herd is here.") == "The herd is here"


def test_retrieval_matches_a_name_with_a_variable(label_sentence):
    events = [build_event("PersonX bakes", "to eat"), build_event("the alex bakes", "to sell")]
    assert label_sentence(events, "Alex bakes.", events_per_sentence=1) == ("to eat",)


@pytest.mark.parametrize("lexical_weight", [0, 1])
def test_consensus_outranks_the_nearest_events_outlier(label_sentence, lexical_weight):
    events = [
        build_event("PersonX bakes bread", "sing loudly"),
        build_event("PersonX bakes good bread", "eat bread"),
        build_event("PersonX bakes fresh bread", "eat bread slowly", "eat it"),
    ]
    options = {"lexical_weight": lexical_weight, "recall_weight": 0.5, "story_weight": 0}
    labels = label_sentence(events, "Alex bakes bread.", temperature=1, **options)
    assert (labels[0], labels[-1]) == ("eat bread", "sing loudly")
    labels = label_sentence(events, "Alex bakes bread.", temperature=0.03, **options)
    assert labels[0] == "sing loudly"


@pytest.mark.parametrize(("recall_weight", "expected"), [(0.5, "to eat"), (1, "to eat warm bread")])
def test_recall_weight_favors_a_longer_label(label_sentence, recall_weight, expected):
    inferences = ["to eat", "to eat warm bread", "to eat soup", "to eat rice", "to slice bread"]
    events = [build_event("PersonX bakes", *inferences)]
    options = {"lexical_weight": 1, "story_weight": 0, "recall_weight": recall_weight}
    assert label_sentence(events, "Alex bakes.", **options)[0] == expected


def test_lexical_consensus_counts_inflections_as_one_word(label_sentence):
    events = [build_event("PersonX bakes", "dance", "eats", "eating")]
    assert label_sentence(events, "Alex bakes.", lexical_weight=0)[0] == "dance"
    assert label_sentence(events, "Alex bakes.", lexical_weight=1)[-1] == "dance"


@pytest.mark.parametrize("word", ["cake", "pie"])
def test_other_sentences_decide_between_equal_candidates(label_sentence, word):
    events = [build_event("PersonX bakes", "eat cake", "eat pie")]
    assert label_sentence(events, "Alex bakes.", f"It is a {word}.")[0] == f"eat {word}"


def test_labels_are_distinct_and_limited(label_sentence):
    events = [build_event("PersonX bakes", "Eat", *"abcdef"), build_event("PersonX cooks", "eat!")]
    assert label_sentence(events, "Alex bakes.", story_weight=0) == ("Eat", "a", "b", "c", "d")


def test_cell_without_candidates_is_dropped(label_sentence):
    events = [build_event("PersonX bakes", "to eat")]
    assert label_sentence(events, "Alex bakes.", relation="oReact") is None


def test_allowed_events_hide_the_others(label_sentence):
    events = [build_event("PersonX bakes", "to eat"), build_event("PersonX runs", "to rest")]
    assert label_sentence(events, "Alex bakes.", allowed_events=events[1:]) == ("to rest",)


def test_label_stories_drops_test_stories_and_ignores_order(
    tiny_models, wordnet, paracomet_examples, monkeypatch
):
    config = replace(CONFIG, cells_per_story=2, dense=DenseConfig(str(tiny_models / "bert")))
    events = read_atomic(SAMPLE / "atomic.csv").records
    stories = read_stories(SAMPLE / "rocstories.csv").records
    gold = LeakageFilter(paracomet_examples)
    usable = [story for story in stories if story not in gold]
    arguments = {usable[0].id: "test", usable[1].id: "validation"}, gold
    labels, counts = DenseAligner(events, Lexicon(wordnet), config).label_stories(
        stories, *arguments
    )
    train, validation = ({item.story for item in items} for items in labels.values())
    assert train | validation == set(usable[1:])
    assert usable[1] in validation - train
    assert (counts["aligned_stories"], counts["dropped_test_stories"]) == (len(usable) - 1, 1)
    assert sum(map(len, labels.values())) + counts["dropped_empty_cells"] == 2 * len(usable[1:])

    monkeypatch.setattr(dense, "_STORIES_PER_CHUNK", 7)
    aligner = DenseAligner(events[::-1], Lexicon(wordnet), config)
    assert set(aligner.label_stories(stories[::-1], *arguments)[0]["train"]) == set(labels["train"])
    assert aligner.label_cells([]) == []


def test_encoder_matches_masked_mean_pooling(tiny_models, monkeypatch):
    monkeypatch.setattr(encoder, "_TEXTS_PER_CHUNK", 3)
    monkeypatch.setattr(encoder, "_TOKENS_PER_BATCH", 64)
    texts = ["to eat", "a long story " * 100, "", "to eat", "the team wins the game"]
    name = str(tiny_models / "bert")
    batch = transformers.AutoTokenizer.from_pretrained(name)(
        texts, padding=True, truncation=True, max_length=64, return_tensors="pt"
    )
    states = transformers.AutoModel.from_pretrained(name)(**batch).last_hidden_state
    expected = normalize((states * batch["attention_mask"][..., None]).sum(1))
    torch.testing.assert_close(SentenceEncoder(name).embed_texts(texts), expected)


@pytest.mark.parametrize("name", ["gpt2", "t5", "bart"])
def test_encoder_rejects_other_architectures(tiny_models, name):
    with pytest.raises(HintingError, match=f"is a {name} model, not a BERT-like encoder"):
        SentenceEncoder(str(tiny_models / name))

"""Alignment benchmark functions: the `align` stage and ParaCOMET's original procedure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import torch
from torch.nn.functional import cross_entropy

from benchmarks.harness import TrialCallback
from benchmarks.training import load_reference_model
from hinting.alignment.config import AlignmentConfig
from hinting.alignment.reranking import Reranker
from hinting.alignment.retrieval import EventIndex
from hinting.alignment.sampling import sample_queries
from hinting.core.datatypes import Example, Story
from hinting.data.readers.atomic import read_atomic
from hinting.data.splits import LeakageFilter
from hinting.modeling.device import configure_runtime
from hinting.tasks.paracomet import TEMPLATES
from hinting.text.lexicon import Lexicon
from hinting.text.wordnet import WordNet

_BATCH_SIZE, _PADDED_LENGTH, _BATCHES_PER_TRIAL = 8, 100, 4


@dataclass(frozen=True)
class AlignmentWorkload:
    """The data, the config and the stories of each trial."""

    atomic_path: Path
    wordnet_path: Path
    config: AlignmentConfig
    trials: Sequence[Sequence[Story]]

    def build_index(self) -> EventIndex:
        """Build the retrieval index of the ATOMIC events."""
        events = read_atomic(self.atomic_path).records
        return EventIndex(events, Lexicon(WordNet(self.wordnet_path)))


def run_hinting(workload: AlignmentWorkload, end_trial: TrialCallback) -> None:
    """Retrieve and rerank candidates as the `align` stage does."""
    configure_runtime()
    event_index, reranker = workload.build_index(), Reranker(workload.config)
    for stories in (workload.trials[0][:1], *workload.trials):
        for query in _build_queries(stories, event_index, workload.config):
            reranker.select_top_candidates([query])
        end_trial(len(stories))


@torch.inference_mode()
def run_original_alignment(workload: AlignmentWorkload, end_trial: TrialCallback) -> None:
    """Score every candidate of all 45 (sentence, relation) pairs, in fixed-shape fp32 batches.

    A story takes minutes, so each trial times a few batches and reports the corresponding fraction
    of its stories. The candidates come from `EventIndex`, and their retrieval is not timed.
    """
    event_index, config = workload.build_index(), replace(workload.config, cells_per_story="all")
    hf_model, tokenizer = load_reference_model(config.reranker, "paracomet")
    trials = [
        (stories, _format_candidates(_build_queries(stories, event_index, config)))
        for stories in workload.trials
    ]
    for stories, texts in [trials[0], *trials]:
        for _ in range(_BATCHES_PER_TRIAL):
            options = {"padding": "max_length", "max_length": _PADDED_LENGTH, "truncation": True}
            batch = tokenizer(Random().sample(texts, _BATCH_SIZE), return_tensors="pt", **options)
            tokens = batch.to(hf_model.device)["input_ids"]
            logits = hf_model(**batch, use_cache=False).logits
            cross_entropy(logits.flatten(0, 1), tokens.roll(-1, 1).flatten(), reduction="none")
        end_trial(len(stories) * _BATCHES_PER_TRIAL * _BATCH_SIZE / len(texts))


def _build_queries(
    stories: Sequence[Story], event_index: EventIndex, config: AlignmentConfig
) -> list[Example]:
    queries_by_split, _ = sample_queries(stories, event_index, {}, LeakageFilter([]), config)
    return [query for queries in queries_by_split.values() for query in queries]


def _format_candidates(queries: Sequence[Example]) -> list[str]:
    """Return one text per candidate: the story with the candidate after its target sentence."""
    texts = []
    for query in queries:
        before = query.story.sentences[: query.sentence_index + 1]
        after = query.story.sentences[query.sentence_index + 1 :]
        template = TEMPLATES[query.relation]
        texts += [" ".join([*before, template, f"{text}.", *after]) for text in query.references]
    return texts

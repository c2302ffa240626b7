"""Untimed parity checks: the optimized code against reference implementations and fp32."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from benchmarks import training
from benchmarks.bf16_emulation import emulate_bf16
from benchmarks.results import ResultRows
from benchmarks.throughput import RUN, load_experiment_config
from hinting.alignment.config import AlignmentConfig
from hinting.alignment.reranking import Reranker
from hinting.alignment.retrieval import EventIndex
from hinting.alignment.sampling import sample_queries
from hinting.core.datatypes import Example
from hinting.core.params import PARAMS_PATH, ParamsFile
from hinting.core.paths import WORDNET_ARCHIVE
from hinting.data.io.parquet import read_examples
from hinting.data.readers.atomic import read_atomic
from hinting.data.readers.rocstories import read_stories
from hinting.data.splits import LeakageFilter
from hinting.evaluation.metrics.bleu import compute_bleu
from hinting.evaluation.predictions import Prediction
from hinting.evaluation.statistics.bootstrap import NO_RESAMPLES
from hinting.generation.config import DecodingConfig
from hinting.generation.generator import TextGenerator
from hinting.modeling.device import DeviceConfig, configure_runtime
from hinting.modeling.task_model import load_model
from hinting.text.lexicon import Lexicon
from hinting.text.wordnet import WordNet

RUNS = [replace(RUN, seed=seed) for seed in (0, 1)]


def check_loss_parity(project: Path) -> ResultRows:
    """Compare validation losses with the published recipe's, for the same examples and hints."""
    configure_runtime()
    pretrained, config = load_experiment_config(project, RUN.experiment)
    validation = read_examples(project / "data/prepared/glucose/validation.parquet")
    losses: dict[str, list[float]] = {"ours": [], "recipe": []}
    for run in RUNS:
        model = load_model(project / run.model_directory, DeviceConfig.detect("fp32"))
        losses["ours"].append(_compute_loss(model.hf_model, model.tokenizer, validation))
        examples = read_examples(project / run.train_set_path)
        step_count = len(examples) // config.batch_size
        torch.manual_seed(run.seed)
        reference_model, tokenizer = training.load_reference_model(pretrained, "glucose")
        workload = training.TrainingWorkload(
            "glucose", pretrained, config, examples, steps_per_trial=1, trial_count=step_count - 1
        )
        training.train_as_published(reference_model, tokenizer, workload)
        losses["recipe"].append(_compute_loss(reference_model, tokenizer, validation))
    return {"validation_loss": {**losses, "examples": len(examples), "items": len(validation)}}


@torch.inference_mode()
def _compute_loss(hf_model: Any, tokenizer: Any, examples: list[Example]) -> float:
    """Return the mean loss per target token."""
    hf_model.eval()
    total_loss = total_tokens = 0.0
    for start in range(0, len(examples), 16):
        batch = training.encode_as_published(
            hf_model, tokenizer, "glucose", examples[start : start + 16]
        )
        token_count = int((batch["labels"] >= 0).sum())
        total_loss += float(hf_model(**batch).loss) * token_count
        total_tokens += token_count
    return round(total_loss / total_tokens, 4)


def check_bleu_parity(project: Path) -> ResultRows:
    """Compare the BLEU of greedy decoding in fp32 and in bf16, on the whole test set."""
    configure_runtime()
    examples = read_examples(project / "data/prepared/glucose/test.parquet")
    is_emulated, scores = DeviceConfig.detect("auto").precision != "bf16", {}
    for device_config in (DeviceConfig.detect("fp32"), DeviceConfig.detect("bf16")):
        model = load_model(project / RUN.model_directory, device_config)
        with emulate_bf16(is_emulated and device_config.precision == "bf16"):
            outputs = TextGenerator(model).generate_best_texts(examples, DecodingConfig(free=True))
        bleu = compute_bleu(list(map(Prediction, examples, outputs)), NO_RESAMPLES)[0]
        scores[device_config.precision] = round(float(bleu), 2)
    return {"bleu_by_precision": {**scores, "items": len(examples), "bf16_emulated": is_emulated}}


def check_alignment_parity(project: Path) -> ResultRows:
    """Count the queries, of 100, whose top reranked candidate is the same in bf16 and in fp32."""
    configure_runtime()
    config = ParamsFile(project / PARAMS_PATH).load("align", AlignmentConfig)
    lexicon = Lexicon(WordNet(project / WORDNET_ARCHIVE))
    event_index = EventIndex(read_atomic(project / "data/raw/atomic_dev_test").records, lexicon)
    stories = read_stories(project / "data/raw/glucose_dev").records[:150]
    sampled, _ = sample_queries(stories, event_index, {}, LeakageFilter([]), config)
    queries, is_emulated = sampled["train"][:100], DeviceConfig.detect("auto").precision != "bf16"
    reference, reranker = (Reranker(replace(config, precision=name)) for name in ("fp32", "bf16"))
    expected = [top[0] for top in reference.select_top_candidates(queries)]
    with emulate_bf16(is_emulated):
        actual = [top[0] for top in reranker.select_top_candidates(queries)]
    match_count = sum(map(str.__eq__, actual, expected))
    row = {"same": match_count, "cells": len(queries), "bf16_emulated": is_emulated}
    return {"alignment_in_bf16": row}

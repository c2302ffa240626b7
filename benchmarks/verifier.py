"""The verifier against plain transformers, and its latency through each interface."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers

import hinting
from benchmarks.harness import TrialCallback, run_interleaved, split_into_trials
from benchmarks.latency import measure_latency, run_cli, start_server
from benchmarks.results import ResultRows, compare_timings
from benchmarks.throughput import RUN
from hinting.core.datatypes import select_stable_subset
from hinting.data.io.parquet import read_examples
from hinting.modeling.device import configure_runtime
from hinting.modeling.model_reference import parse_model_reference
from hinting.tasks.registry import TASKS
from hinting.verification.linear_head import LinearHead
from hinting.verification.pair_encoder import TextPair
from hinting.verification.verifier import DEFAULT_DIRECTORY

_PEER_BATCH_SIZE = 16
Trials = Sequence[Sequence[TextPair]]


def measure_verifier(project: Path) -> ResultRows:
    """Score the inferred parts of GLUCOSE's test rules, one at a time and 200 together."""
    items = select_stable_subset(read_examples(project / "data/prepared/glucose/test.parquet"), 200)
    pairs = [
        (
            " ".join(item.story.sentences),
            TASKS["glucose"].build_statement(item, TASKS["glucose"].parse_reference(item)),
        )
        for item in items
    ]
    rows = {}
    for name, trials in (
        ("verify_vs_transformers", split_into_trials(pairs, 2)),
        ("verify_one_vs_transformers", split_into_trials(pairs[:30], 30)),
    ):
        timings = run_interleaved(
            {"ours": partial(_run_hinting, trials), "peer": partial(_run_transformers, trials)}
        )
        rows[name] = compare_timings(timings, "peer", "statements/s")
    return rows | _measure_interfaces(project / RUN.model_directory, pairs)


def _run_hinting(trials: Trials, end_trial: TrialCallback) -> None:
    configure_runtime()
    verifier = hinting.load_verifier()
    for pairs in (trials[0][:1], *trials):
        verifier.verify_batch(pairs)
        end_trial(len(pairs))


@torch.inference_mode()
def _run_transformers(trials: Trials, end_trial: TrialCallback) -> None:
    """Run the same encoder as a classifier, on batches that are sorted by length."""
    configure_runtime()
    name, revision = parse_model_reference(LinearHead.from_directory(DEFAULT_DIRECTORY).encoder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
    hf_model = transformers.AutoModelForSequenceClassification.from_pretrained(
        name, revision=revision, dtype=torch.float32
    )
    for pairs in (trials[0][:1], *trials):
        ordered: Any = sorted(pairs, key=lambda pair: len(tokenizer.encode(*pair)))
        for start in range(0, len(ordered), _PEER_BATCH_SIZE):
            batch = ordered[start : start + _PEER_BATCH_SIZE]
            hf_model(**tokenizer(batch, padding=True, return_tensors="pt"))
        end_trial(len(pairs))


def _measure_interfaces(model_directory: Path, pairs: list[TextPair]) -> ResultRows:
    records = [{"story": story, "statement": statement} for story, statement in pairs]
    verifier = hinting.load_verifier()
    verifier.verify(*pairs[-1])
    one = {"library": measure_latency(lambda pair: verifier.verify(*pair), pairs[:20])}
    many = {"library": measure_latency(verifier.verify_batch, [pairs])}
    one["command"] = measure_latency(
        lambda pair: run_cli("verify", "--story", pair[0], "--statement", pair[1]), pairs[:3]
    )
    with TemporaryDirectory() as directory:
        path = Path(directory, "statements.jsonl")
        path.write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
        many["command"] = measure_latency(lambda file: run_cli("verify", "--input", file), [path])
    with start_server(model_directory) as client:

        def post_records(bodies: Sequence[dict[str, str]]) -> None:
            for body in bodies:
                client.post("/api/verify", json=body).raise_for_status()

        post_records(records[-1:])
        one["api"] = measure_latency(post_records, split_into_trials(records[:20], 20))
        many["api"] = measure_latency(post_records, [records])
    return {"one_statement": one, "two_hundred_statements": many}

"""Latency of one answer, a batch and a graph through the library, CLI, HTTP API and web UI."""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, TypeVar

import httpx

import hinting
from benchmarks.results import ResultRows
from benchmarks.throughput import RUN
from hinting.core.datatypes import select_stable_subset
from hinting.data.io.parquet import read_examples
from hinting.tasks.glucose import GlucoseTask

Item = TypeVar("Item")
QuestionKwargs = dict[str, Any]


def measure_interface_latency(project: Path) -> ResultRows:
    """Measure each interface on five-sentence test stories. CLI times include process startup."""
    model_directory = project / RUN.model_directory
    test_examples = read_examples(project / "data/prepared/glucose/test.parquet")
    relation_names = {code: relation.name for code, relation in GlucoseTask.relations.items()}
    questions: list[QuestionKwargs] = [
        {
            "story": " ".join(example.story.sentences),
            "sentence": example.sentence,
            "relation": relation_names[example.relation],
        }
        for example in select_stable_subset(test_examples, 200)
    ]
    subset, stories = questions[:20], [question["story"] for question in questions[:5]]

    model = hinting.load(model_directory)
    model.infer(**questions[-1])
    answer_row = {"library": measure_latency(lambda question: model.infer(**question), subset)}
    graph_row = {"library": measure_latency(model.graph, stories)}
    batch = [hinting.Question(**question) for question in questions]
    batch_row = {"library": measure_latency(model.infer_batch, [batch])}

    answer_row["command"] = measure_latency(
        lambda question: run_cli("infer", model_directory, *_format_flags(question)), subset[:5]
    )
    graph_row["command"] = measure_latency(
        lambda story: run_cli("graph", model_directory, "--story", story), stories[:3]
    )
    with TemporaryDirectory() as temporary_directory:
        input_path = Path(temporary_directory, "questions.jsonl")
        input_path.write_text("\n".join(map(json.dumps, questions)), encoding="utf-8")
        batch_row["command"] = measure_latency(
            lambda path: run_cli("infer", model_directory, "--input", path), [input_path]
        )

    with start_server(model_directory, "--no-verifier") as client:

        def post_json(path: str, body: object) -> Any:
            return client.post(path, json=body).raise_for_status().json()

        def call_ui_route(path: str, body: object) -> None:
            events = client.post(path, json=body).raise_for_status().text.splitlines()
            if "result" not in json.loads(events[-1]):
                raise RuntimeError(f"{path} failed: {events[-1]}")

        post_json("/api/infer", questions[-1])
        answer_row["api"] = measure_latency(
            lambda question: post_json("/api/infer", question), subset
        )
        graph_row["api"] = measure_latency(
            lambda story: post_json("/api/graph", {"story": story}), stories[:3]
        )
        answer_row["page"] = measure_latency(
            lambda question: call_ui_route("/ui/answers", question), subset
        )
        graph_row["page"] = measure_latency(
            lambda story: call_ui_route("/ui/graph", {"story": story}), stories[:3]
        )
        long_story = " ".join(question["story"] for question in questions[:6])
        with client.stream("POST", "/ui/graph", json={"story": long_story}) as response:
            events = response.iter_lines()
            next(events)  # The first batch is starting. Closing the response stops the graph.
            busy_latency = measure_latency(
                lambda question: post_json("/api/infer", question), subset[:5]
            )
    return {
        "one_answer": answer_row,
        "one_answer_during_a_graph": {"api": busy_latency},
        "story_graph": graph_row,
        "two_hundred_answers": batch_row,
    }


def measure_latency(function: Callable[[Item], object], inputs: Iterable[Item]) -> dict[str, float]:
    """Call `function` on each input. Return the median and maximum seconds and the call count."""
    durations = []
    for item in inputs:
        start = perf_counter()
        function(item)
        durations.append(perf_counter() - start)
    return {
        "median": round(median(durations), 2),
        "slowest": round(max(durations), 2),
        "runs": len(durations),
    }


def run_cli(*arguments: object, cwd: Path | None = None) -> None:
    """Run `hinting` with `arguments` in a subprocess, and raise if it fails."""
    command = [sys.executable, "-m", "hinting", *map(str, arguments)]
    subprocess.run(command, cwd=cwd, check=True, capture_output=True)


def _format_flags(question: QuestionKwargs) -> Sequence[str]:
    return [f"--{name}={value}" for name, value in question.items()]


@contextmanager
def start_server(model_directory: Path, *options: str) -> Iterator[httpx.Client]:
    """Run `hinting serve` on a free port until exit, and yield a client for it."""
    command = [sys.executable, "-m", "hinting", "serve", str(model_directory), "--port=0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            [base_url] = re.findall(r"http://[\d.:]+", server.stdout.readline())
            with httpx.Client(base_url=base_url, timeout=600, trust_env=False) as client:
                yield client
        finally:
            server.terminate()

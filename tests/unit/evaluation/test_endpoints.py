"""A model behind an OpenAI-compatible API, against a mock server on loopback."""

import json
import logging
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest
import yaml

from hinting.core.datatypes import Example, Hint, Story
from hinting.core.errors import HintingError
from hinting.core.params import ParamsFile
from hinting.core.paths import ExperimentPaths
from hinting.data.io.parquet import to_row, write_examples, write_rows
from hinting.evaluation.predictions import QUERY_COLUMNS, QueryGroup
from stages import predict_endpoint
from tests.unit.evaluation.mock_endpoint import (
    Response,
    build_completion,
    build_error,
    echo_question,
    start_mock_endpoint,
)
from tests.utils.tiny_models import ROOT

KEY = "sk-made-up-for-this-test"
PROMPT = "{sentence}\nStory: {story}\nUse: {hint}"
PATHS = ExperimentPaths("e")
SENTENCES = [f"Day {index}." for index in range(6)]
SHORT_DELAY = (("Retry-After", "0.001"),)


def build_example(sentence):
    return Example(sentence, Story(sentence, (sentence,)), 0, "cause", ("joy",))


def write_queries(sentences, *other_queries):
    queries = [*((QueryGroup("test"), build_example(s)) for s in sentences), *other_queries]
    rows = [to_row(example, **group._asdict()) for group, example in queries]
    write_rows(PATHS.queries, rows, **QUERY_COLUMNS)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("DVC_ROOT", "HINTING_REPLY_CACHE", "HINTING_REQUEST_TIMEOUT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HINTING_REQUEST_CONCURRENCY", "1")
    monkeypatch.setenv("TEST_KEY", KEY)
    write_examples(PATHS.get_split_path("train"), [build_example("Rain.")])
    write_queries(SENTENCES)
    with start_mock_endpoint() as server:
        yield server


def write_params(server, /, **options):
    endpoint = {"experiment": "e", "url": server.url, "model": "m", "prompt": PROMPT} | options
    experiment = {"task": "assertions", "model": {"max_target_tokens": 20}}
    params = {"experiments": {"e": experiment}, "endpoints": {"api": endpoint}}
    Path("params.yaml").write_text(yaml.safe_dump(params))


def run_stage(server, /, **options):
    write_params(server, **options)
    predict_endpoint.main(ParamsFile(), "api")
    return pd.read_parquet(PATHS.systems_directory / "api.parquet")


def get_error(server, /, **options):
    with pytest.raises(HintingError) as error:
        run_stage(server, **options)
    (line,) = str(error.value).splitlines()
    assert not PATHS.systems_directory.exists()
    return line


def count_requests(server, /, **options):
    previous_count = len(server.requests)
    run_stage(server, **options)
    return len(server.requests) - previous_count


def test_request_has_the_system_prompt_shots_stop_strings_and_limit(server):
    hinted = build_example("Sun.").with_hint(Hint((("object", "heat"),)))
    groups = QueryGroup("test", "own"), QueryGroup("test", "same"), QueryGroup("test", "own", True)
    write_queries([], *((group, hinted) for group in groups))
    rows = run_stage(server, system_prompt="Be brief.", shots=1, stop=["END"])

    (request,) = server.requests
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Rain.\nStory: Rain.\nUse: joy"},
        {"role": "assistant", "content": "joy"},
        {"role": "user", "content": "Sun.\nStory: Sun.\nUse: heat"},
    ]
    options = {"temperature": 0, "max_tokens": 20, "stop": ["END"]}
    assert request.path == "/v1/chat/completions"
    assert request.body == {"model": "m", "messages": messages, **options}
    assert json.loads(rows["input"][0]) == messages
    assert rows[["condition", "constrained", "output", "served_model"]].values.tolist() == [
        ["own", False, "Sun.", "mock-1"],
        ["same", False, "Sun.", "mock-1"],
    ]


def test_request_fields_can_be_replaced_and_stop_strings_still_apply(server):
    server.build_response = lambda _: build_completion(
        "<think>Hm.</think>Sure!\nwet END more", "length"
    )
    removed = dict.fromkeys(["temperature", "max_tokens", "stop"])
    rows = run_stage(server, stop=[" END"], request=removed | {"max_completion_tokens": 900})
    assert list(server.requests[0].body) == ["model", "messages", "max_completion_tokens"]
    columns = ["output", "raw_output", "is_cut", "hit_limit"]
    assert rows.loc[0, columns].tolist() == ["wet", "<think>Hm.</think>Sure!\nwet", True, False]


def test_empty_cut_and_filtered_replies_are_flagged_and_cached(server):
    responses = [
        build_completion(""),
        build_completion(None, "length", reasoning_content="First,"),
        build_completion("She is", "length"),
        build_completion("She", "content_filter"),
        build_completion(None, refusal="I cannot help."),
        build_error(400, "The prompt was filtered.", code="content_filter"),
    ]
    server.script_responses(dict(enumerate(responses)))
    assert run_stage(server)[["output", "hit_limit", "is_filtered"]].values.tolist() == [
        ["", False, False],
        ["", True, False],
        ["She is", True, False],
        ["She", False, True],
        ["", False, True],
        ["", False, True],
    ]
    assert count_requests(server) == 0


def test_requests_run_concurrently_and_keep_the_order_of_the_queries(server, monkeypatch):
    monkeypatch.setenv("HINTING_REQUEST_CONCURRENCY", "5")
    barrier = threading.Barrier(5, timeout=20)

    def build_response(request):
        if request.index:
            barrier.wait()
        return echo_question(request)

    server.build_response = build_response
    assert run_stage(server)["output"].tolist() == SENTENCES
    assert len(server.requests) == 6


def test_429_is_retried_after_its_retry_after(server):
    # Without the header, the first delay is at most 0.5 s.
    server.script_responses({2: build_error(429, "Slow down.", (("Retry-After", "0.7"),))})
    assert run_stage(server)["output"].tolist() == SENTENCES
    rejected, retried = server.requests[2:4]
    assert retried.body == rejected.body
    assert retried.arrival_time - rejected.arrival_time >= 0.7


def test_500_is_retried(server):
    server.script_responses(dict.fromkeys(range(1, 8), build_error(500, "Oops.", SHORT_DELAY)))
    assert run_stage(server)["output"].tolist() == SENTENCES
    assert len(server.requests) == 6 + 7


def test_timeout_is_retried_and_then_named(server, monkeypatch):
    monkeypatch.setenv("HINTING_REQUEST_TIMEOUT", "0.05")
    server.build_response = lambda request: server.closed.wait() and echo_question(request)
    assert get_error(server).endswith("no reply in 0.05 s; raise HINTING_REQUEST_TIMEOUT")
    assert len(server.requests) == 3


def test_failure_keeps_the_replies_in_flight(server, monkeypatch):
    monkeypatch.setenv("HINTING_REQUEST_CONCURRENCY", "2")
    barrier = threading.Barrier(2, timeout=20)

    def build_response(request):
        if request.index in (1, 2):
            barrier.wait()
        if request.index == 2:
            server.closed.wait(0.2)
        return build_error(400, "Too long.") if request.index == 1 else echo_question(request)

    server.build_response = build_response
    assert get_error(server).endswith("HTTP 400: Too long.")
    assert run_stage(server)["output"].tolist() == SENTENCES
    assert len(server.requests) == 6 + 1


def test_killed_stage_resumes_without_repeating_an_answered_request(server):
    def build_response(request):
        if request.index == 3:
            process.kill()
        return echo_question(request)

    server.build_response = build_response
    write_params(server)
    Path("constraints.txt").touch()
    Path("torch.py").write_text("raise SystemExit('the stage imports torch')")
    command = [sys.executable, "-m", "stages.predict_endpoint", "api"]
    process = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert process.wait() == -9

    assert run_stage(server)["output"].tolist() == SENTENCES
    stories = [request.body["messages"][0]["content"][:6] for request in server.requests]
    assert stories == SENTENCES[:4] + SENTENCES[3:]


@pytest.mark.parametrize("length", [0, 20])
def test_cache_requests_a_partly_written_reply_again(server, length):
    expected = run_stage(server)
    os.truncate(min(Path(".reply_cache").iterdir()), length)
    assert run_stage(server).equals(expected)
    assert count_requests(server) == 0
    assert len(server.requests) == 6 + 1


def test_cache_key_covers_the_url_and_the_request_body(server):
    write_queries(SENTENCES[:1])
    changes = [
        {},
        {"url": f"{server.url}/other"},
        {"model": "other"},
        {"prompt": f"{PROMPT}\nAnswer:"},
        {"system_prompt": "Be brief."},
        {"shots": 1},
        {"stop": ["\n"]},
        {"max_target_tokens": 21},
        {"request": {"seed": 1}},
    ]
    assert [count_requests(server, **options) for options in changes] == [1] * len(changes)


def test_cache_key_covers_nothing_else(server, monkeypatch):
    run_stage(server)
    monkeypatch.setenv("HINTING_REQUEST_CONCURRENCY", "3")
    monkeypatch.setenv("HINTING_REQUEST_TIMEOUT", "99")
    options = {"url": f"{server.url}/", "api_key_variable": "UNSET_KEY", "max_target_tokens": 20}
    assert count_requests(server, **options) == 0
    write_queries(["New.", *SENTENCES[::-1]])
    assert count_requests(server) == 1


@pytest.mark.parametrize("variable", ["DVC_ROOT", "HINTING_REPLY_CACHE"])
def test_cache_is_shared_with_a_copy_of_the_workspace(server, tmp_path, monkeypatch, variable):
    run_stage(server)
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/data").symlink_to(tmp_path / "data")
    monkeypatch.chdir(tmp_path / "copy")
    monkeypatch.setenv(variable, str(tmp_path / ("" if variable == "DVC_ROOT" else ".reply_cache")))
    assert count_requests(server) == 0


@pytest.mark.parametrize("variable", [None, "TEST_KEY"])
def test_only_the_named_url_gets_only_the_named_key(server, monkeypatch, variable):
    with start_mock_endpoint() as other_server:
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", "ambient")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: ambient\nX-Token: ambient")
        monkeypatch.setenv("OPENAI_BASE_URL", other_server.url)
        monkeypatch.setenv("http_proxy", other_server.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        assert count_requests(server, api_key_variable=variable) == 6
    assert other_server.requests == []
    for request in server.requests:
        assert request.headers.get("authorization") == (variable and f"Bearer {KEY}")
        assert "ambient" not in str(request.headers)
    assert os.environ["OPENAI_API_KEY"] == "ambient"


def test_redirect_is_not_followed(server):
    with start_mock_endpoint() as other_server:
        server.build_response = lambda _: Response("", 307, (("Location", other_server.url),))
        assert f"HTTP 307 (Location: {other_server.url})" in get_error(server)
    assert other_server.requests == []


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (build_error(401, f"Bad key {KEY[:9]}**"), "401: the server rejects the key in TEST_KEY"),
        (build_error(403, f"{KEY} lacks\naccess."), "HTTP 403: [key] lacks access."),
        (Response({"detail": f"No {KEY}"}, 404), "HTTP 404: {'detail': 'No [key]'}"),
        (build_error(500, "Oops.", SHORT_DELAY), "HTTP 500 (Retry-After: 0.001): Oops."),
        (build_error(429, "No.", (("Retry-After", "3600"),)), "HTTP 429 (Retry-After: 3600): No."),
        (Response(f"<p>\x1b{KEY}</p>"), "is not a chat completion: <p> [key]</p>"),
        (Response({"choices": []}), 'is not a chat completion: {"choices": []}'),
        (build_completion("She", "abort"), "the reply has finish_reason=abort"),
    ],
)
def test_failed_request_gets_one_line_without_the_key(server, caplog, response, expected):
    caplog.set_level(logging.DEBUG)
    server.build_response = lambda _: response
    line = get_error(server, api_key_variable="TEST_KEY")
    assert line.startswith(f"endpoints.api: {server.url}: ")
    assert line.endswith(expected)
    assert KEY not in caplog.text
    assert list(Path(".reply_cache").iterdir()) == []


def test_key_in_a_reply_reaches_no_file(server, monkeypatch):
    server.build_response = lambda request: build_completion(
        f"Hi {request.headers['authorization']}"
    )
    assert set(run_stage(server, api_key_variable="TEST_KEY")["raw_output"]) == {"Hi Bearer [key]"}
    assert not any(KEY in path.read_text() for path in Path(".reply_cache").iterdir())

    monkeypatch.setenv("TEST_KEY", "none")
    rows = run_stage(server, api_key_variable="TEST_KEY", model="other")
    assert set(rows["raw_output"]) == {"Hi Bearer none"}


def test_server_that_requires_a_key_is_named(server):
    server.build_response = lambda _: build_error(401, "Invalid API Key")
    assert get_error(server).endswith("the server requires a key; set `api_key_variable`")
    assert len(server.requests) == 1


def test_unreachable_endpoint_is_named(server):
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused_socket.getsockname()[1]}/v1"
        assert get_error(server, url=url).startswith(f"endpoints.api: {url}: the connection failed")


@pytest.mark.parametrize(
    ("variable", "value", "expected"),
    [
        ("TEST_KEY", " ", "`api_key_variable` names TEST_KEY, which is not set"),
        ("TEST_KEY", f"{KEY}\nx", "the key in TEST_KEY has whitespace or a non-ASCII character"),
        (
            "HINTING_REQUEST_CONCURRENCY",
            "0",
            "CONCURRENCY must be a number from 1 to 99999, got '0'",
        ),
        ("HINTING_REQUEST_TIMEOUT", "nan", "must be a number from 0.001 to 99999, got 'nan'"),
    ],
)
def test_invalid_variable_is_named(server, monkeypatch, variable, value, expected):
    monkeypatch.setenv(variable, value)
    assert get_error(server, api_key_variable="TEST_KEY").endswith(expected)
    assert server.requests == []


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("url", "", "`url` must be a base URL"),
        ("url", "127.0.0.1:{port}/v1", "`url` must be a base URL"),
        ("url", "http://127.0.0.1:{port}/v1/chat/completions", "`url` must be a base URL"),
        ("url", "http://127.0.0.1:{port}/v1?key={key}", "`url` must be a base URL"),
        ("url", "http://me:{key}@127.0.0.1:{port}/v1", "`url` must be a base URL"),
        ("api_key_variable", "{key}", "and not the key itself"),
        ("api_key", "{key}", "api_key: unknown key"),
        ("request", {"stream": True}, "`request` may not set `stream`"),
        ("stop", [""], "`stop` has an empty string"),
        ("system_prompt", "Read {{story}}", "move {story} to `prompt`"),
        ("prompt", None, "`prompt` lacks the placeholder(s)"),
    ],
)
def test_invalid_parameter_is_named_without_its_value(server, name, value, expected):
    if isinstance(value, str):
        value = value.format(port=server.server_port, key=KEY)
    line = get_error(server, **{name: value})
    assert expected in line
    assert KEY not in line

"""Preemption, cancellation and the queue limit, over real connections to an in-process server."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import networkx as nx
import pytest

from hinting.inference import limits
from hinting.web.server import build_app
from tests.utils.project import wait_until
from tests.utils.web import serve_in_thread

pytestmark = pytest.mark.system
STORY = [f"Guest {number} came." for number in range(4)]
QUESTION = {"story": STORY, "sentence": 1, "relation": 6}


@pytest.fixture(scope="module")
def server(served_models):
    app = build_app(served_models)
    with (
        serve_in_thread(app) as url,
        httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
        ThreadPoolExecutor() as pool,
    ):
        yield SimpleNamespace(
            http=client,
            scheduler=app.state.scheduler,
            post_async=lambda path, body: pool.submit(client.post, path, json=body),
        )


def test_question_preempts_running_graphs(server, served_models, decoding_monitor):
    decoding_monitor.paused.set()
    decoding_monitor.min_paused_size = 2
    body = {"story": STORY, "relations": [1, 6]}
    graphs = [server.post_async(path, body) for path in ("/api/graph", "/ui/graph")]
    wait_until(lambda: decoding_monitor.batch_sizes and server.scheduler.job_count == 2)
    answers = server.http.post("/api/infer", json=QUESTION).json()
    assert decoding_monitor.finished_count == 1  # No batch of a graph has finished.

    decoding_monitor.paused.clear()
    api_response, ui_response = (future.result() for future in graphs)
    assert '"result"' in ui_response.text
    model = served_models["glucose"]
    assert answers == model.serialize_answers(model.infer(**QUESTION))
    expected_graph = model.graph(**body)
    expected_graph.graph["model"] = "glucose"
    assert api_response.json() == nx.node_link_data(expected_graph)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/graph", {"story": STORY}),
        ("/ui/graph", {"story": STORY}),
        ("/api/infer", QUESTION),
        ("/ui/answers", QUESTION),
    ],
)
def test_disconnect_stops_decoding_within_a_batch(server, decoding_monitor, path, body):
    decoding_monitor.paused.set()
    with pytest.raises(httpx.ReadTimeout):
        server.http.post(path, json=body, timeout=1)
    wait_until(lambda: server.scheduler.job_count == 0, timeout=10)
    server.scheduler.executor.submit(int).result(timeout=10)  # The inference thread is idle.
    assert (len(decoding_monitor.batch_sizes), decoding_monitor.finished_count) == (1, 0)

    decoding_monitor.paused.clear()
    assert server.http.post("/api/infer", json=QUESTION).status_code == 200


def test_full_queue_responds_503(server, decoding_monitor, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONCURRENT_REQUESTS", 1)
    decoding_monitor.paused.set()
    answer = server.post_async("/api/infer", QUESTION)
    wait_until(lambda: decoding_monitor.batch_sizes)
    for path in ("/api/infer", "/ui/answers"):
        assert server.http.post(path, json=QUESTION).status_code == 503
    decoding_monitor.paused.clear()
    assert answer.result().status_code == 200

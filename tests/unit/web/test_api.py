"""The HTTP API, in process."""

import json
from unittest.mock import Mock
from xml.etree import ElementTree

import networkx as nx
import pytest
from fastapi.testclient import TestClient

from hinting.web.server import build_app

STORY = ["Zoë woke up late.", "She missed the bus."]


def create_client(models, load_verifier=None):
    return TestClient(build_app(models, load_verifier), base_url="http://127.0.0.1")


@pytest.fixture(scope="module")
def client(served_models):
    return create_client(served_models)


def test_api_gives_the_librarys_results(client, served_models):
    assert list(client.get("/api/models").json()) == list(served_models)
    body = {
        "story": STORY,
        "sentence": 2,
        "relation": 6,
        "hint": {"general.object": "Zoë"},
        "prefix": {"specific.object": "Ana"},
        "keywords": {"general.subject": ["bus"]},
        "top": 2,
    }
    expected = [answer.as_dict() for answer in served_models["glucose"].infer(**body)]
    assert client.post("/api/infer", json=body).json() == expected
    assert {answer["sentence_text"] for answer in expected} == {STORY[1]}
    graph = client.post("/api/graph", json={"model": "paracomet", "story": STORY}).json()
    assert graph["graph"].pop("model") == "paracomet"
    assert graph == nx.node_link_data(served_models["paracomet"].graph(STORY))


@pytest.mark.parametrize(
    ("path", "fields", "status", "message"),
    [
        ("infer", {"sentence": 3, "relation": 1}, 422, "sentences 1 to 2"),
        ("infer", {"sentence": 1, "relation": 1, "batch_size": 1}, 422, "extra_forbidden"),
        ("graph", {"model": "other"}, 422, "choose from glucose, paracomet"),
        ("graph", {"story": STORY * 26}, 422, "the limit is 500"),
        ("graph", {"min_plausibility": 0.5}, 422, "--no-verifier"),
        ("verify", {"statement": "Zoë is late."}, 422, "--no-verifier"),
        ("graph", {"story": "a" * 10**6}, 413, "Too Large"),
    ],
)
def test_api_rejects_a_bad_request(client, path, fields, status, message):
    response = client.post(f"/api/{path}", json={"story": STORY} | fields)
    assert (response.status_code, message in response.text) == (status, True)


@pytest.mark.parametrize("field", ['"top": NaN', '"temperature": Infinity', '"model": "\\ud800"'])
def test_api_rejects_values_that_json_cannot_echo(client, field):
    body = f'{{"story": "Hi.", "sentence": 1, "relation": 1, {field}}}'
    response = client.post("/api/infer", content=body, headers={"Content-Type": "application/json"})
    assert (response.status_code, list(response.json())) == (422, ["detail"])


def test_server_rejects_another_host_name(client):
    assert client.get("/api/models", headers={"Host": "example.org"}).status_code == 400


def test_verifier_is_loaded_once_and_only_for_requests_that_need_it(served_models, verifier):
    load_verifier = Mock(return_value=verifier)
    client = create_client(served_models, load_verifier)
    question, graph = {"story": STORY, "sentence": 2, "relation": 6}, {"story": STORY[:1]}
    for path, body in (("infer", question), ("graph", graph)):
        assert "plausibility" not in client.post(f"/api/{path}", json=body).text
    load_verifier.assert_not_called()

    response = client.post("/api/verify", json={"story": STORY, "statement": "Zoë is late."})
    assert response.json() == {"plausibility": round(verifier.verify(STORY, "Zoë is late."), 4)}
    [answer] = client.post("/api/infer", json=question | {"min_plausibility": 0}).json()
    edges = client.post("/api/graph", json=graph | {"min_plausibility": 0}).json()["edges"]
    assert edges and all(0 < item["plausibility"] < 1 for item in (answer, *edges))
    assert client.post("/api/graph", json=graph | {"min_plausibility": 1}).json()["edges"] == []
    load_verifier.assert_called_once()


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"sentence": 9}, "There is no sentence 9: the story has sentences 1 to 2."),
        (
            {"hint": {"specific.object": "z q " * 240}},
            "The hint is too long for this model. Shorten it.",
        ),
        (
            {"story": ["Hi.", "z q " * 240], "hint": {"specific.object": "a"}},
            "Sentence 2 is too long for this model.",
        ),
        (
            {"hint": {"specific.object": "a" * 1200}},
            "“Hint” has 1,200 characters, and the limit is 1,000.",
        ),
        (
            {"hint": {"specific.object": "**"}, "relation": 1},
            "“Hint for the effect in this story” needs more than the reserved characters "
            "*, < and >.",
        ),
        (
            {"hint": {"specific.object": "a"}, "prefix": {"specific.object": "b"}},
            "“Hint” cannot be combined with “Prefix” or “Keywords”.",
        ),
        (
            {"prefix": {"specific.object": "b"}, "free": True},
            "“Let the model ignore hints” cannot be combined with “Prefix” or “Keywords”.",
        ),
        ({"prefix": {"specific.object": "a > b"}}, "“Prefix” cannot contain *, <, > or “hint:”."),
        (
            {"keywords": {"specific.object": ["a"] * 9}},
            "“Keywords” has 9 entries, and the limit is 8.",
        ),
        (
            {"keywords": {"specific.object": ["😀"]}},
            "This model cannot write “😀”. Remove it from “Prefix” or “Keywords”.",
        ),
        ({"model": "other"}, "There is no model 'other'; choose from glucose, paracomet."),
    ],
)
def test_answers_route_names_the_pages_fields_in_an_error(client, fields, expected):
    body = {"story": STORY, "sentence": 2, "relation": 6} | fields
    assert client.post("/ui/answers", json=body).json() == {"error": expected}


@pytest.mark.parametrize(
    ("path", "fields", "expected"),
    [
        ("sentences", {"story": '["a", 1]'}, "“Story” is in square brackets"),
        ("sentences", {"story": "a" * 100_001}, "“Story” has 100,001 characters"),
        ("graph", {"about": "<>"}, "“About” needs more than"),
        ("graph", {"about": "`{a}`"}, "“`{a}`” is not in the story"),
        ("graph", {"about": "Kai", "model": "paracomet"}, "“Kai” is not in the story"),
        ("graph", {"story": STORY * 26}, "the limit is 500. Select fewer questions or shorten"),
        ("graph", {"story": STORY * 2, "depth": 3}, "Set “Depth” to 2, select fewer questions"),
        ("graph", {"story": ["z q " * 40]}, "Sentence 1 is too long for this model."),
    ],
)
def test_story_routes_name_the_pages_fields_in_an_error(client, path, fields, expected):
    assert expected in client.post(f"/ui/{path}", json={"story": STORY} | fields).json()["error"]


def test_ui_route_streams_graph_progress(client):
    body = {"model": "paracomet", "story": STORY}
    *updates, last_event = map(json.loads, client.post("/ui/graph", json=body).iter_lines())
    assert [event["progress"] for event in updates] == [
        {"text": f"{count} of 18 questions answered", "fraction": count / 18}
        for count in (0, 2, 6, 10, 18)
    ]
    assert json.loads(last_event["result"]["json"]) == client.post("/api/graph", json=body).json()


def test_graph_downloads_record_the_model_and_the_entity(client):
    body = {"story": STORY[:1], "about": "Zoë", "relations": [6]}
    files = json.loads(client.post("/ui/graph", json=body).text.splitlines()[-1])["result"]
    expected = {"model": "glucose", "about": "Zoë", "about_mode": "prefix", "depth": 1}
    assert json.loads(files["json"])["graph"] == expected
    assert expected.items() <= nx.parse_graphml(files["graphml"]).graph.items()
    assert files["caption"] == "2 nodes and 1 edge from glucose, about “Zoë”, at depth 1."
    assert files["caption"] in " ".join(ElementTree.fromstring(files["svg"]).itertext())


def test_graph_route_rejects_a_long_sentence_before_decoding(client, decoding_monitor):
    response = client.post("/api/graph", json={"story": [*STORY * 5, "z q " * 240]})
    assert (response.status_code, decoding_monitor.batch_sizes) == (422, [])

"""Tests of knowledge graph construction and export."""

import io
import json
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from statistics import mean
from types import SimpleNamespace
from unittest.mock import Mock
from xml.etree import ElementTree

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread
from typer.testing import CliRunner

import hinting
from hinting import Answer, HintingError
from hinting.cli import app
from hinting.inference.graph.caption import format_caption
from hinting.inference.graph.export import get_graph_exporter
from hinting.inference.graph.knowledge_graph import GraphBuilder, GraphQueryPlan, contains_entity
from hinting.inference.graph.svg import render_svg
from hinting.inference.inputs import Question, QuestionValidator, split_story
from hinting.modeling.metadata import ModelMetadata

STORY = ["Ana woke up late.", "She missed the bus."]
MARKUP_TEXT = '<script>"a" & $\\frac$ ]]>'


@pytest.fixture
def run_graph(trained_models, monkeypatch):
    monkeypatch.setattr("hinting.modeling.device.configure_runtime", lambda: None)

    def run_graph(model_name, *options):
        argv = ["graph", str(trained_models / model_name), "--story", " ".join(STORY), *options]
        result = CliRunner().invoke(app, [*argv, "--precision=fp32"], catch_exceptions=False)
        return nx.node_link_graph(json.loads(result.stdout))

    return run_graph


def build_stub_graph(trained_models, answers, story=STORY, **plan_options):
    """Build a graph with a stub model. `answers` maps (node text, dimension) to (text, score)."""
    validator = QuestionValidator(ModelMetadata.read(trained_models / "glucose"))

    def generate_answers(examples, decoding_config):
        for example in examples:
            text, score = answers[example.hint.parts[0][1], example.relation]
            parts = {validator.task.get_inferred_part(example): text}
            yield [Answer(parts, score, "", 1, "")] if text else []

    plan = GraphQueryPlan(validator, story, **plan_options)
    return GraphBuilder(plan).build_graph(generate_answers)


def test_build_graph_merges_duplicates_drops_self_loops_and_expands_objects(trained_models):
    answers = {
        ("Ana woke up late", "1"): ("ana woke up late!", -1),
        ("Ana woke up late", "6"): ("She missed the bus", -1),
        ("She missed the bus", "1"): ("It left", -2),
        ("She missed the bus", "6"): ("She walks", -3),
        ("She walks", "6"): ("it left.", -4),
    }
    graph = build_stub_graph(trained_models, answers, relations=[1, "event_after"], depth=2)
    assert list(graph) == [*STORY, "It left", "She walks"]
    assert {
        (source, target, relation, attributes["depth"])
        for source, target, relation, attributes in graph.edges(keys=True, data=True)
    } == {
        (STORY[0], STORY[1], "event_after", 1),
        ("It left", STORY[1], "event_before", 1),
        (STORY[1], "She walks", "event_after", 1),
        ("She walks", "It left", "event_after", 2),
    }


def parse_drawing(graph):
    """Return the boxes, the arrows, the width and the height of the graph's SVG."""
    svg, boxes, arrows = ElementTree.fromstring(render_svg(graph)), [], []
    for group in svg.findall("{*}g"):
        label, shape = " ".join(group.itertext()), group[0].attrib
        if "node" in group.get("class"):
            box = SimpleNamespace(
                **{key: float(shape[key]) for key in ("x", "y", "width", "height")}
            )
            box.node, box.label = list(graph)[int(group.get("data-node"))], label
            box.is_sentence = "sentence" in group.get("class")
            box.is_repeat = shape["stroke-dasharray"] != "none"
            boxes.append(box)
        elif group.get("class") == "edge":
            tip = list(map(float, group[1].get("points").split()[0].split(",")))
            x, y = float(shape["x1"]), float(shape["y1"])
            arrows.append(SimpleNamespace(x=x, y=y, tip=tip, label=label))
    return boxes, arrows, float(svg.get("width")), float(svg.get("height"))


def test_graph_exporters_preserve_markup_characters(trained_models):
    answers = {(sentence[:-1], "6"): (MARKUP_TEXT, -1) for sentence in STORY}
    graph = build_stub_graph(trained_models, answers, relations=[6])
    files = {
        suffix: get_graph_exporter(Path(f"a.{suffix}"))(graph)
        for suffix in ("json", "graphml", "svg", "png")
    }

    assert nx.utils.graphs_equal(nx.node_link_graph(json.loads(files["json"])), graph)
    graphml = nx.read_graphml(io.BytesIO(files["graphml"]))
    assert [label for _, label in graphml.nodes(data="label")] == [*STORY, MARKUP_TEXT]
    assert graphml.number_of_edges() == 2
    assert MARKUP_TEXT in " ".join(ElementTree.fromstring(files["svg"]).itertext())
    assert files["png"].startswith(b"\x89PNG")


def test_graph_applies_entity_to_every_sentence_and_relation(trained_models):
    model = hinting.load(trained_models / "glucose")
    graph = model.graph(STORY, about="Zoë")
    actual = {
        (attributes["sentence"], attributes["relation"])
        for *_, attributes in graph.edges(data=True)
    }
    assert actual == {(number, relation) for number in (1, 2) for relation in model.relations}
    assert all(node.startswith("Zoë") and node != "Zoë" for node in set(graph) - set(STORY))


def test_graph_command_matches_library(trained_models, run_graph):
    actual = run_graph("paracomet", "--about=Ana", "--depth=2")
    graph = hinting.load(trained_models / "paracomet", "fp32").graph(STORY, about="Ana", depth=2)
    assert list(actual.edges) == list(graph.edges)
    assert actual.graph == graph.graph | {"model": "paracomet"}
    assert {source for source, _, depth in graph.edges(data="depth") if depth == 1} == {STORY[0]}
    assert max(depth for *_, depth in graph.edges(data="depth")) == 2


def test_graph_drops_implausible_edges(run_graph, model, verifier, verifier_directory):
    def list_edges(graph):
        return sorted(graph.edges(keys=True, data="plausibility"))

    model = model.with_verifier(verifier)
    edges = list_edges(model.graph(STORY))
    threshold = mean(plausibility for *_, plausibility in edges)
    filtered_graph = model.graph(STORY, min_plausibility=threshold)
    assert 0 < filtered_graph.number_of_edges() < len(edges)
    assert list_edges(filtered_graph) == [edge for edge in edges if edge[-1] >= threshold]

    options = [f"--min-plausibility={threshold}", f"--verifier={verifier_directory}"]
    assert list_edges(run_graph("glucose", *options)) == list_edges(filtered_graph)


def test_graph_arguments_are_validated_before_decoding(trained_models):
    validator = QuestionValidator(ModelMetadata.read(trained_models / "glucose"))
    with pytest.raises(HintingError, match="depth must be from 1 to 3, got 4"):
        GraphQueryPlan(validator, STORY, depth=4)
    with pytest.raises(HintingError, match=r"6,400 questions, .* 5,000; reduce the depth to 2, or"):
        GraphQueryPlan(validator, STORY * 20, depth=3)
    with pytest.raises(HintingError, match="the limit is 10; use fewer relations"):
        GraphQueryPlan(validator, STORY, depth=2, max_questions=10)
    with pytest.raises(HintingError, match=r"must end in \.json"):
        get_graph_exporter(Path("graph.txt"))


def test_build_graph_merges_a_paraphrase_with_its_sentence(trained_models):
    answers = {
        ("Ana woke up late", "6"): ("Ana misses the bus", -1),
        ("She missed the bus", "6"): ("Ana does not wake up late", -1),
    }
    graph = build_stub_graph(trained_models, answers, relations=[6])
    assert list(graph.edges(data="inferred_text")) == [
        (*STORY, "Ana misses the bus"),
        (STORY[1], "Ana does not wake up late", "Ana does not wake up late"),
    ]


def test_build_graph_skips_a_question_without_answers(trained_models):
    answers = {("Ana woke up late", "6"): (None, 0), ("She missed the bus", "6"): ("She walks", -1)}
    graph = build_stub_graph(trained_models, answers, relations=[6])
    assert list(graph.edges(data="question")) == [(STORY[1], "She walks", "What happens next?")]


def test_plan_warns_of_an_absent_entity(trained_models, monkeypatch):
    warn = Mock()
    monkeypatch.setattr("hinting.inference.graph.knowledge_graph.logger.warning", warn)
    validator = QuestionValidator(ModelMetadata.read(trained_models / "glucose"))
    GraphQueryPlan(validator, STORY, about="Ana")
    warn.assert_not_called()
    GraphQueryPlan(validator, STORY, about="Bob")
    warn.assert_called_once()


def test_entity_narrows_a_paracomet_graph_to_the_sentences_that_name_it(served_models):
    model, story = served_models["paracomet"], ["Kai rang.", "Mia hid.", "Mia saw Kai's hat."]
    graph = model.graph(story, about="Kai", relations=["xWant"])
    expected = [(n, model.infer(story, n, "xWant")[0]["object"]) for n in (1, 3)]
    assert [(e["sentence"], e["inferred_text"]) for *_, e in graph.edges(data=True)] == expected
    assert story[1] not in graph
    assert "for the sentences that name “Kai”" in format_caption(graph)
    with pytest.raises(HintingError, match="'Bob', which no sentence"):
        model.graph(story, about="Bob")


@pytest.mark.parametrize("copy", ["Kai rang.", "Kai rang!"])
def test_build_graph_gives_a_repeated_sentence_its_own_node(trained_models, copy):
    answers = defaultdict(lambda: ("It is late", -1))
    answers["Nobody came", "1"] = answers["Nobody came", "6"] = ("Kai rings", -1)
    story = ["Kai rang.", "Nobody came.", copy]
    graph = build_stub_graph(trained_models, answers, story, relations=[1, 6])
    first, second, third, inferred = graph
    assert [graph.nodes[node]["text"] for node in (first, second, third)] == story
    assert set(graph.edges(data="sentence")) == {
        *((inferred, first, 1), (first, inferred, 1)),
        *((first, second, 2), (second, third, 2)),
        *((inferred, third, 3), (third, inferred, 3)),
    }
    boxes, *_ = parse_drawing(graph)
    roots = [box.label for box in boxes if box.is_sentence and not box.is_repeat]
    assert roots == ["1. Kai rang.", "2. Nobody came.", f"3. {copy}"]


def test_caption_uses_the_singular_for_one_node(trained_models):
    graph = build_stub_graph(trained_models, defaultdict(lambda: (None, 0)), STORY[:1])
    assert format_caption(graph) == "1 node and 0 edges, at depth 1."


@pytest.mark.parametrize("story", ["1. Kai rang.\n2. Mia hid.", "1) Kai rang. 2) Mia hid."])
def test_list_numbers_are_not_part_of_the_sentences(served_models, story):
    assert split_story(story) == ("Kai rang.", "Mia hid.")
    for target in (2, "Mia hid.", story[-11:]):
        example = served_models["glucose"].validator.build_example(Question(story, target, 6))
        assert (example.sentence_index, example.sentence) == (1, "Mia hid.")
    assert split_story(["1. Kai rang."]) == ("1. Kai rang.",)


@pytest.mark.parametrize(
    ("sentence", "entity", "expected"),
    [
        ("Ana's bus left.", "ana", True),
        ("She ate a banana.", "Ana", False),
        ("She met O’Neil at the bus\nstop.", "O'Neil at the  bus stop", True),
        ("安娜起晚了。", "安娜", True),
        ("She left.", "(.*)", False),
    ],
)
def test_contains_entity_matches_whole_words(sentence, entity, expected):
    assert contains_entity([sentence], entity) == expected


@given(st.randoms(use_true_random=False), st.integers(1, 3))
def test_layout_joins_the_boxes_of_every_edge_without_overlaps(trained_models, rng, depth):
    texts = [*STORY, "It rains", "She walks", "W" * 40, "a long text " * 9, None]
    answers = defaultdict(lambda: (rng.choice(texts), rng.random()))
    graph = build_stub_graph(trained_models, answers, relations=[1, 2, 6, 7], depth=depth)
    boxes, arrows, width, height = parse_drawing(graph)

    def find_node(x, y):
        [box] = [b for b in boxes if b.x <= x <= b.x + b.width and 0 < y - b.y < b.height]
        return box.node

    drawn_edges = [(find_node(a.x, a.y), find_node(*a.tip), a.label) for a in arrows]
    assert sorted(drawn_edges) == sorted(graph.edges(data="question"))
    assert sorted(box.node for box in boxes if not box.is_repeat) == sorted(graph)
    for a, b in combinations(arrows, 2):
        assert a.x != b.x or abs(a.y - b.y) > 20
    for box in boxes:
        assert box.label.replace(" ", "").endswith(box.node.replace(" ", ""))
        assert box.x + box.width < width and box.y + box.height < height


def test_png_has_the_size_and_the_text_of_the_svg(trained_models):
    graph = build_stub_graph(trained_models, defaultdict(lambda: ("Зоя", -1)), relations=[6])
    pixels = imread(io.BytesIO(get_graph_exporter(Path("a.png"))(graph)))
    boxes, _, width, height = parse_drawing(graph)
    assert pixels.shape[:2] == (height, width)
    for box in boxes:
        x, y = int(box.x), int(box.y)
        assert pixels[y + 4 : y + int(box.height) - 4, x + 4 : x + int(box.width) - 4].min() < 0.3

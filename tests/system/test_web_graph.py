"""The page's graph: its progress, picture, table and downloads, in headless Chromium."""

import json
import re
from itertools import combinations
from xml.etree import ElementTree

import networkx as nx
import pytest
from playwright.sync_api import expect

from tests.utils.page import MARKUP_TEXT, SAMPLE_STORY, STORY, draw_graph, enter_story, submit_form
from tests.utils.project import wait_until

pytestmark = pytest.mark.system
GET_RECTANGLES = "elements => elements.map(element => element.getBoundingClientRect().toJSON())"


def download_file(page, link_name):
    with page.expect_download() as download:
        page.get_by_role("link", name=link_name).click()
    assert download.value.suggested_filename == f"graph.{link_name.lower()}"
    return download.value.path()


def get_rectangles(page, selector):
    return page.locator(selector).evaluate_all(GET_RECTANGLES)


def get_child_texts(page, selector, child_selector):
    script = (
        "(elements, tag) => elements.map(e => [...e.querySelectorAll(tag)].map(c => c.textContent))"
    )
    return page.locator(selector).evaluate_all(script, child_selector)


def are_overlapping(a, b):
    sides = (("left", "right"), ("top", "bottom"))
    return all(min(a[end], b[end]) - max(a[start], b[start]) > 1 for start, end in sides)


@pytest.mark.parametrize("action", ["stop", "leave"])
def test_graph_shows_progress_and_stops(page, app, decoding_monitor, action):
    decoding_monitor.paused.set()
    page.get_by_label("Draw a graph").check()
    page.get_by_role("button", name="Draw").click()
    expect(page.get_by_text("0 of 50 questions answered")).to_be_visible()
    if action == "stop":
        page.get_by_role("button", name="Stop").click()
        expect(page.locator("#graph-panel .stopped")).to_be_visible()
    else:
        page.goto("about:blank")
    wait_until(lambda: app.state.scheduler.job_count == 0, 10)
    assert decoding_monitor.finished_count == 0


def test_graph_has_whole_labels_inside_their_boxes(page):
    story = [
        "On the following morning the extraordinarily absent-minded professor left "
        "his umbrella on the train yet again.",
        "WWWWWWWWWWWWWWWWWWWWWWWW MMMMM WOMEN WOW MUMMY WHO WAS WARM.",
        "安娜今天早上起晚了所以没有赶上去公司的公共汽车。",
        f"{MARKUP_TEXT}.",
    ]
    page.locator("#model").select_option("paracomet")
    page.locator("#story").fill(json.dumps(story))
    draw_graph(page, "xWant")
    labels = page.locator("#viewport .node").all_text_contents()
    for number, sentence in enumerate(story, 1):
        assert f"{number}.{sentence}".replace(" ", "") in {text.replace(" ", "") for text in labels}
    for node in page.locator("#viewport .node").all():
        box, *lines = get_rectangles(node, "rect, text")
        assert all(box["left"] < line["left"] < line["right"] < box["right"] for line in lines)
        assert box["top"] < lines[0]["top"] < lines[-1]["bottom"] < box["bottom"]
    assert page.evaluate("window.ran") is None


def test_graph_has_every_edge_visible_in_the_picture_table_and_downloads(page):
    enter_story(page, STORY)
    draw_graph(page)
    graph = nx.node_link_graph(json.loads(download_file(page, "JSON").read_bytes()))
    edges = [
        (f"{edge['sentence']}. {edge['sentence_text']}", edge["question"], edge["inferred_text"])
        for *_, edge in graph.edges(data=True)
    ]
    assert list(graph)[:2] == STORY and len(edges) > 16
    rectangles = get_rectangles(page, "#viewport .edge, #viewport .node")
    assert not any(are_overlapping(a, b) for a, b in combinations(rectangles, 2))
    [viewport] = get_rectangles(page, "#viewport")
    assert all(viewport["left"] < r["left"] < r["right"] < viewport["right"] for r in rectangles)
    labels = [" ".join(lines) for lines in get_child_texts(page, ".edge", "text")]
    assert sorted(labels) == sorted(question for _, question, _ in edges)

    graphml = nx.read_graphml(download_file(page, "GraphML"), force_multigraph=True)
    assert [label for _, label in graphml.nodes(data="label")] == list(graph)
    assert graphml.number_of_edges() == len(edges)
    svg = ElementTree.parse(download_file(page, "SVG"))
    assert len(svg.findall("{*}g[@class='edge']")) == len(edges)

    page.get_by_label("Table", exact=True).check()
    expect(page.locator("th")).to_have_text(["Sentence", "Question", "Answer"])
    assert sorted(map(tuple, get_child_texts(page, "tbody tr", "td"))) == sorted(edges)


def test_graph_pans_and_zooms(page):
    draw_graph(page, "event_before", "event_after")
    viewport, svg = page.locator("#viewport"), page.locator("#viewport svg")
    initial_width = svg.bounding_box()["width"]
    page.get_by_role("button", name="Zoom in").click()
    viewport.hover()
    page.keyboard.down("Control")
    page.mouse.wheel(0, -200)
    wait_until(lambda: svg.bounding_box()["width"] > 2 * initial_width, 10)

    before = svg.bounding_box()
    page.mouse.move(900, 400)
    page.mouse.down()
    page.mouse.move(860, 340)
    page.mouse.up()
    page.mouse.move(700, 300)
    after = svg.bounding_box()
    assert (before["x"] - after["x"], before["y"] - after["y"]) == (40, 60)
    page.get_by_role("button", name="Fit").click()
    assert svg.bounding_box()["width"] <= viewport.bounding_box()["width"]


def test_graph_uses_the_selected_relations_entity_and_plausibility(page):
    page.locator("#model").select_option("paracomet")
    page.get_by_label("Draw a graph").check()
    page.get_by_role("button", name="None").click()
    submit_form(page, "Draw")
    expect(page.get_by_role("alert")).to_have_text("Select at least one question.")
    page.locator("[value=xWant][type=checkbox]").check()
    page.get_by_label("About").fill("Bob")
    submit_form(page, "Draw")
    expect(page.get_by_role("alert")).to_contain_text("“Bob” is not in the story")

    page.get_by_label("About").fill("Ana")
    page.get_by_label("Plausibility").select_option(label="Show")
    submit_form(page, "Draw")
    edges = json.loads(download_file(page, "JSON").read_bytes())["edges"]
    assert [(e["source"], e["relation"]) for e in edges] == [
        (s, "xWant") for s in SAMPLE_STORY[::4]
    ]
    expect(page.locator("#graph-summary")).to_contain_text(
        "2 edges from paracomet, for the sentences that name “Ana”"
    )
    expect(page.locator("#viewport .edge").first).to_contain_text(re.compile(r"\(\d+%\)"))

"""The page's questions, answers and errors, in headless Chromium."""

import re

import pytest
from playwright.sync_api import expect

import hinting
from hinting.core.datatypes import Example, Story
from hinting.inference.model import Model
from hinting.web.server import build_app
from tests.utils.page import MARKUP_TEXT, SAMPLE_STORY, STORY, enter_story, submit_form
from tests.utils.project import wait_until
from tests.utils.tiny_models import train_tiny_model
from tests.utils.web import serve_in_thread

pytestmark = pytest.mark.system


def test_page_renders_library_answers_as_plain_text(page, served_models, verifier):
    enter_story(page, STORY)
    page.locator("#sentence").select_option("2")
    page.locator("#relation").select_option(label="What happens next?")
    page.locator("#hint").fill(MARKUP_TEXT)
    submit_form(page, "Ask")

    expect(page.locator(".target")).to_have_text(f"Sentence 2: {STORY[1]}")
    expect(page.locator("h2")).to_have_text("What happens next?")
    expect(page.locator(".hinted h3")).to_contain_text(MARKUP_TEXT)
    expect(page.locator(".hinted .inference mark")).to_have_text(MARKUP_TEXT)
    model = served_models["glucose"].with_verifier(verifier)
    for card, hint in ((".unhinted", {}), (".hinted", {"specific.object": MARKUP_TEXT})):
        [answer] = model.infer(STORY, 2, "event_after", hint)
        texts = list(answer.parts.values())
        rules = [f"{texts[i]} → {texts[i + 1].lower()} → {texts[i + 2]}" for i in (0, 3)]
        expect(page.locator(f"{card} .rule span")).to_have_text(rules)
        plausibility = page.locator(f"{card} meter").evaluate("meter => meter.value")
        assert plausibility == pytest.approx(answer.plausibility, abs=2e-4)
    assert page.evaluate("window.ran") is None


def test_example_fills_every_field_and_answers_on_the_first_screen(page):
    enter_story(page, STORY)
    page.get_by_role("button", name="Eaten cake").click()
    expect(page.locator(".hinted .inference")).to_have_text("Tom feels angry")
    expect(page.locator("#relation")).to_have_value("emotion_after")
    expect(page.locator(".target")).to_have_text("Sentence 3: The dog ate the whole cake.")
    assert page.evaluate("scrollY") == 0
    for selector in (".hinted .inference", ".unhinted .inference", "#hint"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)

    page.get_by_role("button", name="Restore my story").click()
    expect(page.locator("#story")).to_have_value("\n".join(STORY))


def test_more_gives_partial_hints_and_other_parts(page):
    page.get_by_text("More", exact=True).click()
    expect(page.get_by_label("Hint for the effect in this story")).to_be_hidden()
    page.get_by_label("Prefix").fill("Ana calls")
    page.get_by_label("Keywords").fill("boss, taxi")
    page.get_by_label("Hint for the cause in general").fill("Someone_A is late")
    submit_form(page, "Ask")
    expect(page.locator(".hinted .inference")).to_have_text(re.compile("^Ana calls.* boss.* taxi"))
    expect(page.locator(".hinted h3")).to_have_text(
        "With your hint: “Someone_A is late” as the cause in general; "
        "starts with “Ana calls”; contains “boss”, “taxi”"
    )


def test_page_offers_the_relation_names_of_own_data(browser_page, tiny_models, tmp_path):
    story = Story.from_sentences(tuple(STORY))
    examples = [Example("row 1", story, 0, "<b>needs</b>", ("a clock",))]
    model = hinting.load(
        train_tiny_model(tiny_models / "t5", "assertions", examples, tmp_path, 1, 4)
    )
    page = browser_page
    with serve_in_thread(build_app({"own": model})) as url:
        page.goto(url)
        page.get_by_role("button", name="Missed bus").click()
        expect(page.locator("h2")).to_have_text("<b>needs</b>")
        expect(page.locator(".inference")).to_have_count(1)
        page.get_by_label("Draw a graph").check()
        expect(page.get_by_label("<b>needs</b>", exact=True)).to_be_checked()
        expect(page.get_by_label("Plausibility")).to_be_hidden()  # There is no verifier.


def test_latest_request_replaces_a_running_one(page, decoding_monitor):
    decoding_monitor.paused.set()
    for request_count, hint in enumerate(("the old hint", "the new hint"), 1):
        page.locator("#hint").fill(hint)
        page.locator("#hint").press("Enter")
        wait_until(lambda count=request_count: len(decoding_monitor.batch_sizes) == count, 30)
    decoding_monitor.paused.clear()
    expect(page.locator(".hinted .inference")).to_have_text("the new hint")
    assert decoding_monitor.finished_count == 2  # The new question, with and without its hint.

    stale_notice = page.locator("#question-panel .stale")
    expect(stale_notice).to_be_hidden()
    page.locator("#hint").fill("a third hint")
    expect(stale_notice).to_be_visible()
    page.locator("#hint").fill("the new hint")
    expect(stale_notice).to_be_hidden()
    enter_story(page, [*SAMPLE_STORY, "She smiled."])
    expect(stale_notice).to_be_visible()


def test_errors_say_what_to_change_in_plain_words(page):
    page.locator("#hint").fill("z q " * 240)
    submit_form(page, "Ask")
    expect(page.get_by_role("alert")).to_have_text(
        "The hint is too long for this model. Shorten it."
    )
    page.get_by_label("Draw a graph").check()
    page.get_by_label("Depth").select_option("3")
    submit_form(page, "Draw")
    expect(page.get_by_role("alert")).to_contain_text("Set “Depth” to 2, select fewer questions")


def test_page_reports_fewer_answers_than_requested(page, monkeypatch):
    generate_answers = Model.generate_answers

    def generate_two_answers(model, examples, config):
        return [answers[:1] * 2 for answers in generate_answers(model, examples, config)]

    monkeypatch.setattr(Model, "generate_answers", generate_two_answers)
    page.locator("#model").select_option("paracomet")
    page.get_by_text("More", exact=True).click()
    page.get_by_label("Answers to show").select_option("3")
    submit_form(page, "Ask")
    expect(page.locator(".shortfall")).to_contain_text("only 2 of the 3 different answers")
    page.get_by_label("Answers to show").select_option("2")
    submit_form(page, "Ask")
    expect(page.locator(".answer")).to_have_count(2)
    expect(page.locator(".shortfall")).to_have_count(0)


def test_error_disappears_when_an_input_changes(page):
    page.locator("#story").fill("")
    submit_form(page, "Ask")
    expect(page.get_by_role("alert")).to_have_text("Enter a story first.")
    enter_story(page, STORY)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.locator("#question-panel .placeholder")).to_be_visible()

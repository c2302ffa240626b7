"""The page's story: its sentences, its storage and Restore, in headless Chromium."""

import json

import pytest
from playwright.sync_api import expect

from tests.utils.page import (
    SAMPLE_STORY,
    STORY,
    enter_story,
    load_page,
    submit_form,
)

pytestmark = pytest.mark.system


def test_story_survives_a_model_switch_and_a_reload(page):
    enter_story(page, STORY)
    page.locator("#sentence").select_option("2")
    page.locator("#model").select_option("paracomet")
    for _ in range(2):
        expect(page.locator("#story")).to_have_value("\n".join(STORY))
        expect(page.locator("#sentence")).to_have_value("2")
        expect(page.locator("#relation")).to_have_value("xWant")
        page.reload()


def test_sentence_selection_follows_edits_or_reports_a_deletion(page):
    sentence, notice = page.locator("#sentence"), page.locator("#sentence-notice")
    sentence.select_option("5")
    enter_story(page, SAMPLE_STORY[:3])
    expect(notice).to_have_text("Sentence 5, which you chose, is no longer in the story.")
    submit_form(page, "Ask")
    expect(page.get_by_role("alert")).to_have_text("Choose a sentence first.")

    enter_story(page, SAMPLE_STORY)
    expect(sentence).to_have_value("5")
    expect(notice).to_be_hidden()
    page.locator("#story").fill(" ".join(SAMPLE_STORY).replace("late.", "late"))
    expect(sentence).to_have_value("4")
    page.locator("#story").fill(" ".join(SAMPLE_STORY))
    expect(sentence).to_have_value("5")
    enter_story(page, [*SAMPLE_STORY[:4], "Ana got there early."])
    expect(sentence).to_have_value("5")
    enter_story(page, ["It rained.", "Tom got wet."])
    expect(notice).to_have_text("This is a new story, so sentence 1 is selected.")


def click_example(page, title):
    page.get_by_role("button", name=title).click()
    expect(page.locator(".hinted")).to_be_visible()


def test_restore_returns_the_story_and_question_after_an_edited_example(page):
    story, restore_button = page.locator("#story"), page.locator("#restore-story")
    enter_story(page, STORY)
    page.locator("#sentence").select_option("2")
    page.locator("#hint").fill("Zoë walks")
    click_example(page, "Eaten cake")
    story.fill(edited_example := story.input_value().replace("dog", "goat"))
    click_example(page, "First words")

    page.get_by_role("button", name="Restore my story").click()
    expect(story).to_have_value("\n".join(STORY))
    expected = {"sentence": "2", "relation": "event_after", "hint": "Zoë walks", "prefix": ""}
    for field, value in expected.items():
        expect(page.locator(f"#{field}")).to_have_value(value)
    for expected_story in (edited_example, "\n".join(STORY)):
        restore_button.click()
        expect(story).to_have_value(expected_story)


def test_story_survives_changes_in_another_tab(page, server_url):
    other_tab = page.context.new_page()
    load_page(other_tab, server_url)
    enter_story(page, STORY)
    page.locator("#sentence").select_option("2")
    other_tab.locator("#hint").fill("Ana walks")
    other_tab.locator("#sentence").select_option("5")
    load_page(page, server_url)
    expect(page.locator("#story")).to_have_value("\n".join(STORY))
    expect(page.locator("#sentence")).to_have_value("2")

    enter_story(other_tab, ["It rained.", "Kai got wet."])
    load_page(page, server_url)
    expect(page.locator("#story")).to_have_value("It rained.\nKai got wet.")
    page.get_by_role("button", name="Restore previous story").click()
    expect(page.locator("#story")).to_have_value("\n".join(STORY))


def test_restore_reads_the_story_that_an_earlier_version_stored(page, server_url):
    stored = {"story": " ".join(SAMPLE_STORY), "replacedStory": {"story": "Kai got wet."}}
    page.evaluate("value => localStorage.setItem('hinting.settings', value)", json.dumps(stored))
    load_page(page, server_url)
    page.get_by_role("button", name="Restore my story").click()
    expect(page.locator("#story")).to_have_value("Kai got wet.")


def test_numbered_list_is_numbered_once(page):
    page.locator("#story").fill("1. It rained.\n2. Kai got wet.")
    options = page.locator("#sentence option:not([hidden])")
    expect(options).to_have_text(["1. It rained.", "2. Kai got wet."])

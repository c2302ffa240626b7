"""What is legible and in view, on a desktop and on a phone, in headless Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.utils.page import DESKTOP, PHONE, STORY, draw_graph, enter_story, load_page, submit_form

pytestmark = pytest.mark.system
GET_TEXT_COLORS = """() => [...document.querySelectorAll("body *")]
    .filter(e => e.checkVisibility() && [...e.childNodes].some(node => node.data?.trim()))
    .map(element => {
        const style = getComputedStyle(element), box = element.closest(".node")?.firstChild;
        let parent = element;
        while (getComputedStyle(parent).backgroundColor === "rgba(0, 0, 0, 0)")
            parent = parent.parentElement;
        return [
            element.textContent,
            element.tagName === "text" ? style.fill : style.color,
            box ? getComputedStyle(box).fill : getComputedStyle(parent).backgroundColor,
        ];
    })"""


def compute_contrast_ratio(*css_colors):
    """Return the ratio that WCAG 2 defines."""
    luminances = []
    for color in css_colors:
        channels = [int(value) / 255 for value in re.findall(r"\d+", color)]
        r, g, b = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
        luminances.append(0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05)
    return max(luminances) / min(luminances)


@pytest.mark.parametrize("color_scheme", ["light", "dark"])
def test_page_is_readable_on_a_phone(page, color_scheme):
    def check_readability():
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        for text, *colors in page.evaluate(GET_TEXT_COLORS):
            assert compute_contrast_ratio(*colors) >= 4.5, text

    page.emulate_media(color_scheme=color_scheme)
    page.set_viewport_size(PHONE)
    load_page(page, page.url)
    page.locator("#hint").fill("Ana telephones her uncharacteristically understanding neighbour")
    submit_form(page, "Ask")
    expect(page.locator(".hinted .inference")).to_be_in_viewport()
    assert page.locator(".hinted .inference mark").evaluate(
        """mark => [...mark.textContent.matchAll(/\\S+/g)].every(({0: word, index}) => {
            const range = new Range();
            range.setStart(mark.firstChild, index);
            range.setEnd(mark.firstChild, index + word.length);
            return range.getClientRects().length === 1;
        })"""
    )
    page.locator("#hint").fill("**")
    submit_form(page, "Ask")
    expect(page.get_by_role("alert")).to_contain_text("“Hint” needs more than the reserved")
    check_readability()

    enter_story(page, STORY)
    draw_graph(page, "event_before", "event_after")
    expect(page.locator("tbody tr").first).to_be_in_viewport()
    check_readability()
    page.get_by_label("Picture").check()
    expect(page.locator("#viewport .sentence").first).to_be_in_viewport()
    expect(page.locator("#viewport .node").nth(2)).to_be_in_viewport(
        ratio=0.99
    )  # The first effect.
    get_font_pixels = "texts => texts.map(t => t.getAttribute('font-size') * t.getScreenCTM().a)"
    assert min(page.locator("#viewport text").evaluate_all(get_font_pixels)) >= 11
    check_readability()


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_progress_and_errors_stay_in_view_of_scrolled_answers(page, decoding_monitor, size):
    def check_in_view(locator):
        page.locator("#question-panel .result > :last-child").scroll_into_view_if_needed()
        expect(page.locator(".target")).not_to_be_in_viewport()
        expect(locator).to_be_in_viewport(ratio=0.99)

    page.set_viewport_size(size | {"height": 300})
    page.locator("#hint").fill("Ana calls a taxi")
    submit_form(page, "Ask")
    decoding_monitor.paused.set()
    page.locator("#hint").press("Enter")
    check_in_view(page.get_by_role("progressbar"))
    check_in_view(stop_button := page.get_by_role("button", name="Stop"))
    stop_button.click()
    check_in_view(page.locator("#question-panel .stopped"))
    decoding_monitor.paused.clear()
    page.locator("#hint").fill("**")
    submit_form(page, "Ask")
    check_in_view(page.get_by_role("alert"))

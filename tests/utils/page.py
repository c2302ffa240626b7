"""Actions on the web UI in a Playwright page."""

from playwright.sync_api import expect

SAMPLE_STORY = [
    "Ana woke up late.",
    "She ran to the bus stop.",
    "She missed the bus.",
    "Her neighbour gave her a ride.",
    "Ana got to work on time.",
]
STORY = ["Zoë woke up late.", "She missed the bus."]
MARKUP_TEXT = '<img src=x onerror="window.ran=1"> ${window.ran=1} {{a}} & **b** $x$'
DESKTOP, PHONE = {"width": 1280, "height": 650}, {"width": 390, "height": 750}


def enter_story(page, sentences):
    page.locator("#story").fill("\n".join(sentences))
    options = [f"{number}. {text}" for number, text in enumerate(sentences, 1)]
    expect(page.locator("#sentence option:not([hidden])")).to_have_text(options)


def submit_form(page, button_name):
    page.get_by_role("button", name=button_name, exact=True).click()
    expect(page.locator(".status:visible")).to_have_count(0)


def draw_graph(page, *relations):
    """Draw the graph of `relations`, or of all relations by default."""
    page.get_by_label("Draw a graph").check()
    if relations:
        page.get_by_role("button", name="None").click()
    for relation in relations:
        page.locator(f"[type=checkbox][value={relation}]").check()
    submit_form(page, "Draw")


def load_page(page, url):
    page.goto(url)
    expect(page.locator("#sentence option:not([hidden])").first).to_be_attached()

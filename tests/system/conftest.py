"""One browser and one in-process server for each module of page tests."""

import pytest

from hinting.web.server import build_app
from tests.utils.browser import launch_browser
from tests.utils.page import DESKTOP, load_page
from tests.utils.project import wait_until
from tests.utils.web import serve_in_thread


@pytest.fixture(scope="module")
def shared_page():
    """Tests share a page, because each new one starts a renderer process."""
    with launch_browser() as browser:
        yield browser.new_context().new_page()


@pytest.fixture
def browser_page(shared_page):
    """The shared page, with the default size and color scheme, and no other tab."""
    shared_page.set_viewport_size(DESKTOP)
    shared_page.emulate_media(color_scheme="light")
    yield shared_page
    for other_tab in set(shared_page.context.pages) - {shared_page}:
        other_tab.close()


@pytest.fixture(scope="module")
def app(served_models, verifier):
    return build_app(served_models, lambda: verifier)


@pytest.fixture(scope="module")
def server_url(app):
    with serve_in_thread(app) as url:
        yield url


@pytest.fixture
def page(browser_page, app, server_url):
    """The loaded UI. The test fails on a script error, or on a request to another origin."""
    page, urls, errors = browser_page, [], []
    listeners = {
        "request": lambda request: urls.append(request.url),
        "pageerror": lambda error: errors.append(error),
        "console": lambda message: message.type == "error" and errors.append(message.text),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    load_page(page, server_url)
    yield page
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    # Leaving the page cancels its requests. Without an icon, Chromium would request /favicon.ico.
    blank_page = {"content_type": "text/html", "body": '<link rel="icon" href="data:,">'}
    page.route("**/blank", lambda route: route.fulfill(**blank_page), times=1)
    page.goto(f"{server_url}/blank")
    page.evaluate("localStorage.clear()")
    wait_until(lambda: app.state.scheduler.job_count == 0, 30)
    assert errors == []
    assert [url for url in urls if not url.removeprefix("blob:").startswith(server_url)] == []

"""Headless Chromium, which can resolve no host name."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

_ARGUMENTS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
    # GPU emulation costs CPU time.
    "--disable-gpu",
    "--disable-software-rasterizer",
]


@contextmanager
def launch_browser():
    """Yield a browser, or skip the test if none is installed."""
    if not (executable := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on the PATH")
    expect.set_options(timeout=30_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, args=_ARGUMENTS) as browser,
    ):
        yield browser

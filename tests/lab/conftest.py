import os
import shutil

import pytest

from dynaq.lab.server import serving

BROWSERS = "chromium", "chromium-browser", "google-chrome"
#: An agent may have to be compiled, on a busy machine.
PATIENCE_MS = 300_000


@pytest.fixture(scope="session")
def address():
    with serving(port=0) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        (pytest.fail if "CI" in os.environ else pytest.skip)("Chromium is not on PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def new_page(browser):
    """Opens tabs in one window, and fails the test if a script in any of them fails."""
    window, faults = browser.new_context(viewport={"width": 1440, "height": 900}), []
    window.set_default_timeout(PATIENCE_MS)
    window.on("weberror", lambda fault: faults.append(fault.error))
    yield window.new_page
    window.close()
    assert not faults

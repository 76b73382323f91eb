"""One browser for all tests here."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import chromium


@pytest.fixture(scope="package")
def browser():
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop in this thread, which Django mistakes for async code.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        # Without a graphics card, Chromium would emulate one.
        yield playwright.chromium.launch(
            executable_path=chromium(), args=["--disable-gpu", "--disable-software-rasterizer"]
        )


@pytest.fixture
def page(browser):
    """Yield a page that has cookies of its own. An error in one of its scripts fails the test."""
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        page = context.new_page()
        # Both passes of the suite share the cores, so a page can take far longer than the default 5 s.
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors

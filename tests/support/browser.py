"""Headless Chromium, kept off the network."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.cluster import need

FLAGS = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")
PATIENCE_MS = 60_000


@contextmanager
def browser_page(**options):
    """A page, on which any console error fails the test, unless the test takes it out of `page.errors`.

    `options` are those of Playwright's contexts.
    """
    chromium = need("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 800}, **options)
        page.set_default_timeout(PATIENCE_MS)
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        yield page
        browser.close()
    assert not page.errors, page.errors

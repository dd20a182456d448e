import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on PATH, and CHROMIUM is not set")
    with sync_playwright() as playwright:
        # A GPU in software takes more time than all of the pages.
        arguments = ["--disable-background-networking", "--disable-gpu", "--disable-software-rasterizer"]
        browser = playwright.chromium.launch(executable_path=path, args=arguments)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def tabs():
    """One for each collector, since a new one takes seconds."""
    return {}


@pytest.fixture
def page(browser, tabs, collector):
    """Fails the test on a script error, a dialog or a request to anywhere but the collector."""
    if collector.url not in tabs:
        page, faults = browser.new_page(base_url=collector.url, viewport={"width": 1440, "height": 900}), []
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        tabs[collector.url] = page, faults
    page, faults = tabs[collector.url]
    faults.clear()
    yield page
    page.context.clear_cookies()
    page.goto("/static/logo.svg")
    page.evaluate("localStorage.clear()")
    assert faults == []

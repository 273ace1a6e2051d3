"""The browser for these tests."""

import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        # No name resolves, so that the browser's own background requests go nowhere either.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND"
        yield playwright.chromium.launch(executable_path=chromium, args=[rules])

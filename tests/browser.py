"""Chromium, cut off from all but loopback."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from label_studio_quorum.demo.processes import LOOPBACK

PATIENCE_MILLISECONDS = 90_000


@contextmanager
def browser_page(**options):
    """`options` are those of Playwright's `new_page`."""
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-browser"),
            args=[f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}", "--no-proxy-server", "--disable-quic"],
        )
        page = browser.new_page(**options)
        page.set_default_timeout(PATIENCE_MILLISECONDS)
        yield page
        browser.close()

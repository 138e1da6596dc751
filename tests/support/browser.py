"""The system's Chromium on the page of a real `dsh web`."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.platforms import not_under_wine
from tests.support.programs import needs

BUTTON = "[data-ctxtray=button]"
NOTICE = "[data-ctxtray=notice]"
RECEIPT = "[data-ctxtray=receipt]"
DRAFT = "[contenteditable=true]"

BROWSER_FIX_ROW = {
    "insert": [{"id": "browser-fix", "name": str(Path(__file__).with_name("browser_fix.mjs"))}]
}
"""dsh's page loads only with this row in its configuration."""

needs_browser = [not_under_wine("it has no Chromium"), needs("chromium")]


def expect(locator):
    """Return Playwright's assertions on a locator. Playwright is slow to import."""
    from playwright import sync_api

    sync_api.expect.set_options(timeout=60_000)  # it only keeps a failure from hanging
    return sync_api.expect(locator)


@contextmanager
def chromium():
    """Yield a headless browser that resolves no name, and so reaches only loopback."""
    from playwright.sync_api import sync_playwright

    flags = [
        "--disable-gpu",
        "--disable-quic",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=flags,
            env={"PATH": os.environ["PATH"], "HOME": scratch},
        )
        yield browser
        browser.close()


def log_in(browser, dsh, **options):
    """Return a new profile's tab on the address that dsh printed. The options are Playwright's."""
    context = browser.new_context(**{"locale": "en-US", "reduced_motion": "reduce", **options})
    context.set_default_timeout(60_000)
    tab = context.new_page()
    tab.goto(dsh.printed_address)
    return tab


def show(tab, dsh, session_id):
    """Go to a session by its address, and wait until our button asks about it."""

    def asks_about_it(response):
        request = response.request
        return request.url.endswith("/api/ctxtray") and session_id in request.post_data

    with tab.expect_response(asks_about_it):
        tab.goto(f"{dsh.origin}/#ctxtray={session_id}")


def expect_page(tab):
    """Check that dsh's own page has loaded. A faulty part would leave it blank."""
    new_session = tab.get_by_role("button", name="New Session", include_hidden=True)
    expect(new_session.first).to_be_attached()  # a notice of dsh's may cover it

"""The Chromium on the PATH, driven by Playwright, with pages that can reach only loopback."""

import shutil
from contextlib import ExitStack, closing, contextmanager

import pytest

NAMES = (
    *("chromium", "chromium-browser", "google-chrome"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
MISSING = (
    "no browser found: install one and run this again. On Debian: sudo apt-get install chromium. "
    "Elsewhere: install Google Chrome, or put `chromium` on the PATH"
)
_ARGUMENTS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
DESK = {"width": 1440, "height": 900}
PHONE = {"width": 360, "height": 740}


def find_chromium():
    """The program's path, or None."""
    return next(filter(None, map(shutil.which, NAMES)), None)


@contextmanager
def launched():
    """A running Chromium."""
    from playwright.sync_api import sync_playwright

    if (program := find_chromium()) is None:
        raise SystemExit(MISSING)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_ARGUMENTS)
        with closing(browser):
            yield browser


# Not for the session: Playwright keeps an event loop running in the thread while it is up.
@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import expect

    if find_chromium() is None:
        pytest.skip(MISSING)
    expect.set_options(timeout=30_000)
    with launched() as browser:
        yield browser


@pytest.fixture
def browse(chromium):
    """Opens a URL and gives the page, whose `asked` lists the URLs that it requested.

    The test fails if a page throws, breaks its security policy, or asks another host for anything.
    """
    problems = []

    def open_page(url, viewport=DESK, **options):
        context = stack.enter_context(closing(chromium.new_context(viewport=viewport, **options)))
        page, home = context.new_page(), url.partition("#")[0]
        page.asked = []

        def requested(request):
            page.asked.append(request.url)
            if not request.url.startswith((home, "data:", "blob:")):
                problems.append(f"asked for {request.url}")

        def logged(message):
            if message.type == "error" and "Failed to load resource" not in message.text:
                problems.append(message.text)

        page.on("request", requested)
        page.on("console", logged)
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.goto(url)
        return page

    with ExitStack() as stack:
        yield open_page
    assert problems == []

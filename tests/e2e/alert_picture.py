"""Writes docs/images/alert.png, an alert at a phone's width: `make screenshots`."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.e2e.alerts.test_odd_loads import CONFIG, Shop
from tests.support.programs.browser import launched
from tests.support.rig import Rig

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "alert.png"
_EXTRAS = "slack_buttons: true\ndashboard_url: https://tablewatch.example.com\n"


def main():
    with ExitStack() as stack:
        rig = Rig(Path(stack.enter_context(tempfile.TemporaryDirectory())), stack)
        os.environ.update(rig.environment)
        Shop(rig, CONFIG + _EXTRAS).day(20_000)
        browser = stack.enter_context(launched())
        page = browser.new_page(viewport={"width": 420, "height": 900}, device_scale_factor=2)
        page.goto(rig.slack_url)
        page.locator("main section").screenshot(path=PICTURE)
    print(PICTURE)


if __name__ == "__main__":
    main()

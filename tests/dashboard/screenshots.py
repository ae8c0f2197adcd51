"""Writes the pictures in docs/images from the demo's 90 days: `make screenshots`.

They look best with Debian's fonts-inter, fonts-lato and fonts-noto-color-emoji.
"""

import tempfile
from pathlib import Path

from tablewatch_console.demo import company
from tablewatch_console.demo.chapters.report import ninety_days
from tablewatch_dashboard.page import write_report
from tests.support.programs.browser import launched

IMAGES = Path(__file__).parents[2] / "docs" / "images"
BROKEN = f"{company.PROJECT}.{company.PAYMENTS}"
# Each picture's route, theme, and the part of the page with which it ends.
_PICTURES = {
    "dashboard": ("now", "light", "main"),
    "trends": ("trends?days=90", "dark", "#dataset-shares"),
    "table": (f"table/{BROKEN}?days=90", "light", "#volume"),
}


def main():
    IMAGES.mkdir(exist_ok=True)
    with (
        launched() as browser,
        tempfile.TemporaryDirectory() as directory,
        ninety_days() as (_, snapshot),
    ):
        write_report(snapshot, report := Path(directory, "report.html"))
        for name, (route, theme, last) in _PICTURES.items():
            page = _page(browser, 1360, color_scheme=theme)
            page.clock.set_fixed_time(snapshot.now)
            page.goto(f"{report.as_uri()}#/{route}")
            page.wait_for_selector(".plot svg")
            _save(page, name, last)


def _page(browser, width, **options):
    viewport = {"width": width, "height": 1600}
    return browser.new_page(viewport=viewport, device_scale_factor=1.5, **options)


def _save(page, name, last):
    box, path = page.locator(last).bounding_box(), IMAGES / f"{name}.png"
    size = {"width": page.viewport_size["width"], "height": box["y"] + box["height"] + 10}
    page.screenshot(path=path, clip={"x": 0, "y": 0, **size})
    print(path)


if __name__ == "__main__":
    main()

"""Filters, the keyboard, a phone and the two themes, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.nine_days import ARCHIVE, LEDGER, ORDERS, PAYMENTS, PEOPLE, RETURNS
from tests.dashboard.reader import download, expect_tiles, overflow, visit
from tests.support.programs.browser import PHONE

ROUTES = ("trends?days=90", "tables", f"table/{LEDGER}", "now")
# The contrast of each piece of text with what is behind it, as WCAG defines it.
_FAINT_TEXT = """() => {
  const pen = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
  const light = (...layers) => {
    for (pen.fillStyle of layers) pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) => c / 255)
      .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (e) =>
    e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
  return [...document.querySelectorAll("#app *")]
    .filter((e) => [...e.childNodes].some((n) => n.nodeType === 3) && e.checkVisibility())
    .filter((e) => {
      const ratio = light(getComputedStyle(e).color) / light(...behind(e));
      return Math.max(ratio, 1 / ratio) < 4.5;
    })
    .map((e) => e.textContent);
}"""


def test_each_filter_in_a_link_narrows_the_list(browse, site):
    page = browse(site)
    for query, names in {
        "dataset=acme.sales": [ARCHIVE, ORDERS, RETURNS],
        "tier=info": [RETURNS],
        "owner=ingestion": [PAYMENTS],
        "owner=(none)": [PEOPLE],
        "q=SALES+ret": [RETURNS],
        "q=finance-data": [LEDGER],
        "dataset=acme.sales&tier=warning&status=OK": [ORDERS],
        "dataset=acme.gone": [],
    }.items():
        visit(page, f"tables?{query}")
        expect(page.locator("#tables .name")).to_have_text(names)
    expect(page.locator("#dataset")).to_have_value("acme.gone")
    page.get_by_text("Clear the filters").click()
    expect(page.locator("#tables .name")).to_have_count(6)


def test_a_filter_lives_in_the_url_and_holds_on_every_page(browse, site):
    page = browse(site)
    expect_tiles(page, count_critical=2)
    page.select_option("#owner", "finance-data")
    expect(page).to_have_url(f"{site}#/now?owner=finance-data")
    expect_tiles(page, count_critical=1, count_warning=0, count_OK=0)
    expect(page.locator("#open")).to_contain_text(f"1 incident caused by {PAYMENTS}")
    assert [row["table"] for row in download(page, "incidents")] == [LEDGER]
    page.click("#to-trends")
    expect_tiles(page, went_stale=3, to_recover="12 h")
    page.reload()
    expect(page.locator("#owner")).to_have_value("finance-data")
    expect(page.locator("#dataset-shares .name")).to_have_text(["acme.finance"])
    page.go_back()
    page.go_back()
    expect_tiles(page, count_critical=2)


def test_a_mangled_link_still_gives_a_page(browse, site):
    page = browse(f"{site}#/tables?days=x&p=99&sort=constructor&status=toString")
    expect(page.locator("#tables")).to_contain_text("Nothing matches")
    visit(page, "table/%E0%A4")
    expect(page.locator("main")).to_contain_text("No such table is watched")


def test_a_table_is_found_opened_and_read_by_keyboard_alone(browse, site):
    page = browse(f"{site}#/tables")
    keys, focused = page.keyboard, page.locator(":focus")

    def tab_to(selector):
        for _ in range(30):
            keys.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return expect(focused).to_have_css("outline-style", "solid")
        pytest.fail(f"Tab never reaches {selector}")

    expect(page.locator("#tables .name")).to_have_count(6)
    keys.press("Tab")
    expect(focused).to_have_text("Skip to the content")
    keys.press("/")
    keys.type("orders")
    expect(page).to_have_url(f"{site}#/tables?q=orders")
    tab_to("a.name")
    keys.press("Enter")
    expect(page.locator("h1")).to_have_text(ORDERS)
    tab_to("#days-7")
    keys.press("Enter")
    expect_tiles(page, incident_count=1)
    expect(focused).to_have_id("days-7")
    tab_to("#writes .plot")
    expect(page.locator("#writes output")).to_have_text("Written 28 Oct 00:00, after 6 h")
    keys.press("ArrowLeft")
    expect(page.locator("#writes output")).to_have_text("Written 27 Oct 18:00, after 6 h")


@pytest.mark.parametrize("width", [320, 768])
def test_no_page_is_wider_than_a_narrow_screen(browse, site, width):
    page = browse(site, {**PHONE, "width": width}, has_touch=True)
    for route in ROUTES:
        visit(page, route)
        expect(page.locator(".plot:empty")).to_have_count(0)
        expect(page.locator("#as-of")).to_be_in_viewport(ratio=1)
        assert overflow(page) <= 0, route
    page.locator(".incident .name").first.tap()
    expect(page.locator("h1")).to_have_text(PAYMENTS)


def test_tables_can_be_sorted_on_a_phone(browse, site):
    page = browse(f"{site}#/tables", PHONE, has_touch=True)
    page.tap("#sort-written")
    expect(page.locator("#tables .name").first).to_have_text(ARCHIVE)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_text_is_legible_in_each_theme(browse, site, theme):
    page = browse(site, color_scheme=theme)
    for route in ROUTES:
        visit(page, route)
        assert page.evaluate(_FAINT_TEXT) == [], route


def test_the_theme_follows_the_system_until_it_is_switched(browse, site):
    page = browse(site, color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 16, 23)")
    page.click("#theme")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 249)")

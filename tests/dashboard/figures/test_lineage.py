"""The lineage drawing, around a table with 500 neighbours that is three links from its cause."""

from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tablewatch.messages.findings import Status
from tablewatch_detector.lineage import EDGES, Edge
from tests.dashboard.nine_days import NOW, at
from tests.dashboard.reader import overflow, visit
from tests.dashboard.states import State
from tests.support.programs.browser import DESK, PHONE

PATH = ["acme.raw.events", "acme.stage.clicks", "acme.stage.visits", "acme.core.sessions"]
CAUSE, HUB, BROKEN = PATH[0], PATH[-1], "acme.marts.m499"


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    state = State()
    state.scan(NOW, 3600)
    marts = [f"acme.marts.m{number:03}" for number in range(500)]
    for name in (*PATH, BROKEN):
        state.table(name, at(0), Status.STALE)
        state.incident(name, at(200), at(201), cause=None if name == CAUSE else CAUSE)
    for name in (*marts[:-1], "acme.core.users"):
        state.table(name, at(0), Status.UNKNOWN if name == marts[300] else Status.OK)
    shortcut = pairwise([CAUSE, "acme.core.users", HUB])  # Shorter, but healthy.
    links = [*pairwise(PATH), *shortcut, *((HUB, each) for each in marts), (marts[0], HUB)]
    state.rows[EDGES] += [Edge(*link, "jobs", NOW) for link in links]
    return state.save(tmp_path_factory.mktemp("hub") / "s.db")


@pytest.mark.parametrize("viewport", [DESK, PHONE], ids=["desk", "phone"])
def test_the_path_from_the_cause_stands_out_among_500_neighbours(browse, publish, hub, viewport):
    page = browse(f"{publish(hub, NOW)}#/table/{HUB}", viewport)
    card = page.locator("#lineage")
    expect(card.locator(".cause-path .name")).to_have_text(PATH)
    expect(card.locator(".node.on-path .name")).to_have_text([*PATH, BROKEN])
    expect(card.locator(".node.on-path .state")).to_have_text(["Stale"] * 5)
    expect(card.locator(".node:has(.cause) .name")).to_have_text(CAUSE)
    expect(card.locator(".link.on-path")).to_have_count(4)
    expect(card.locator(".level").last.locator(".leaf").nth(1)).to_have_text("m300")
    assert card.locator(".node").count() < 15
    assert overflow(page) <= 0

    hidden = 494 if viewport is DESK else 496
    expect(card.locator(".rest")).to_have_text(f"{hidden} more{hidden} healthy")
    card.locator(".rest").click()
    expect(card.locator(".rest strong")).to_have_text(f"{hidden - 25} more")
    page.fill("#lineage-search", "M25")
    expect(card.locator("h3").last).to_have_text("Feeds (10 of 499)")
    card.get_by_text("m257").click()
    expect(page.locator("h1")).to_have_text("acme.marts.m257")
    expect(card.locator(".on-path.node, .cause-path")).to_have_count(0)
    visit(page, f"table/{CAUSE}")
    expect(card.locator(".node.on-path .name")).to_have_text([*PATH, BROKEN])
    expect(card.locator(".here .cause")).to_be_visible()

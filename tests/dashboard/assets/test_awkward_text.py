"""Names full of markup stay text on every page, and formulas stay text in an export."""

import csv
import io
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from itertools import product

import pytest
from playwright.sync_api import expect

from tablewatch.messages.findings import Status
from tablewatch.names import page_url
from tablewatch_console.output import write_csv
from tablewatch_detector.lineage import EDGES, Edge
from tablewatch_notifier.state.tables import ALERT_HISTORY, AlertRow
from tablewatch_statuslog.tables import QUARANTINED_WINDOWS, QuarantineRow
from tests.dashboard.reader import download, overflow, visit
from tests.dashboard.states import State
from tests.support.programs.browser import PHONE

NOW = datetime(2026, 3, 4, 12, tzinfo=UTC)
MARKUP = "</script><!--<img src=x onerror=alert(1)><b id=data>\"'&amp;{{7*7}}%2F?a=b#ü表"
NAME = f"acme.sales.{MARKUP.replace('/', '')}"  # With a slash, it would not be a table.
LONG = f"acme.{'d' * 200}.{'t' * 1024}"
PIPELINE = f"airflow/{MARKUP}"


def ago(hours):
    return NOW - timedelta(hours=hours)


@pytest.fixture
def marked_up(tmp_path):
    state = State()
    state.scan(ago(1), 3600)
    texts = dict.fromkeys(("owner", "reason", "evidence"), MARKUP) | {"triage": f"{MARKUP[:-1]}!"}
    state.incident(PIPELINE, ago(3), ago(2), check="pipeline", **texts)
    for name in (NAME, LONG):
        state.table(name, ago(50), Status.STALE, owner=MARKUP)
        state.incident(name, ago(30), ago(29), ago(28), cause=PIPELINE, **texts)
        state.incident(name, ago(2), ago(1), cause=PIPELINE, **texts)
    state.rows[EDGES] += [Edge(LONG, NAME, "jobs", NOW), Edge(NAME, f"s3/{MARKUP}", "jobs", NOW)]
    told = {"destination": MARKUP, "outcome": "failed", "error": MARKUP}
    state.rows[ALERT_HISTORY].append(AlertRow(recorded_at=NOW, table_name=NAME, **told))
    window = dict.fromkeys(("window_start", "window_end", "quarantined_at"), NOW)
    window |= dict.fromkeys(("quarantine_id", "incident_id", "reason", "quarantined_by"), MARKUP)
    state.rows[QUARANTINED_WINDOWS].append(QuarantineRow(table_name=NAME, **window))
    return state.save(tmp_path / "s.db")


@pytest.mark.parametrize("form", ["served", "report"])
def test_markup_is_shown_as_it_was_written(browse, publish, marked_up, form):
    url = publish(marked_up, NOW, form)
    page = browse(page_url(url, NAME), PHONE)
    expect(page.locator("h1")).to_have_text(NAME)
    for part in ("#incidents", "#lineage", "#told", "main .banner.is-warning"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert NAME in page.title()
    for route in ("tables", "trends", page_url("", PIPELINE)[2:], page_url("", LONG)[2:], "now"):
        visit(page, route)
        expect(page.locator("main")).to_contain_text("<img src=x onerror=alert(1)>")
        assert page.locator("img, b").count() == 0
        assert overflow(page) <= 0, route
    page.select_option("#owner", MARKUP)
    page.fill("#q", "sales.<script>")
    page.reload()
    page.locator(".incident a.name").click()
    expect(page.locator("h1")).to_have_text(NAME)


def test_markup_is_text_in_a_reports_plain_summary(browse, publish, marked_up):
    page = browse(publish(marked_up, NOW, "report"), java_script_enabled=False)
    expect(page.locator("li strong")).to_have_text([PIPELINE, NAME, LONG])
    assert page.locator("img, b").count() == 0


def test_the_dashboard_and_the_command_line_escape_formulas_alike(chromium):
    characters = 'x;=+-@\t\r\n ",\uff1d\xa0\ufeff\x1c\x85'
    cells = ["x;=1+1", *("".join(each) for each in product(characters, repeat=3))]
    script = (files("tablewatch_dashboard") / "assets/data/csv.js").read_text("utf-8")
    with chromium.new_page() as page:
        quoted = page.evaluate(f"cells => {{ {script}; return cells.map(csvCell); }}", cells)
    written = io.StringIO(newline="")
    write_csv([{"cell": cell} for cell in cells], ["cell"], written)
    written.seek(0)
    _, *from_python = csv.reader(written)
    assert from_python[0] == ["x;'=1+1"]
    assert from_python == list(csv.reader(quoted))


def test_an_export_holds_no_formula(browse, publish, tmp_path):
    cells = {
        "=1+1": "'=1+1",
        "+1": "'+1",
        "-1": "'-1",
        "@SUM(A1)": "'@SUM(A1)",
        "  =1": "'  =1",
        "\tx": "'\tx",
        "\uff1d1": "'\uff1d1",
        "a;=1": "a;'=1",
        "a\n=1": "a\n'=1",
        'a",=1': 'a",=1',
        "data-team, 表": "data-team, 表",
    }
    state = State()
    state.scan(ago(1), 3600)
    for number, text in enumerate(cells):
        state.table(f"acme.d.t{number:02}", ago(9), Status.STALE, owner=text)
        state.incident(f"acme.d.t{number:02}", ago(2), ago(1), reason=text)
    page = browse(publish(state.save(tmp_path / "s.db"), NOW, "report"))
    assert [row["reason"] for row in download(page, "incidents")] == list(cells.values())
    visit(page, "tables")
    assert [row["owner"] for row in download(page, "tables")] == list(cells.values())

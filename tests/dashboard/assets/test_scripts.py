"""The page's functions, called directly. Where they repeat Python or SQL, the results agree."""

from datetime import UTC, datetime, timedelta

import pytest

from tablewatch.config import Config
from tablewatch.messages.findings import DATAFORM_ASSERTION, DBT_TEST, REPORTED, Status, Tier
from tablewatch.state import open_store
from tablewatch.times import describe_duration, describe_time
from tablewatch_dashboard.figures.overview import overview
from tablewatch_dashboard.page import _SCRIPTS, _asset, to_json
from tablewatch_dashboard.spans import DEFAULT_DAYS, WINDOWS
from tablewatch_dashboard.state.snapshot import Snapshot
from tests.console.setup import test_sql_views as views
from tests.dashboard.states import State

query = views.query


@pytest.fixture
def evaluate(chromium):
    """Gives the value of an expression among the page's scripts, with `given` as its input."""
    scripts = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS if name != "frame/app")
    with chromium.new_page() as page:
        yield lambda expression, given=None: page.evaluate(
            f"json => {{ {scripts}; const given = JSON.parse(json); return {expression}; }}",
            to_json(given),
        )


def test_the_scripts_know_the_same_tiers_statuses_periods_and_checks(evaluate):
    assert evaluate("TIERS") == sorted(Tier, key=lambda tier: -tier.rank)
    assert set(evaluate("Object.keys(STATUS_WORDS)")) == {*Status, "RETIRED"}
    assert evaluate("[WINDOWS, currentRoute().days]") == [list(WINDOWS), DEFAULT_DAYS]
    checks = [f"{kind}:x" for kind in (DBT_TEST, DATAFORM_ASSERTION, REPORTED)]
    names = ["dbt test x", "Dataform assertion x", "reported"]
    assert evaluate("given.map(checkName)", checks) == names


def test_durations_and_times_read_as_they_do_in_findings(evaluate):
    lengths = [-5, 0, 59, 60, 61, 3600, 3601, 3660, 86400, 86460, 90000, 172800, 4_000_000]
    shown = [text.replace("\xa0", " ") for text in evaluate("given.map(duration)", lengths)]
    assert shown == [describe_duration(timedelta(seconds=each)) for each in lengths]
    moments = [datetime(2026, month, 1, 23, 5, tzinfo=UTC) for month in range(1, 13)]
    clock = "clockIn('Europe/Berlin', {'+01:00': 'CET', '+02:00': 'CEST'})"
    shown = evaluate(f"given.map({clock}.full)", [each.timestamp() for each in moments])
    assert shown == [describe_time(each, views.ZONE) for each in moments]


def test_the_trends_page_and_the_sql_views_give_the_same_figures(evaluate, query, tmp_path):
    settings = {"watch": ["p"], "state": str(tmp_path / "s.db"), "timezone": views.ZONE.key}
    config = Config.model_validate(settings)
    views.fill(store := open_store(config))
    data = overview(Snapshot(store, config, views.at(views.NOW)))

    def trends(expression, days=90):
        found = f"trends(unpack(given), {{ ...currentRoute(), days: {days} }})"
        return sorted(map(tuple, evaluate(f"(t => {expression})({found})", data)))

    assert trends("t.days.map(d => [d.date, d.wentStale, d.recovered])") == sorted(
        query("SELECT CAST(day AS STRING), went_stale, recovered FROM state.daily_staleness")
    )
    assert trends("t.datasets.map(d => [d.name, d.fresh, d.stale, d.unknown])") == sorted(
        query(
            "SELECT dataset, SUM(fresh_seconds), SUM(stale_seconds), SUM(unknown_seconds) "
            "FROM state.daily_freshness GROUP BY dataset"
        )
    )
    lengths = "[t.wentStale.map(e => e.toDetect), t.recovered.map(e => e.toRecover)]"
    for days in WINDOWS:
        period = f"WHERE period_days = {days}"
        assert trends("t.noisiest.map(n => [n.table.name, n.incidents])", days) == sorted(
            query(f"SELECT table_name, incidents FROM state.noisiest_tables {period}")
        )
        assert trends(f"{lengths}.map(s => [quantile(s, 0.5), quantile(s, 0.9)])", days) == sorted(
            query(f"SELECT median_seconds, p90_seconds FROM state.response_times {period}")
        )


def test_only_a_name_in_bigquery_is_divided_at_its_last_dot(evaluate, tmp_path):
    state, at = State(), datetime(2026, 3, 2, tzinfo=UTC)
    state.table("acme.sales.orders", at)
    state.incident("acme.dbt.shop/run", at, at, check="pipeline")
    config = state.save(tmp_path / "s.db")
    data = overview(Snapshot(open_store(config), config, at + timedelta(hours=1)))
    leaf = "tableLink(unpack(given), currentRoute(), t.name).querySelector('.leaf').textContent"
    assert evaluate(f"unpack(given).tables.map(t => {leaf})", data) == [
        "acme.dbt.shop/run",
        "orders",
    ]


def test_a_noisy_table_is_listed_before_its_rule_has_been_read(evaluate, tmp_path, monkeypatch):
    monkeypatch.setattr("tablewatch_dashboard.state.snapshot.LARGE", 0)
    state, at = State(), datetime(2026, 3, 2, tzinfo=UTC)
    state.table("acme.sales.orders", at)
    for began in (at, at + timedelta(hours=2)):
        state.incident("acme.sales.orders", began, began, began + timedelta(hours=1))
    config = state.save(tmp_path / "s.db")
    data = overview(Snapshot(open_store(config), config, at + timedelta(days=1), hurried=True))
    card = "noisiestCard(data, route, trends(data, route).noisiest).textContent"
    text = evaluate(f"((data, route) => {card})(unpack(given), currentRoute())", data)
    assert "acme.sales.orders" in text
    assert "Its history is still being read." in text

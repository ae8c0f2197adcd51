"""Causes, impact and lineage files, as the detector's scans give them."""

import json

import pytest

from tablewatch.budget import Budget
from tablewatch.messages.commands import Accept
from tablewatch.state import Select
from tablewatch_detector.handler import wire
from tablewatch_detector.lineage import importance
from tablewatch_detector.triage import EVIDENCE
from tests.detector.lineage.test_formats import dbt, node

CRITICAL_MART = "rules: [{match: p.d.mart, tier: critical, owner: finance}]"


def feeds(rig, source, target, hours_ago):
    rig.warehouse.record_job(
        "p", created=rig.ago(hours=hours_ago), destination=target, referenced=[source]
    )
    rig.put(target, hours_ago=hours_ago)


@pytest.fixture
def chain(rig):
    """A dead source, a stale table below it, and below that a mart that still rebuilds."""
    rig.put("p.d.raw", hours_ago=60)
    feeds(rig, "p.d.raw", "p.d.clean", 59)
    feeds(rig, "p.d.clean", "p.d.mart", 1)
    rig.configure(CRITICAL_MART)
    return rig


def evidence(rig):
    rows = rig.store.read([Select(EVIDENCE)], Budget())[EVIDENCE]
    return sorted(row.table_name for row in rows)


def test_a_dead_source_under_a_fresh_critical_mart_is_critical(chain):
    found = chain.tick()
    raw, clean = found["p.d.raw"], found["p.d.clean"]
    assert (raw.tier, raw.cause, raw.impact.tables, raw.impact.broken) == ("critical", None, 2, 1)
    assert {(a.table, a.owner) for a in raw.impact.affected} == {
        ("p.d.clean", None),
        ("p.d.mart", "finance"),
    }
    assert (clean.status, clean.tier, clean.cause) == ("STALE", "warning", "p.d.raw")
    assert found["p.d.mart"].status == "OK"


def test_evidence_is_captured_once_and_its_line_stays(chain):
    first = chain.tick()["p.d.raw"]
    chain.detector = wire(chain.source, chain.store, lambda: chain.now)
    assert first.triage
    assert chain.tick(hours=1)["p.d.raw"] == first
    assert evidence(chain) == ["p.d.clean", "p.d.raw"]


def test_a_table_that_does_not_catch_up_stands_alone_with_fresh_evidence(chain):
    chain.tick()
    chain.wait(hours=1)
    chain.put("p.d.raw")
    assert chain.tick()["p.d.clean"].cause == "p.d.raw"
    clean = chain.tick(hours=30)["p.d.clean"]
    assert (clean.cause, clean.tier) == (None, "critical")
    assert clean.triage
    assert evidence(chain).count("p.d.clean") == 2


def test_a_cause_that_cannot_be_read_stays_the_cause(rig):
    rig.put("p.src.raw", hours_ago=60)
    feeds(rig, "p.src.raw", "p.d.clean", 59)
    rig.tick()
    rig.warehouse.deny("tables.list", "p.src")
    rig.tick(hours=1)
    found = rig.tick(hours=49)
    assert (found["p.src.raw"].status, found["p.d.clean"].cause) == ("UNKNOWN", "p.src.raw")


def test_a_view_carries_its_tier_up_and_a_new_one_is_seen_at_the_next_scan(rig):
    rig.configure(CRITICAL_MART)
    rig.sql("CREATE SCHEMA p.d")
    rig.sql("CREATE TABLE p.d.raw AS SELECT 1 AS n")
    rig.tick()
    assert rig.tick(hours=49)["p.d.raw"].tier == "warning"
    rig.sql("CREATE VIEW p.d.mart AS SELECT n FROM p.d.raw")
    assert rig.tick(minutes=1)["p.d.raw"].tier == "critical"


def test_an_abandoned_table_downstream_raises_nothing(rig):
    rig.configure("rules: [{match: p.d, tier: info}, {match: 'p.d.old*', tier: critical}]")
    rig.put("p.d.raw", hours_ago=60)
    feeds(rig, "p.d.raw", "p.d.old", 40 * 24)
    raw = rig.tick()["p.d.raw"]
    assert (raw.tier, raw.impact.tables) == ("info", 1)


def test_a_silent_loader_is_the_cause_of_what_is_built_on_its_tables(rig):
    rig.rule("freshness: {any_in: dataset, within: 6h}", match="p.crm")
    rig.put("p.crm.deals", hours_ago=60)
    feeds(rig, "p.crm.deals", "p.d.funnel", 59)
    assert rig.tick()["p.d.funnel"].cause == "p.crm"


def test_many_tables_below_are_summed_up_without_hiding_any_from_its_route(rig):
    rig.configure("routes: [{tables: [p.d.z], slack: '#z'}]")
    rig.put("p.d.raw", hours_ago=60)
    for name in (*"abcdefgh", "z"):
        feeds(rig, "p.d.raw", f"p.d.{name}", 1)
    affected = rig.tick()["p.d.raw"].impact.affected
    assert {each.table for each in affected} == {"p.d.a", "p.d.b", "p.d.c", "p.d.z"}
    assert sum(1 + each.others for each in affected) == 9


def test_owners_still_hear_when_there_is_too_much_to_walk(chain, monkeypatch):
    monkeypatch.setattr(importance, "MOST_STEPS", -1)
    assert [each.owner for each in chain.tick()["p.d.raw"].impact.affected] == ["finance"]


def test_accepting_one_check_keeps_the_cause_of_another(rig):
    rig.sql("CREATE SCHEMA p.d")
    rig.sql("CREATE TABLE p.d.raw AS SELECT 1 AS n, 2 AS m")
    rig.sql("CREATE TABLE p.d.clean AS SELECT n, m FROM p.d.raw", project="p")
    rig.tick()
    rig.tick(hours=49)
    rig.sql("ALTER TABLE p.d.clean DROP COLUMN m")
    assert rig.tick(hours=1).changes["p.d.clean", "schema"].status == "FAILING"
    command = Accept(id="c", at=rig.now, by="me", table="p.d.clean", checks=("schema",))
    [news] = rig.detector.handle(command, Budget())
    assert {f.check: f.cause for f in news.findings if f.status.is_problem} == {
        "freshness": "p.d.raw"
    }


@pytest.fixture
def manifest(rig, tmp_path):
    limits = {"warn_after": {"count": 2, "period": "hour"}}
    path = tmp_path / "manifest.json"
    content = dbt(
        sources={"source.x.raw": node("raw", identifier="raw", freshness=limits)},
        nodes={"model.x.mart": node("mart", "source.x.raw", meta={"owner": "finance"})},
        exposures={"exposure.x.s": node("s", "model.x.mart", label="Sales", owner={"name": "bi"})},
    )
    path.write_text(json.dumps(content))
    rig.configure(f"lineage: {{dbt: ['{path}']}}")
    rig.put("p.d.raw", hours_ago=3)
    rig.put("p.d.mart")
    return path


def test_a_manifest_gives_limits_owners_and_dashboards(rig, manifest):
    found = rig.tick()
    raw = found["p.d.raw"]
    assert (raw.status, raw.impact.dashboards, found["p.d.mart"].owner) == ("STALE", 1, "finance")
    assert {(each.table, each.owner) for each in raw.impact.affected} == {
        ("p.d.mart", "finance"),
        ("dashboard Sales", "bi"),
    }


def test_a_bad_manifest_is_reported_and_the_last_good_one_outlives_a_restart(rig, manifest):
    before, good = rig.tick()["p.d.raw"], manifest.read_text()
    manifest.write_text("{")
    rig.detector = wire(rig.source, rig.store, lambda: rig.now)
    found = rig.tick(minutes=1)
    assert found["p.d.raw"] == before
    assert found[str(manifest), "config"].status == "FAILING"
    manifest.write_text(good)
    assert rig.tick(minutes=1)[str(manifest), "config"].status == "OK"


def test_a_manifest_taken_out_of_the_config_leaves_nothing_behind(rig, manifest):
    rig.tick()
    rig.rule("freshness: 1h", match="p.d.raw")
    found = rig.tick(minutes=1)
    assert (found["p.d.raw"].impact, found["p.d.mart"].owner) == (None, None)


@pytest.mark.parametrize(("rising", "status"), [(1, "FAILING"), (3, "OK")])
def test_a_critical_table_s_rise_passes_only_when_unrelated_sources_rise_too(rig, rising, status):
    sources, mart = ("p.shop.orders", "p.web.events", "p.help.tickets"), "p.d.mart"
    rig.configure(CRITICAL_MART)
    rows = dict.fromkeys((*sources, mart), 500_000)

    def day(busy=()):
        rig.wait(days=1)
        rig.warehouse.record_job("p", created=rig.now, destination=mart, referenced=sources[:1])
        for table in rows:
            rows[table] += 3000 if table in busy else 1000
            rig.put(table, rows=rows[table])
        return rig.tick(minutes=5).changes[mart, "volume"]

    for _ in range(9):
        day()
    assert day(busy=(*sources[:rising], mart)).status == status
    assert day().status == status

"""Volume and schema in a scan: which tables have them, what counts as a write, and accepting."""

import pytest

from tablewatch.budget import Budget
from tablewatch.config import Rulebook
from tablewatch.messages.commands import ACCEPTABLE_CHECKS, Accept
from tablewatch.messages.events import Tick
from tablewatch.names import TableName
from tablewatch.state.actions import recorded
from tablewatch_detector.checks.registry import ACCEPTANCES
from tablewatch_detector.handler import Detector
from tablewatch_detector.scan.preview import scan
from tablewatch_detector.state.tables import ACTIONS
from tablewatch_detector.warehouse import BigQueryWarehouse
from tests.support.warehouse import SOURCES, Findings

T = "p.d.t"
VOLUME, SCHEMA = (T, "volume"), (T, "schema")


def accept(rig, name="c1", at=None, **fields):
    command = Accept(id=name, at=at or rig.now, by="ops", table=T, **fields)
    messages = rig.detector.handle(command, Budget())
    (action,) = recorded(rig.store, ACTIONS, command, Budget())
    return action, messages


def broken_schema(rig):
    rig.put(T, schema="a INT64, b STRING, c STRING")
    rig.tick()
    rig.put(T, schema="a INT64, c STRING")
    assert rig.tick(minutes=5).changes[SCHEMA].status == "FAILING"


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("partitioning", ["", "PARTITION BY day"], ids=["plain", "partitioned"])
def test_an_emptied_table_fails_by_the_second_scan_and_is_fixed_by_a_refill(
    rig, source, partitioning
):
    rig.use(source)
    rig.warehouse.add_dataset("p.d")
    rig.sql(f"CREATE TABLE {T} (day DATE) {partitioning}")
    fill = f"INSERT INTO {T} SELECT DATE '2026-03-11' FROM UNNEST(GENERATE_ARRAY(1, 500))"
    rig.wait(minutes=1)
    rig.sql(fill)
    assert rig.tick(hours=2).changes[VOLUME].status == "OK"
    rig.wait(minutes=1)
    rig.sql(f"TRUNCATE TABLE {T}")
    assert rig.tick(seconds=2).changes[VOLUME].status == "UNKNOWN"
    found = rig.tick(seconds=2).changes[VOLUME]
    assert (found.status, found.tier) == ("FAILING", "warning")
    assert rig.tick(hours=1).changes[VOLUME] == found
    rig.sql(fill)
    found = rig.tick(hours=1).changes[VOLUME]
    assert (found.status, found.accepted) == ("OK", False)


def test_a_label_edit_is_no_write(rig):
    rig.put(T, rows=10, schema="a INT64")
    rig.rule("volume: {min_rows_per_load: 5}")
    rig.tick()
    rig.wait(hours=1)
    rig.sql(f"ALTER TABLE {T} SET OPTIONS (labels = [('team', 'x')])")
    assert rig.tick(hours=1).changes[VOLUME].status == "OK"
    rig.put(T, rows=11)
    assert rig.tick(hours=1).changes[VOLUME].status == "FAILING"


def test_views_external_dormant_scratch_and_switched_off_tables_have_no_volume(rig):
    rig.put(T, schema="a INT64")
    rig.put("p.d.view", kind="VIEW", schema="a INT64")
    rig.put("p.d.sheet", kind="EXTERNAL")
    rig.put("p.d.old", hours_ago=24 * 400)
    rig.put("p.d.scratch", schema="a INT64", settings={"expirationTime": "1900000000000"})
    rig.put("p.d.off", schema="a INT64")
    rig.rule("volume: off, schema: off", match="p.d.off")
    assert set(rig.tick().changes) == {VOLUME, SCHEMA, ("p.d.view", "schema")}
    policy = Rulebook(rig.source.config).policy(TableName("p", "d", "off"), {})
    assert policy.origins == {"volume": "tablewatch.yaml:2", "schema": "tablewatch.yaml:2"}


@pytest.mark.parametrize("source", SOURCES)
def test_a_shard_is_judged_only_once_it_is_complete(rig, source):
    rig.use(source)
    rig.rule("volume: {min_rows: 100}")
    for day, rows in ((9, 500), (10, 500), (11, 3)):
        rig.put(f"p.d.e_202603{day:02}", rows=rows, hours_ago=24 * (11 - day))
    assert rig.tick().changes["p.d.e_*", "volume"].status == "OK"
    rig.wait(days=1)
    rig.put("p.d.e_20260312", rows=1)
    assert "2026-03-11" in rig.tick().changes["p.d.e_*", "volume"].reason
    rig.put("p.d.e_20260311", rows=500)
    assert rig.tick(hours=1).changes["p.d.e_*", "volume"].status == "OK"


def test_an_unreadable_table_is_unknown_and_a_gone_one_ends_its_problems(rig):
    broken_schema(rig)
    rig.warehouse.deny("tables.list", "p.d")
    assert {f.status for f in rig.tick(hours=1).changes.values()} == {"UNKNOWN"}
    rig.warehouse.allow("tables.list", "p.d")
    rig.sql(f"DROP TABLE {T}")
    assert rig.tick(hours=1).changes[SCHEMA].status == "UNKNOWN"
    assert {key: f.status for key, f in rig.tick(hours=1).changes.items()} == {SCHEMA: "GONE"}


def test_schemas_that_cannot_be_read_are_one_incident(rig):
    for name in ("p.a.x", "p.a.y", "p.b.x"):
        rig.put(name, schema="a INT64")
    rig.warehouse.deny("jobs.create", "p")
    rig.tick()
    found = rig.tick(hours=1)
    (problem,) = (f for f in (*found.values(), *found.changes.values()) if f.status.is_problem)
    assert (problem.table, problem.check) == ("p", "access")
    assert problem.reason.startswith("schemas cannot be read")
    rig.warehouse.allow("jobs.create", "p")
    assert rig.tick(hours=1)["p", "access"].status == "OK"


def test_accepting_states_all_of_the_tables_findings_at_once_and_a_replay_does_no_more(rig):
    broken_schema(rig)
    rig.warehouse.statements.clear()
    action, (message,) = accept(rig)
    found = Findings(message.findings)
    assert (action.applied, message.scan.whole, rig.statements()) == (True, False, [])
    assert (found.changes[SCHEMA].accepted, found[T].status) == (True, "OK")
    asked = rig.now
    rig.put(T, schema="a INT64")
    rig.tick(hours=1)
    _, (again,) = accept(rig, at=asked)
    assert Findings(again.findings).changes[SCHEMA].status == "FAILING"


def test_a_late_command_does_not_accept_a_newer_change(rig):
    broken_schema(rig)
    asked = rig.now
    rig.put(T, schema="a INT64")
    rig.tick(hours=1)
    action, messages = accept(rig, at=asked)
    assert (action.applied, messages) == (False, [])
    assert "its schema changed after this was asked" in action.outcome


@pytest.mark.parametrize(
    ("hours_ago", "checks", "why"),
    [
        (None, (), "no scan has seen p.d.t"),
        (1, (), "volume and schema are as expected"),
        (1, ("unique_key",), "unique_key cannot be accepted"),
    ],
)
def test_with_nothing_to_accept_the_command_is_refused_with_the_reason(rig, hours_ago, checks, why):
    rig.put(T if hours_ago else "p.d.other", hours_ago=hours_ago or 0)
    rig.tick()
    action, messages = accept(rig, checks=checks)
    assert (action.applied, messages) == (False, [])
    assert why in action.outcome


def test_a_gone_table_stays_accepted(rig):
    rig.put(T)
    rig.put("p.d.other")
    rig.tick()
    rig.sql(f"DROP TABLE {T}")
    rig.tick(hours=1)
    assert rig.tick(hours=1)[T].status == "GONE"
    _, (message,) = accept(rig)
    assert Findings(message.findings)[T].accepted
    assert rig.tick(hours=1)[T].accepted


def test_a_scan_that_overlaps_does_not_undo_an_acceptance(rig):
    class Overtaken(BigQueryWarehouse):
        def observe(self, *arguments):
            seen = super().observe(*arguments)
            accept(rig)
            return seen

    broken_schema(rig)
    rig.wait(hours=1)
    slow = Detector(rig.source, rig.store, Overtaken(), lambda: rig.now)
    (part,) = slow.handle(Tick(), Budget())
    assert Findings(part.findings).changes[SCHEMA].accepted
    assert rig.tick(hours=1).changes[SCHEMA].accepted


def test_a_first_scan_lists_volume_only_where_it_has_something_to_compare_with(rig):
    rig.put(T, rows=5, schema="a INT64")
    rig.put("p.d.other", schema="a INT64")
    rig.rule("volume: {min_rows: 10}", match=T)
    found = Findings(scan(rig.source.config, None, rig.now, Budget()).findings)
    assert {key: f.status for key, f in found.changes.items()} == {VOLUME: "FAILING"}
    assert rig.statements("COLUMNS") == []


def test_a_watch_that_covers_only_views_is_warned_of(rig):
    rig.put("p.d.view", kind="VIEW")
    rig.tick()
    assert any("covers only views" in warning for warning in rig.detector.warnings)


def test_commands_know_of_every_check_that_can_be_accepted():
    assert set(ACCEPTANCES) == set(ACCEPTABLE_CHECKS)

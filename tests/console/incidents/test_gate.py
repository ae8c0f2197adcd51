import pytest

from tablewatch_console.incidents.containment.gating import inputs
from tablewatch_detector.lineage import Graph
from tests.console.incidents.rig import BOARD, PIPELINE, RAW, REVENUE


@pytest.fixture
def gate(shop, rig):
    shop.chain(RAW, REVENUE, BOARD)
    shop.scan()
    return lambda *arguments: rig.cli("gate", *arguments).exit_code


def test_it_is_shut_below_a_stale_table_but_not_for_the_job_that_would_refresh_it(shop, rig, gate):
    assert "2 watched tables" in shop.ok("gate", "board")
    rig.clock.advance("31d")
    rig.write(REVENUE)
    rig.write(BOARD)
    shop.ok("silence", "acme", "--for", "2h", "--reason", "a silence opens no gate")
    shop.scan()
    assert [gate(BOARD), gate(REVENUE), gate(RAW), gate(RAW, "--self")] == [1, 1, 0, 1]
    assert gate(RAW, REVENUE, BOARD) == 0  # One job builds all three.
    assert [(r["table"], r["status"]) for r in rig.rows("gate", BOARD)] == [(RAW, "STALE")]
    rig.write(RAW)
    shop.scan()
    assert gate(BOARD) == 0


def test_a_quarantine_shuts_it_until_it_is_lifted_even_after_the_incident(shop, rig, gate):
    incident = shop.report()
    shop.ok("incident", "quarantine", incident)
    assert "stays quarantined" in shop.ok("incident", "close", incident, "--rule", "none fits")
    assert [row["status"] for row in rig.rows("gate", BOARD)] == ["QUARANTINED"]
    assert [gate(BOARD), gate(REVENUE), gate(REVENUE, "--self")] == [1, 0, 1]
    shop.ok("incident", "quarantine", "revenue", "--lift")
    assert gate(BOARD) == 0


def test_an_overdue_monitor_is_3_and_with_fail_open_what_it_last_knew_decides(shop, rig, gate):
    rig.clock.advance("1d")
    assert [gate(BOARD), gate(BOARD, "--fail-open")] == [3, 0]
    shop.report()
    assert [gate(BOARD), gate(BOARD, "--fail-open")] == [3, 1]


def test_a_monitor_that_has_never_run_is_3_unless_it_fails_open(shop, rig):
    assert rig.cli("gate", BOARD).exit_code == 3
    assert "nothing was checked" in shop.ok("gate", BOARD, "--fail-open")


def test_what_cannot_be_read_upstream_is_not_taken_as_well(shop, rig, gate):
    rig.warehouse.deny("bigquery.tables.list", "acme.raw")
    rig.warehouse.deny("bigquery.tables.get", "acme.raw")
    rig.cli("run", "--once")
    assert gate(BOARD) == 3
    assert "could not be run" in shop.ok("gate", BOARD, "--fail-open")


def test_an_unknown_table_is_refused_even_when_it_fails_open(shop, gate):
    assert f"did you mean '{BOARD}'" in shop.refused("gate", "exec.bord", "--fail-open")
    assert f"dataset, which holds {BOARD}" in shop.refused("gate", "exec")


def test_neither_its_own_pipeline_nor_a_cycle_blocks_a_tables_repair():
    graph = Graph([("raw", "a"), ("a", "b"), ("b", "a"), ("job/a", "a"), ("job/raw", "raw")])
    assert inputs(["a"], graph, {"a", "b"}, False) == {"raw", "job/raw"}
    assert inputs(["a"], graph, {"b"}, False) == {"raw", "job/raw", "b"}


def test_without_job_history_it_does_not_take_no_known_input_for_no_input(shop, rig):
    rig.warehouse.deny("bigquery.jobs.listAll", "acme")
    shop.chain(RAW, REVENUE)
    shop.scan()
    assert rig.cli("gate", REVENUE).exit_code == 3
    assert [row["check"] for row in rig.rows("gate", REVENUE)] == ["lineage"]


def test_it_sees_through_a_view_and_is_shut_by_a_failed_pipeline_above(shop, rig, gate, dataform):
    shop.sql(f"CREATE VIEW acme.exec.summary AS SELECT * FROM {BOARD}")
    shop.scan()
    assert gate("summary", "--self") == 0
    shop.nightly(dataform, "FAILED")
    assert [row["table"] for row in rig.rows("gate", "summary")] == [PIPELINE]
    assert [gate("summary"), gate(REVENUE), gate(RAW)] == [1, 0, 0]


def test_a_silent_loader_shuts_it_for_the_tables_that_its_dataset_stands_for(shop, rig):
    rule = f"  - {{match: {RAW}, freshness: {{any_in: acme.audit, within: 1h}}}}\nroutes:"
    rig.config.write_text(rig.config.read_text().replace("routes:", rule))
    shop.chain(RAW, REVENUE)
    rig.write("acme.audit.syncs", "2h")
    shop.scan()
    assert [(r["table"], r["status"]) for r in rig.rows("gate", REVENUE)] == [
        ("acme.audit", "STALE")
    ]

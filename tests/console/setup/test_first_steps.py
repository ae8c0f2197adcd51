"""What somebody types who has not yet learned the full forms."""

import csv
import json

import pytest

from tablewatch_detector.warehouse.scan_warnings import ScanWarning, by_cause


@pytest.fixture
def scanned(rig):
    rig.write("acme.sales.orders", "3d")
    rig.write("acme.sales.twin", "3d")
    rig.write("acme.raw.twin", "3d")
    rig.write("acme.raw.well")
    rig.cli("run", "--once")
    return rig


@pytest.mark.parametrize(
    ("typed", "tables"),
    [("orders", ["sales.orders"]), ("raw.twin", ["raw.twin"]), ("raw", ["raw.twin"]), ("well", [])],
)
def test_history_takes_a_short_name(scanned, typed, tables):
    assert [row["table"] for row in scanned.rows("history", typed)] == [f"acme.{t}" for t in tables]
    assert "warning" not in scanned.cli("history", typed).stderr


def test_history_tells_a_mistyped_table_from_one_that_was_never_wrong(scanned):
    result = scanned.cli("history", "acme.sales.ordrs", "--format", "json")
    assert (result.exit_code, json.loads(result.stdout)) == (0, [])
    assert "did you mean 'acme.sales.orders'?" in result.stderr


@pytest.mark.parametrize("command", [["history"], ["config", "explain"]])
def test_a_short_name_of_two_tables_is_refused(scanned, command):
    result = scanned.cli(*command, "twin")
    assert (result.exit_code, "acme.raw.twin, acme.sales.twin" in result.stderr) == (2, True)


def test_explain_takes_a_short_name_once_a_scan_has_seen_the_table(rig):
    rig.config.write_text("watch: acme\nrules: [{match: acme.sales.orders, tier: critical}]")
    rig.write("acme.sales.orders")
    early = rig.cli("config", "explain", "orders")
    assert (early.exit_code, "not a full table name" in early.stderr) == (2, True)
    rig.cli("run", "--once")
    rows = rig.rows("config", "explain", "orders")
    assert {row["setting"]: row["value"] for row in rows}["tier"] == "critical"


def test_scan_says_how_to_give_a_table_without_its_project(rig):
    rig.write("acme.sales.orders")
    rig.write("other.sales.orders")
    assert "give '*.sales.orders'" in rig.cli("scan", "sales.orders").stderr
    assert [row["table"] for row in rig.rows("scan", "*.sales.orders")] == ["acme.sales.orders"]
    for pattern in ("other.sales", "acme.salse"):
        assert "taken for a project" not in rig.cli("scan", pattern).stderr


def test_scan_warns_once_of_job_history_that_it_may_not_read(rig):
    rig.write("acme.sales.orders", "3d")
    rig.warehouse.deny("bigquery.jobs.listAll", "acme")
    (line,) = [line for line in rig.cli("scan").stderr.splitlines() if "jobs.listAll" in line]
    assert ("rhythms" in line, "lineage" in line) == (True, True)


def test_only_warnings_with_the_same_cause_share_a_line():
    of = ScanWarning.of
    warnings = [of("a: 1", "x"), of("b", "y", of_rule_or_route=True), "plain: x", of("c", "x")]
    assert by_cause(warnings) == ["a: 1; c: x", "b: y", "plain: x"]
    assert by_cause(warnings, rules_and_routes=False) == ["a: 1; c: x", "plain: x"]


def test_a_silence_is_made_and_lifted_as_json_even_before_any_scan(rig):
    made = rig.cli("silence", "acme.sales.*", "--for", "2h", "--reason", "x", "--format", "json")
    assert "no scan has recorded a table yet" in made.stderr
    (silence,) = json.loads(made.stdout)
    assert rig.rows("silence", "list") == [silence]
    assert rig.rows("silence", "lift", silence["id"]) == [silence]
    assert rig.rows("silence", "list") == []


def test_ack_names_the_check_where_a_table_has_several_incidents(rig):
    rig.config.write_text("watch: acme\nchecks: [{table: acme.sales.orders, unique_key: id}]")
    rig.warehouse.add_dataset("acme.sales")
    rig.warehouse.execute("CREATE TABLE sales.orders AS SELECT 1 AS id UNION ALL SELECT 1", "acme")
    rig.cli("run", "--once")
    assert "acme.sales.orders: no reminders" in rig.cli("ack", "orders").stdout
    rig.clock.advance("3d")
    rig.cli("run", "--once")
    assert "acme.sales.orders (unique_key): no reminders" in rig.cli("ack", "orders").stdout


def test_csv_spells_truth_as_json_does(scanned):
    lines = scanned.cli("incident", "list", "--format", "csv").stdout.splitlines()
    assert {row["silenced"] for row in csv.DictReader(lines)} == {"false"}

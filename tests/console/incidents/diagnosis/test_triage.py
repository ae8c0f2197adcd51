import re
from datetime import timedelta

import pytest

from tests.console.incidents.diagnosis.rig import BOARD, RAW, REVENUE, feeds


@pytest.fixture
def broken(rig):
    """The load of the raw orders fails, and the revenue waits for it."""
    for table, hours, inputs in ((RAW, 60, []), (REVENUE, 59, [RAW])):
        at = rig.clock() - timedelta(hours=hours)
        rig.write(table, f"{hours}h")
        rig.warehouse.record_job("acme", created=at, destination=table, referenced=inputs)
    at = rig.clock() - timedelta(hours=3)
    rig.warehouse.record_job("acme", created=at, destination=RAW, error="No such\x1b[2J file")


def test_the_blast_radius_comes_first_then_five_questions_and_the_first_that_goes_wrong(
    rig, broken
):
    rig.cli("run", "--once")
    result = rig.cli("triage", "raw.orders")
    lines = result.stdout.splitlines()
    assert lines[1].startswith(f"└── {REVENUE}  freshness STALE")
    assert [line for line in lines if line[:1].isdigit()] == [
        "1. Did it run? Yes",
        "2. Did it fail? Yes  <- start here",
        "3. Did it read what it should? Unknown",
        "4. Did it write what it should? Unknown",
        "5. Is the consumer reading it? Yes",
    ]
    assert "No such [2J file" in result.stdout
    assert result.stdout.count("https://console.cloud.google.com/bigquery?") == 1
    assert (lines[-1], result.exit_code) == ("Question 2 is the first that goes wrong.", 0)


def test_a_wide_blast_radius_is_cut_but_keeps_what_is_critical(rig, broken):
    rig.write(BOARD, labels={"tablewatch_tier": "critical"})
    feeds(rig, REVENUE, BOARD)
    for number in range(30):
        feeds(rig, RAW, f"acme.copies.t{number}x")
    tree = rig.cli("triage", RAW).stdout.partition("Downstream:")[0].splitlines()
    assert tree[-2:] == [f"    └── {BOARD}  (critical)", "… and 20 more"]


@pytest.mark.parametrize("command", ["triage", "impact"])
def test_a_deleted_table_is_shown_with_its_own_tier(rig, command):
    rig.write(RAW)
    rig.write(BOARD, labels={"tablewatch_tier": "critical"})
    feeds(rig, RAW, BOARD)
    rig.cli("run", "--once")
    rig.warehouse.execute(f"DROP TABLE `{BOARD}`", project="acme")
    for _ in range(3):
        rig.clock.advance("1h")
        rig.cli("run", "--once")
    for root in (BOARD, RAW):
        assert f"{BOARD}  freshness GONE  (critical)" in rig.cli(command, root).stdout


def test_it_needs_no_scan_and_stores_nothing(rig, broken):
    assert [row["first_wrong"] for row in rig.rows("triage", "orders")].index(True) == 1
    assert list(rig.directory.iterdir()) == [rig.config]


def test_a_table_that_only_follows_its_source_points_there(rig, broken):
    rig.cli("run", "--once")
    told = rig.cli("triage", REVENUE).stdout
    assert f"input {RAW} is stale" in told
    assert f"It began upstream: `tablewatch triage {RAW}`" in told


def test_a_table_that_its_cause_has_let_go_shows_the_evidence_of_its_own_alert(rig, broken):
    rig.cli("run", "--once")
    rig.write(RAW)
    for _ in range(2):
        rig.cli("run", "--once")
        rig.clock.advance("27h")
    ran = rig.rows("triage", REVENUE)[0]
    assert "is stale" not in ran["reason"]
    assert ran["reason"].startswith("no job has written it since")
    assert "Cause\nNo job has written it since" in rig.slack.messages[-1].plain_text


def test_once_an_incident_has_ended_it_looks_at_the_table_now_and_names_the_incident(rig, broken):
    rig.cli("run", "--once")
    incident = rig.rows("triage", RAW)[0]["incident_id"]
    rig.write(RAW)
    rig.cli("run", "--once")
    told = rig.cli("triage", RAW).stdout
    assert "Evidence as of now" in told
    assert f"`tablewatch triage {incident}`" in told


def test_rows_that_fail_a_declared_check_were_not_written_as_they_should_be(rig):
    rig.config.write_text(f"{rig.config.read_text()}checks: [{{table: {RAW}, unique_key: id}}]")
    rig.warehouse.add_dataset("acme.raw")
    build = f"CREATE OR REPLACE TABLE {RAW} AS SELECT 1 AS id UNION ALL SELECT "
    rig.warehouse.execute(build + "1", "acme")
    rig.cli("run", "--once")
    assert rig.rows("triage", RAW)[3]["reason"] == "its rows fail unique_key"
    assert rig.rows("triage", RAW, "--now")[3]["answer"] == "no"
    rig.clock.advance("1h")
    rig.warehouse.execute(build + "2", "acme")
    assert rig.rows("triage", RAW, "--now")[3]["answer"] == "unknown"


def test_an_unknown_is_not_passed_off_as_healthy(rig):
    rig.write(RAW)
    told = rig.cli("triage", RAW).stdout
    assert told.endswith("No question is known to go wrong. Not ruled out: 2, 3, 4, 5.\n")


def test_it_reads_only_the_datasets_that_the_table_is_linked_to(rig, broken):
    rig.write(BOARD)
    rig.cli("run", "--once")
    rig.warehouse.statements.clear()
    rig.cli("triage", RAW, "--now")
    asked = repr(rig.warehouse.statements)
    assert {"sales", "exec"} & set(re.findall(r"\w+", asked)) == {"sales"}


@pytest.mark.parametrize(
    ("typed", "words"), [("acme.raw.order", "did you mean"), ("other.d.copy", "is not watched")]
)
def test_a_table_that_cannot_be_triaged_is_refused_with_the_reason(rig, broken, typed, words):
    feeds(rig, RAW, "other.d.copy")
    rig.cli("run", "--once")
    result = rig.cli("triage", typed)
    assert (result.exit_code, words in result.stderr) == (2, True)

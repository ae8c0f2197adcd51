"""Where modification times come from, and what happens when a source is off, late or blind."""

from datetime import timedelta

import pytest
from google.api_core.exceptions import Forbidden

from tablewatch.budget import Budget
from tablewatch.errors import OutOfTime
from tablewatch_detector.warehouse import survey
from tablewatch_detector.warehouse.calls import FailedCall, RateLimiter
from tablewatch_detector.warehouse.sources import bulk
from tablewatch_sandbox.bigquery.data.catalog import Name
from tests.support.warehouse import SOURCES


def count_gets(rig):
    """A list that grows by the name of each table that is fetched singly."""
    names, require = [], rig.warehouse.require

    def spy(permission, name):
        if permission == "tables.get" and name.table and name.table != "PARTITIONS":
            names.append(name.table)
        require(permission, name)

    rig.warehouse.require = spy
    return names


@pytest.mark.parametrize("source", SOURCES)
def test_each_source_gives_the_same_verdicts_and_is_named(rig, source):
    rig.use(source)
    rig.put("p.d.fresh", hours_ago=47)
    rig.put("p.d.quiet", hours_ago=49)
    found = rig.tick()
    assert found.statuses == {"p.d.fresh": "OK", "p.d.quiet": "STALE"}
    assert {finding.source for finding in found.values()} == {source}
    assert found["p.d.quiet"].since == rig.ago(hours=1)
    assert found["p.d.quiet"].last_write == rig.ago(hours=49)
    assert found["p.d.quiet"].reason.endswith("; nothing since Mon 9 Mar 2026 11:00 UTC")


def test_a_linked_dataset_falls_back_alone(rig):
    rig.use("TABLE_STORAGE")
    rig.warehouse.add_dataset("p.linked", linked=True)
    rig.put("p.linked.t")
    rig.put("p.own.t")
    found = rig.tick()
    assert (found["p.linked.t"].source, found["p.own.t"].source) == ("__TABLES__", "TABLE_STORAGE")


def test_one_forbidden_dataset_does_not_take_the_others_off_the_bulk_source(rig):
    for dataset in "abc":
        rig.put(f"p.{dataset}.t")
    rig.warehouse.deny("tables.getData", "p.b")
    assert [f.source for f in rig.tick().values()] == ["__TABLES__", "tables.get", "__TABLES__"]


def test_without_the_right_to_run_jobs_tables_are_still_judged(rig):
    rig.put("p.a.t", hours_ago=50)
    rig.put("p.b.t")
    rig.warehouse.deny("jobs.create", "p")
    found = rig.tick()
    assert found.statuses == {"p.a.t": "STALE", "p.b.t": "OK", ("p", "access"): "UNKNOWN"}
    assert "schemas cannot be read" in found["p", "access"].reason


def test_datasets_are_read_in_chunks_within_each_location(rig, monkeypatch):
    monkeypatch.setattr(bulk, "LEGACY_PER_QUERY", 2)
    for index, location in enumerate(["US", "US", "US", "EU", "asia-east1"]):
        rig.warehouse.add_dataset(f"p.d{index}", location=location)
        rig.put(f"p.d{index}.t")
    assert [f.source for f in rig.tick().values()] == ["__TABLES__"] * 5
    assert len(rig.statements("__TABLES__")) == 4


def test_more_datasets_than_bigquery_reads_at_once_stay_on_the_bulk_source(rig):
    for index in range(40):
        rig.put(f"p.d{index}.t")
    assert [f.source for f in rig.tick().values()] == ["__TABLES__"] * 40
    assert rig.detector.warnings == []


def test_fewer_datasets_are_asked_for_after_a_rate_limit(rig, monkeypatch):
    monkeypatch.setattr("tablewatch.clients.bigquery._RERUN_PAUSES", (0,))
    for index in range(4):
        rig.put(f"p.d{index}.t")
    three = "(__TABLES__.*){3}"
    rig.warehouse.faults.fail(400, body=three, reason="jobRateLimitExceeded", times=None)
    assert [f.source for f in rig.tick().values()] == ["__TABLES__"] * 4


def test_a_scan_says_when_a_rate_limit_makes_it_fall_back(rig, monkeypatch):
    monkeypatch.setattr("tablewatch.clients.bigquery._RERUN_PAUSES", (0,))
    rig.put("p.d.t")
    rig.warehouse.faults.fail(400, body="__TABLES__", reason="jobRateLimitExceeded", times=None)
    assert rig.tick()["p.d.t"].source == "tables.get"
    (warning,) = rig.detector.warnings
    assert "for 1 dataset, so this scan falls back on a tables.get request" in warning


@pytest.mark.parametrize("kind", ["TABLE", "EXTERNAL"])
@pytest.mark.parametrize("source", ["google-cloudspanner:/projects/p", "aws-glue://arn:aws:glue"])
def test_an_external_dataset_opens_no_incident(rig, source, kind):
    rig.put("p.d.t")
    reference = {"externalDatasetReference": {"externalSource": source}}
    rig.warehouse.create_dataset(Name("p", "mirror"), "US", reference)
    for table in "ab":
        rig.warehouse.put_table(f"p.mirror.{table}", kind=kind, modified=None, schema="id INT64")
    rig.tick()
    assert rig.tick(hours=1).statuses == {"p.d.t": "OK"}
    assert rig.detector.warnings == []


@pytest.mark.parametrize("source", SOURCES)
def test_domain_scoped_projects_and_names_in_any_script_work(rig, source):
    project = "example.com:acme"
    rig.configure(watch=project)
    rig.use(source, project, "eu")
    rig.warehouse.add_dataset(f"{project}.d", location="EU")
    names = [f"{project}.d.{table}" for table in ("daily sales - net", "注文", "заказы")]
    for name in names:
        rig.put(name, hours_ago=50)
    rig.tick()
    found = rig.tick(hours=1)
    assert found.statuses == dict.fromkeys(names, "STALE")
    assert {finding.source for finding in found.values()} == {source}


def test_wildcard_projects_and_new_datasets_are_found(rig):
    rig.configure("query_project: ops", watch="acme-*")
    rig.put("acme-raw.d.t")
    rig.put("other.d.t")
    assert list(rig.tick()) == ["acme-raw.d.t"]
    rig.put("acme-new.e.t")
    assert list(rig.tick(hours=1)) == ["acme-new.e.t", "acme-raw.d.t"]


@pytest.mark.parametrize("rows", [1, 2], ids=["same size", "grown"])
def test_a_write_that_table_storage_does_not_show_yet_is_not_stale(rig, rows):
    rig.use("TABLE_STORAGE")
    rig.rule("freshness: 6h")
    rig.put("p.d.t", hours_ago=5)
    rig.tick()
    rig.wait(hours=2)
    rig.warehouse.storage_lag = timedelta(minutes=30)
    rig.put("p.d.t", rows=rows)
    written = rig.now
    finding = rig.tick(minutes=1)["p.d.t"]
    assert (finding.status, finding.last_write, finding.source) == ("OK", written, "tables.get")
    finding = rig.tick(hours=1)["p.d.t"]
    assert (finding.status, finding.last_write, finding.source) == ("OK", written, "TABLE_STORAGE")


def test_a_table_too_new_for_table_storage_is_read_elsewhere(rig):
    rig.use("TABLE_STORAGE")
    rig.warehouse.storage_lag = timedelta(minutes=30)
    rig.put("p.d.t")
    assert rig.tick()["p.d.t"].source == "__TABLES__"


def test_confirming_many_stale_tables_takes_a_bounded_number_of_requests(rig):
    rig.rule("schema: off")
    rig.use("TABLE_STORAGE")
    for index in range(300):
        rig.put(f"p.d.t{index}", hours_ago=47.9)
    rig.tick()
    rig.wait(minutes=10)
    rig.warehouse.storage_lag = timedelta(minutes=30)
    rig.put("p.d.t99", rows=5)
    gets = count_gets(rig)
    found = rig.tick(minutes=1)
    assert [name for name, status in found.statuses.items() if status != "STALE"] == ["p.d.t99"]
    assert len(gets) == survey.FEW_GETS


def test_a_table_that_cannot_be_confirmed_is_not_stale_until_lag_is_ruled_out(rig):
    rig.use("TABLE_STORAGE")
    rig.put("p.d.t", hours_ago=47.9)
    rig.tick()
    rig.warehouse.deny("tables.getData", "p")
    rig.warehouse.deny("tables.get", "p.d.t")
    assert rig.tick(minutes=10).statuses == {"p.d.t": "UNKNOWN"}
    assert rig.tick(hours=1).statuses == {"p.d.t": "STALE"}


def test_a_quiet_tick_runs_four_queries_whatever_the_number_of_tables(rig):
    rig.use("TABLE_STORAGE")
    for index in range(1200):
        rig.put(f"p.d{index % 2}.t{index}", hours_ago=1, rows=index % 3, schema="n INT64")
    assert len(rig.tick()) == 1200
    rig.tick(minutes=1)  # Reads the job history that the byte cap left over.
    before, usage = rig.memory().profiles, rig.warehouse.usage
    usage.jobs = usage.requests = 0
    assert set(rig.tick(hours=1).statuses.values()) == {"OK"}
    assert (usage.jobs, usage.requests) == (4, 7)  # Times, writes, schemas and lineage.
    assert rig.memory().profiles == before


def test_a_dataset_of_more_than_one_page_is_listed_whole(rig):
    for index in range(1001):
        rig.put(f"p.d.t{index}")
    assert len(rig.tick()) == 1001


def test_when_time_runs_out_the_rest_is_unknown_and_goes_first_next_time(rig):
    rig.use("tables.get")
    rig.rule("schema: off")
    names = [f"p.d.t{index:02}" for index in range(60)]
    for name in names:
        rig.put(name)
    gets = count_gets(rig)

    def tick():
        gets.clear()  # Each table takes a second, of which reading may have 35.
        found = rig.tick(Budget(86, timer=lambda: float(len(gets))), hours=1)
        return {name for name, status in found.statuses.items() if status == "UNKNOWN"}

    first, second = tick(), tick()
    assert first
    assert first < set(names)
    assert second
    assert not first & second


def test_no_second_holds_more_calls_than_the_quota():
    now, starts = [0.0], []
    pace = RateLimiter(
        timer=lambda: now[0], sleep=lambda seconds: now.__setitem__(0, now[0] + seconds)
    )
    for _ in range(500):
        pace.wait(Budget())
        starts.append(now[0])
    assert all(later - start >= 1 for start, later in zip(starts, starts[99:], strict=False))
    assert starts[-1] == 5


def test_a_call_whose_turn_would_come_too_late_is_not_waited_for():
    pace = RateLimiter(per_second=1, timer=lambda: 0.0, sleep=pytest.fail)
    pace.wait(Budget())
    with pytest.raises(OutOfTime):
        pace.wait(Budget(0.5))


@pytest.mark.parametrize(
    ("message", "ending"),
    [
        ("No bigquery.jobs.create permission.", "permission; grant roles/bigquery.jobUser"),
        (
            "Access Denied: roles/x.",
            "this needs the.permission: grant roles/bigquery.metadataViewer",
        ),
    ],
)
def test_a_denial_names_one_role_to_grant(message, ending):
    reason = FailedCall(Forbidden(message)).reason("the.permission")
    assert (reason.endswith(ending), reason.count("grant")) == (True, 1)

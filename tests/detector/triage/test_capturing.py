"""What capturing costs, keeps out and does when it cannot read."""

import pytest
from flask import Flask

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import connect
from tablewatch_detector import triage
from tablewatch_sandbox.serving import serve
from tests.detector.triage.rig import TABLE, answers, capture, context_of, job, nightly

TRANSFERS = "projects/p/locations/us/transferConfigs"
REPOSITORY = "projects/p/locations/us-central1/repositories/shop"
DATAFORM = {"dataform_repository_id": "shop", "dataform_workflow_execution_id": "7"}


@pytest.fixture
def resources(monkeypatch):
    """What the Data Transfer and Dataform APIs hold, by name; a number is an error's status."""
    held, app = {}, Flask(__name__)

    @app.get("/v1/<path:name>")
    def get(name):
        found = held.get(name, 404)
        error = {"error": {"code": found, "message": "Refused."}}
        return (error, found) if isinstance(found, int) else found

    with serve(app) as url:
        monkeypatch.setenv("DATATRANSFER_EMULATOR_HOST", url)
        monkeypatch.setenv("DATAFORM_EMULATOR_HOST", url)
        yield held


def test_no_query_is_run_when_nothing_broke(rig):
    nightly(rig, last_hours_ago=3)
    assert (capture(rig), rig.statements()) == ([], [])


def test_an_error_is_kept_short_and_on_one_line_or_not_at_all(rig):
    nightly(rig)
    job(rig, 6, destination=TABLE, error="Bad value:\nsecret-row " + "x" * 5000)
    (row,) = capture(rig)
    assert "Bad value: secret-row" in row.result
    assert len(row.evidence.attempts[0].error) <= 600
    (row,) = capture(rig, error_text=False)
    assert "secret-row" not in repr(row)
    assert "(invalidQuery)" in row.result


def test_an_outage_of_job_history_is_an_answer_of_unknown(rig):
    nightly(rig)
    rig.warehouse.faults.fail(400, body="latest AS", times=None)
    (row,) = capture(rig)
    assert row.result.startswith("Did it run? Unknown: the job history of p in US cannot be read")


def test_having_no_time_left_is_an_answer_of_unknown(rig):
    nightly(rig)
    (row,) = capture(rig, Budget(0))
    assert row.result.startswith("Did it run? Unknown:")


def test_a_job_project_that_cannot_be_read_is_named_beside_what_the_others_show(rig):
    rig.configure("job_projects: [etl]")
    rig.warehouse.deny("jobs.listAll", "etl")
    nightly(rig)
    ran = answers(rig)[0]
    assert ran.reply == "no"
    assert any("of etl in US" in each and "bigquery.jobs.listAll" in each for each in ran.details)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"displayName": "Orders", "disabled": True}, "scheduled query 'Orders' is paused"),
        ({"scheduleOptions": {"disableAutoScheduling": True}}, "is paused"),
        ({"displayName": "Orders"}, "scheduled query 'Orders' is active"),
        (404, "scheduled query c1 was deleted"),
        (403, "is unknown"),
    ],
)
def test_the_scheduled_query_behind_the_last_job_is_looked_up(rig, resources, config, words):
    nightly(rig, labels={"dts_config_id": "c1"})
    resources[f"{TRANSFERS}/c1"] = config
    ran = answers(rig)[0]
    assert ran.reply == "no"
    assert words in " ".join([ran.reason, *ran.details])


def test_a_scheduled_query_without_labels_is_found_by_its_destination(rig, resources):
    nightly(rig, nights=1, job_id="scheduled_query_65a1")
    config = {"destinationDatasetId": "d", "params": {"destination_table_name_template": "orders"}}
    resources[TRANSFERS] = {"transferConfigs": [{}, config | {"disabled": True}]}
    assert "is paused" in answers(rig)[0].reason


@pytest.mark.parametrize(("config", "words"), [({"disabled": True}, "paused"), (404, "deleted")])
def test_the_dataform_schedule_behind_the_last_job_is_looked_up(rig, resources, config, words):
    nightly(rig, labels=DATAFORM)
    regions = [{"locationId": each} for each in ("europe-west1", "us-central1", "us-east1")]
    resources["projects/p/locations"] = {"locations": regions}
    nightly_config = f"{REPOSITORY}/workflowConfigs/nightly"
    resources[f"{REPOSITORY}/workflowInvocations/7"] = {"workflowConfig": nightly_config}
    resources[nightly_config] = config
    reason = answers(rig)[0].reason
    assert reason.startswith("Dataform schedule shop/nightly")
    assert words in reason


@pytest.mark.parametrize("fault", ["forbidden", "dropped"])
def test_a_dataset_that_refuses_its_partitions_does_not_hide_those_of_others(rig, fault):
    tables = ["p.open.t", "p.shut.t"]
    for table in tables:
        rig.warehouse.add_dataset(table.removesuffix(".t"))
        rig.warehouse.execute(f"CREATE TABLE {table} (d DATE) PARTITION BY d", "p")
        rig.warehouse.execute(f"INSERT {table} VALUES (DATE '2026-01-02')", "p")
    made, _ = context_of(rig)
    if fault == "forbidden":
        rig.warehouse.deny("bigquery.tables.getData", "p.shut")
    else:
        rig.warehouse.execute("DROP SCHEMA p.shut CASCADE", "p")
    found = triage.gather(connect("p"), rig.source.config, tables, made, rig.now, Budget())
    assert (found["p.open.t"].partition_count, found["p.open.t"].partitions_problem) == (1, None)
    assert "shut" in found["p.shut.t"].partitions_problem

from types import SimpleNamespace

import pytest
from google.api_core.exceptions import BadRequest, Forbidden
from google.oauth2.credentials import Credentials

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import JobLost, connect, dry_run, job_config, query
from tablewatch.clients.cloud import CLOUD_SCOPE, credentials, explain
from tablewatch.errors import OutOfTime

MANY = "SELECT n FROM UNNEST(GENERATE_ARRAY(1, 25000)) AS n"


def test_later_pages_are_read_only_while_there_is_time(state_warehouse):
    client, now = connect("ops"), [0.0]
    budget = Budget(100, lambda: now[0])
    assert len(list(query(client, MANY, job_config("test"), budget))) == 25000
    pages = query(client, MANY, job_config("test"), budget).pages
    assert 0 < next(pages).num_items < 25000
    now[0] = 100
    with pytest.raises(OutOfTime):
        next(pages)


@pytest.mark.parametrize("last", ["'text'", "1.5", "[1, 2]"])
def test_rows_have_the_values_that_the_clients_own_reader_gives(state_warehouse, last):
    sql = (
        "SELECT n, IF(n = 2, NULL, n > 1) AS flag, TIMESTAMP '2026-01-02 03:04:05.678' AS moment, "
        f"{last} AS other FROM UNNEST([1, 2, 3]) AS n ORDER BY n"
    )
    expected = [row for page in run(sql).pages for row in page]
    assert len(expected) == 3
    assert list(run(sql)) == expected
    assert list(run(sql).tuples()) == [row.values() for row in expected]


@pytest.mark.parametrize("value", [None, ["a", None], [1, "a"], object()])
def test_a_parameter_without_a_type_is_refused_by_name(value):
    with pytest.raises(TypeError, match="@since"):
        job_config("test", {"since": value})


def run(sql, seconds=60, **options):
    return query(connect("ops"), sql, job_config("test"), Budget(seconds), **options)


def test_a_query_that_outlasts_its_first_request_is_polled_and_runs_once(
    state_warehouse, monkeypatch
):
    monkeypatch.setattr("tablewatch.clients.bigquery._POLL_SECONDS", 0.05)
    monkeypatch.setattr("tablewatch.clients.bigquery._REQUEST_SECONDS", 0.3)
    state_warehouse.put_table("ops.d.t", schema="n INT64")
    state_warehouse.faults.slow(0.6)
    rows = run("SELECT COUNT(n) + 7 FROM d.t")
    assert [row[0] for row in rows] == [7]
    assert rows.bytes_billed() == state_warehouse.usage.bytes_billed > 0
    assert state_warehouse.usage.jobs == 1


def test_a_query_that_is_given_up_is_cancelled_and_has_a_timeout_of_its_own(state_warehouse):
    state_warehouse.faults.slow(30)
    with pytest.raises(TimeoutError):
        run("SELECT 1", seconds=0.4)
    (slow,) = state_warehouse.faults.slow_jobs.values()
    assert slow.stop.is_set()
    assert slow.job.configuration["jobTimeoutMs"] == "1000"


def test_a_cached_result_without_a_row_count_is_read_whole(state_warehouse):
    state_warehouse.faults.omit_cached_row_count = True
    assert run(MANY).total_rows == 25000
    cached = run(MANY)
    assert cached.total_rows is None
    assert len(list(cached)) == 25000


def test_a_refused_poll_is_not_taken_for_the_jobs_failure(state_warehouse, monkeypatch):
    monkeypatch.setattr("tablewatch.clients.bigquery._POLL_SECONDS", 0.01)
    state_warehouse.faults.slow(30)
    state_warehouse.faults.fail(404, method="GET", path="/queries/")
    with pytest.raises(JobLost):
        run("SELECT 1")
    assert [slow.stop.is_set() for slow in state_warehouse.faults.slow_jobs.values()] == [True]


@pytest.mark.parametrize("reason", ["jobBackendError", "jobInternalError", "jobRateLimitExceeded"])
def test_a_job_that_bigquery_failed_is_run_again_unless_it_must_run_once(state_warehouse, reason):
    state_warehouse.faults.fail(400, reason=reason, times=2)
    with pytest.raises(BadRequest):
        run("SELECT 1", rerun=False)
    assert [row[0] for row in run("SELECT 1")] == [1]
    state_warehouse.faults.fail(400, reason=reason)
    assert dry_run(connect("ops"), "SELECT 1", job_config("test"), Budget()).dry_run
    assert state_warehouse.usage.jobs == 1


def test_the_clients_token_can_read_google_sheets(state_warehouse, monkeypatch):
    def default(scopes):
        state_warehouse.token_scopes["token"] = scopes
        return Credentials("token"), None

    sheet = {"externalDataConfiguration": {"sourceFormat": "GOOGLE_SHEETS"}}
    state_warehouse.put_table("ops.d.sheet", kind="EXTERNAL", schema="n INT64", settings=sheet)
    monkeypatch.setattr("google.auth.default", default)
    monkeypatch.setattr("tablewatch.clients.bigquery.credentials", credentials.__wrapped__)
    # Only `connect` is kept from seeing the stand-in's address. Google's client still uses it.
    monkeypatch.setattr("tablewatch.clients.bigquery.os", SimpleNamespace(environ={}))
    client, sql = connect("ops"), "SELECT COUNT(*) FROM d.sheet"
    assert client._connection.API_BASE_URL.startswith("http://127.0.0.1:")
    assert [row[0] for row in query(client, sql, job_config("test"), Budget())] == [0]
    state_warehouse.token_scopes["token"] = [CLOUD_SCOPE]
    with pytest.raises(Forbidden) as refused:
        query(client, sql, job_config("test"), Budget())
    assert "share the file with the account" in explain(refused.value)

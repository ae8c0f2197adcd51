"""Pipeline events through the detector, and on to the statuslog."""

import json
from datetime import timedelta

import pytest

from tablewatch.budget import Budget
from tablewatch.errors import Unavailable, UnusableMessage
from tablewatch.messages.commands import Accept
from tablewatch.messages.events import PipelineEvent, Tick, decode, encode
from tablewatch.state import Select
from tablewatch.state.store import UnknownOutcome
from tablewatch_detector.handler import Detector, wire
from tablewatch_detector.pipelines.ingest import DbtResults, Ingest
from tablewatch_detector.state.tables import ACTIONS, EVENTS_SCHEMA, SCHEMA
from tablewatch_detector.warehouse import BigQueryWarehouse
from tablewatch_statuslog.handler import Statuslog
from tablewatch_statuslog.tables import STATUS_LOG
from tests.detector.lineage.test_formats import dbt

JOB = "p.openlineage.airflow/load"


def run(rig, kind, inputs=(), **ago):
    """An OpenLineage event of the job that writes p.d.raw."""
    at = rig.ago(**ago).isoformat()
    document = {
        "eventType": kind,
        "eventTime": at,
        "run": {"runId": at},
        "job": {"namespace": "airflow", "name": "load"},
        "inputs": [{"namespace": "bigquery", "name": name} for name in inputs],
        "outputs": [{"namespace": "bigquery", "name": "p.d.raw"}],
    }
    return PipelineEvent(json.dumps(document).encode())


@pytest.fixture
def send(rig):
    """Passes a message through the detector and the statuslog, and gives the findings."""
    statuslog = Statuslog(rig.store, lambda: rig.now)

    def send(message, detector=None):
        rig.wait(seconds=1)
        parts = (detector or rig.detector).handle(message, Budget())
        for part in parts:
            statuslog.handle(part, Budget())
        return {
            f.table: f for p in parts for f in p.findings if f.check in ("pipeline", "freshness")
        }

    rig.put("p.d.raw")
    send(Tick())
    return send


def log(rig, table=JOB):
    rows = rig.store.read([Select(STATUS_LOG)], Budget())[STATUS_LOG]
    return [
        row.event for row in sorted(rows, key=lambda r: r.noticed_at) if row.table_name == table
    ]


def test_a_failure_is_news_at_once_and_only_a_later_success_ends_it(rig, send):
    failure = run(rig, "FAIL", minutes=5)
    assert send(failure)[JOB].status == "FAILING"
    send(failure)
    send(run(rig, "COMPLETE", minutes=30))
    send(Tick())
    assert log(rig) == ["FAILING"]
    assert send(run(rig, "COMPLETE", minutes=1))[JOB].status == "OK"
    send(failure)
    send(Tick())
    assert log(rig) == ["FAILING", "FIXED"]


def test_a_success_of_a_healthy_pipeline_is_no_news(rig, send):
    assert send(run(rig, "COMPLETE", minutes=1)) == {}


def test_a_failure_takes_the_tier_of_what_it_holds_up_and_explains_it(rig, send):
    rig.rule("tier: critical", match="p.d.mart")
    rig.warehouse.record_job("p", created=rig.now, destination="p.d.mart", referenced=["p.d.raw"])
    rig.put("p.d.mart")
    send(Tick())
    failed = send(run(rig, "FAIL", minutes=0))[JOB]
    assert (failed.tier, failed.impact.tables) == ("critical", 2)
    rig.wait(hours=49)
    found = send(Tick())
    assert (found["p.d.raw"].cause, found["p.d.mart"].cause) == (JOB, JOB)


def test_a_scan_that_began_before_a_failure_neither_closes_it_nor_starts_again(rig, send):
    class Overtaken(BigQueryWarehouse):
        def observe(self, *arguments):
            send(run(rig, "FAIL", minutes=0))
            return super().observe(*arguments)

    version = rig.store.head(SCHEMA, Budget()).version
    assert JOB not in send(Tick(), Detector(rig.source, rig.store, Overtaken(), lambda: rig.now))
    assert log(rig) == ["FAILING"]
    assert rig.store.head(SCHEMA, Budget()).version == version + 1


def test_an_event_brings_lineage_even_when_it_ends_no_run(rig, send):
    rig.put("p.d.source", hours_ago=60)
    assert send(run(rig, "START", inputs=["p.d.source"], minutes=0)) == {}
    assert send(Tick())["p.d.source"].impact.tables == 1


def ignored_events(rig):
    return rig.store.head(EVENTS_SCHEMA, Budget()).memo.strays


def test_what_is_not_ours_is_counted_in_few_commits_and_across_restarts(rig, send):
    assert [send(PipelineEvent(b"hello")) for _ in range(3)] == [{}] * 3
    assert (ignored_events(rig).count, rig.store.head(EVENTS_SCHEMA, Budget()).version) == (1, 1)
    rig.wait(minutes=5)
    send(PipelineEvent(b"hello"))
    send(PipelineEvent(b"hello"))
    assert ignored_events(rig).count == 4
    send(Tick())
    send(run(rig, "FAIL", minutes=1))
    send(PipelineEvent(b"[]"), wire(rig.source, rig.store, lambda: rig.now))
    assert (ignored_events(rig).count, ignored_events(rig).last_reason) == (6, "not a JSON object")


@pytest.mark.parametrize("applied", [True, False])
def test_an_ignored_event_is_counted_once_however_the_commit_ends(rig, send, monkeypatch, applied):
    commit = rig.store.commit

    def failing(*arguments):
        monkeypatch.setattr(rig.store, "commit", commit)
        if applied:
            commit(*arguments)
        raise (UnknownOutcome if applied else Unavailable)("no reply")

    monkeypatch.setattr(rig.store, "commit", failing)
    assert send(PipelineEvent(b"hello")) == {}
    send(Tick())
    assert ignored_events(rig).count == 1


def test_a_success_from_the_future_is_refused_and_hides_no_failure(rig, send):
    with pytest.raises(UnusableMessage, match="in the future"):
        send(run(rig, "COMPLETE", days=-400))
    assert send(run(rig, "FAIL", minutes=1))[JOB].status == "FAILING"
    send(results(rig, "success", timedelta(days=-400)))
    [action] = rig.store.read([Select(ACTIONS)], Budget())[ACTIONS]
    assert (action.applied, "in the future" in action.outcome) == (False, True)
    assert send(results(rig, "error"))["p.dbt.x/run"].status == "FAILING"


def test_a_pipeline_that_will_never_run_again_can_be_accepted(rig, send):
    send(run(rig, "FAIL", minutes=5))
    send(Accept(id="first", at=rig.now, by="me", table=JOB))
    send(Accept(id="second", at=rig.now, by="me", table=JOB))
    assert log(rig) == ["FAILING", "ACCEPTED"]
    actions = rig.store.read([Select(ACTIONS)], Budget())[ACTIONS]
    assert {row.command_id: row.applied for row in actions} == {"first": True, "second": False}


def results(rig, status, age=timedelta()):
    document = dbt("run-results", 6, results=[])
    document["metadata"]["generated_at"] = (rig.now - age).isoformat()
    document["results"] = [{"unique_id": "model.x.m", "status": status, "message": "Bad: 4111"}]
    outcomes = DbtResults("run_results.json", rig.source.config).outcomes(
        json.dumps(document).encode()
    )
    return Ingest(id=f"{status}{age}", at=rig.now, by="me", outcomes=outcomes)


def test_a_dbt_run_crosses_the_wire_and_a_replay_does_no_harm(rig, send):
    failure = decode(encode(results(rig, "error")), Detector.accepts)
    assert "Bad: 4111" in send(failure)["p.dbt.x/run"].reason
    send(results(rig, "success"))
    send(failure)
    assert log(rig, "p.dbt.x/run") == ["FAILING", "FIXED"]


def test_error_text_that_is_off_does_not_even_travel(rig):
    rig.configure("error_text: off")
    assert b"4111" not in encode(results(rig, "error"))


def test_a_run_too_old_to_place_is_refused_and_not_dropped_in_silence(rig, send):
    assert send(results(rig, "error", timedelta(days=40))) == {}
    [action] = rig.store.read([Select(ACTIONS)], Budget())[ACTIONS]
    assert not action.applied
    assert "35 days" in action.outcome

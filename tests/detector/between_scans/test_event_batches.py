"""Events that wait in the inbox, share a commit, or race each other."""

import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tablewatch.budget import Budget
from tablewatch.errors import Unavailable, UnusableMessage
from tablewatch.messages.events import PipelineEvent, Tick, decode
from tablewatch.state import Select
from tablewatch_detector.between_scans.event_batches import EventBatches
from tablewatch_detector.handler import Detector, wire
from tablewatch_detector.lineage import EDGES
from tablewatch_detector.pipelines import SUCCESSES, RunResult
from tablewatch_detector.state.inbox import INBOX
from tablewatch_detector.state.tables import EVENTS_SCHEMA


def event(rig, kind, job="load", minutes=0, run=None, inputs=(), outputs=None, **more):
    at = rig.ago(minutes=minutes).isoformat()
    outputs = [f"p.d.{job}"] if outputs is None else outputs
    document = {
        "eventType": kind,
        "eventTime": at,
        "run": {"runId": run or f"{job} {at}", **more},
        "job": {"namespace": "airflow", "name": job},
        "inputs": [{"namespace": "bigquery", "name": name} for name in inputs],
        "outputs": [{"namespace": "bigquery", "name": name} for name in outputs],
    }
    return PipelineEvent(json.dumps(document).encode())


def send(rig, message, detector=None):
    """The status of each job in what is published."""
    rig.wait(seconds=1)
    parts = (detector or rig.detector).handle(message, Budget())
    findings = [finding for part in parts for finding in part.findings]
    return {f.table.rpartition("/")[2]: f.status for f in findings if f.check == "pipeline"}


def another(rig):
    return wire(rig.source, rig.store, lambda: rig.now)


def commits(rig):
    return rig.store.head(EVENTS_SCHEMA, Budget()).version


def rows(rig, table):
    return rig.store.read([Select(table)], Budget())[table]


@pytest.fixture(autouse=True)
def _in_use(rig):
    rig.put("p.d.load")
    send(rig, event(rig, "COMPLETE", "first"))


def test_successes_need_no_commit_or_read_even_while_another_job_is_failing(rig, monkeypatch):
    send(rig, event(rig, "FAIL", "broken"))
    send(rig, event(rig, "COMPLETE"))
    before = commits(rig)
    with monkeypatch.context() as patched:
        patched.setattr(rig.store, "read", None)
        assert [send(rig, event(rig, "COMPLETE", f"j{n}")) for n in range(20)] == [{}] * 20
    assert commits(rig) == before
    send(rig, Tick(), another(rig))
    assert commits(rig) == before + 1
    assert {f"p.d.j{n}" for n in range(20)} <= {row.action for row in rows(rig, SUCCESSES)}


def test_an_inbox_that_has_been_applied_costs_later_ticks_no_commit(rig):
    for _ in range(3):
        before = commits(rig)
        send(rig, Tick())
        rig.wait(hours=1)
    assert commits(rig) == before


def test_a_failure_that_comes_after_its_fix_opens_nothing_in_any_process(rig):
    send(rig, event(rig, "COMPLETE", minutes=1))
    assert send(rig, event(rig, "FAIL", minutes=30), another(rig)).get("load") != "FAILING"
    assert send(rig, Tick())["load"] == "OK"


def test_a_success_ends_a_failure_that_another_process_recorded(rig):
    send(rig, event(rig, "FAIL", minutes=30), another(rig))
    success = event(rig, "COMPLETE")
    assert send(rig, success) == {"load": "OK"}
    assert send(rig, success) == {"load": "OK"}, "the first may not have been published"


def test_a_success_that_comes_while_its_failure_is_being_committed_is_seen(rig, monkeypatch):
    commit = rig.store.commit

    def overtaken(*arguments):
        monkeypatch.setattr(rig.store, "commit", commit)
        assert send(rig, event(rig, "COMPLETE"), another(rig)) == {}
        commit(*arguments)

    monkeypatch.setattr(rig.store, "commit", overtaken)
    assert send(rig, event(rig, "FAIL", minutes=30)) == {"load": "OK"}


def test_concurrent_failures_share_commits_and_a_redelivery_republishes_all(rig, monkeypatch):
    failures = [event(rig, "FAIL", f"j{n}", outputs=()) for n in range(30)]
    commit, before = rig.store.commit, commits(rig)
    waiting = rig.detector._runs._urgent._waiting

    def slow(*arguments):
        monkeypatch.setattr(rig.store, "commit", commit)
        for _ in range(500):
            threading.Event().wait(0.01 * (len(waiting) < 29))
        commit(*arguments)

    monkeypatch.setattr(rig.store, "commit", slow)
    with ThreadPoolExecutor(30) as pool:
        published = [each for each in pool.map(lambda e: send(rig, e), failures) if each]
    assert len(published) <= 2
    assert len({job for each in published for job in each}) == 30
    assert commits(rig) <= before + 4
    assert len(send(rig, failures[7])) == 30


def test_where_streaming_is_refused_the_rows_are_committed(rig, monkeypatch):
    def refuse(*_):
        raise Unavailable("the table was not found")

    monkeypatch.setattr(rig.store, "append", refuse)
    send(rig, event(rig, "COMPLETE", minutes=1))
    assert send(rig, event(rig, "FAIL", minutes=30)).get("load") != "FAILING"


def test_the_events_of_a_run_are_joined_across_ticks_and_the_run_is_not_stored(rig):
    send(rig, event(rig, "START", run="r", inputs=["p.d.source"], outputs=()))
    for _ in range(2):
        rig.wait(hours=1)
        send(rig, Tick())
    send(rig, event(rig, "COMPLETE", run="r"))
    send(rig, Tick())
    assert [(e.upstream, e.downstream) for e in rows(rig, EDGES)] == [("p.d.source", "p.d.load")]


def test_a_clock_that_was_ahead_hides_no_later_event(rig):
    rig.wait(days=5)
    send(rig, event(rig, "FAIL", "broken"))
    rig.wait(days=-5)
    send(rig, event(rig, "COMPLETE", minutes=1))
    assert send(rig, event(rig, "FAIL", minutes=30)).get("load") != "FAILING"


def test_the_inbox_holds_no_error_text(rig):
    facets = {"errorMessage": {"message": "card 4111-x"}}
    for kind in ("FAIL", "COMPLETE"):
        send(rig, event(rig, kind, facets=facets))
    assert len(rows(rig, INBOX)) == 3
    assert "4111-x" not in repr(rows(rig, INBOX))


def names(count):
    return [f"p.d.t{n}" for n in range(count)]


@pytest.mark.parametrize(("inputs", "outputs"), [(1500, 1500), (750, 750), (2001, 0), (0, 2001)])
def test_an_event_with_too_many_datasets_is_refused(rig, inputs, outputs):
    with pytest.raises(UnusableMessage, match="the limit is 2,000 of each, and 50,000"):
        send(rig, event(rig, "COMPLETE", inputs=names(inputs), outputs=names(outputs)))


def test_a_run_whose_events_are_too_large_together_adds_only_what_each_says(rig):
    send(rig, event(rig, "START", run="r", inputs=names(2000), outputs=()))
    send(rig, event(rig, "COMPLETE", run="r", inputs=["p.d.source"], outputs=names(30)))
    send(rig, Tick())
    assert len(rows(rig, EDGES)) == 30


@pytest.mark.parametrize("item", [b"{}", b"[]", b"1"])
def test_millions_of_tiny_values_are_refused_before_they_are_parsed(rig, item, monkeypatch):
    flood = b"[" + b",".join([item] * 1_600_000) + b"]"
    monkeypatch.setattr(json, "loads", None)
    with pytest.raises(UnusableMessage, match="has over"):
        send(rig, PipelineEvent(b'{"eventTime":"2026-01-01T00:00Z","inputs":%s}' % flood))
    with pytest.raises(UnusableMessage, match="has over"):
        decode(gzip.compress(b'{"kind":"ingest","outcomes":%s}' % flood), Detector.accepts)


@pytest.mark.parametrize("shape", [b"%s", b'[{"actions":%s}]', b'[{"actions":[{"tables":%s}]}]'])
def test_the_first_bad_item_of_a_list_ends_the_reading_of_a_message(shape):
    outcomes = shape % json.dumps([1] * 1000).encode()
    with pytest.raises(UnusableMessage) as raised:
        decode(b'{"kind":"ingest","outcomes":%s}' % outcomes, Detector.accepts)
    assert raised.value.__context__.error_count() < 20


def test_a_start_that_names_no_dataset_is_not_counted_or_committed(rig):
    before = commits(rig)
    assert send(rig, event(rig, "START", outputs=())) == {}
    assert commits(rig) == before


def test_a_success_that_took_minutes_to_store_still_ends_its_failure(rig, monkeypatch):
    send(rig, event(rig, "FAIL", minutes=1))
    append, held = rig.store.append, [True]

    def slowly(*arguments):
        if held and held.pop():
            rig.wait(minutes=10)
            send(rig, event(rig, "FAIL", "other"), another(rig))
        append(*arguments)

    monkeypatch.setattr(rig.store, "append", slowly)
    with monkeypatch.context() as patched:
        patched.setattr(
            EventBatches, "is_urgent", lambda _, outcome: outcome.result is RunResult.FAILED
        )
        send(rig, event(rig, "COMPLETE"))
    assert send(rig, Tick(), another(rig))["load"] == "OK"

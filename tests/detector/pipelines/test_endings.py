"""Only a success of the very thing that failed ends a failure."""

from itertools import permutations

import pytest

from tests.detector.pipelines.test_pipelines import (
    DAILY,
    REPO,
    Budget,
    Dataform,
    enrich,
    findings,
    logged,
    parse,
    recorded,
    statuses,
    time,
)
from tests.support.servers.dataform import target

JOBS = "p.openlineage.spark"
ASSERTION = "p.checks.d_a_assertions_uniqueKey_0"


def event(kind, hour, job="load", run=None, writes="t"):
    document = {
        "eventType": kind,
        "eventTime": time(hour),
        "run": {"runId": run or f"run{hour}"},
        "job": {"namespace": "spark", "name": job},
        "outputs": [{"namespace": "bigquery", "name": f"p.d.{name}"} for name in writes],
    }
    return parse(document)


@pytest.mark.parametrize("writes", ["t", ""])
def test_complete_after_fail_of_one_run_is_no_success(writes):
    run = event("FAIL", 1, run="a", writes=writes), event("COMPLETE", 2, run="a")
    assert statuses(*run) == {f"{JOBS}/load": "FAILING"}
    for order in permutations((*run, event("COMPLETE", 3))):
        assert [each.status for each in findings(recorded(*order))] == ["OK"]


def test_a_success_that_writes_another_table_or_is_another_jobs_ends_nothing():
    others = event("COMPLETE", 2, writes="u"), event("COMPLETE", 3, job="other")
    assert statuses(event("FAIL", 1), *others) == {f"{JOBS}/load": "FAILING"}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("load_20260302_010000", "load_20260302_020000"),
        ("load_1772413200123", "load_1772416800456"),
        ("load 2026-03-02T01:00:00", "load 2026-03-02T02:00:00"),
        ("a_0b7e2c1a-1f3d-4c5e-8a9b-0c1d2e3f4a5b", "a_9f8e7d6c-5b4a-4938-8271-605f4e3d2c1b"),
    ],
)
def test_a_job_with_a_new_name_each_run_is_ended_by_a_later_write_of_its_table(first, second):
    failure = event("FAIL", 2, first)
    useless = event("COMPLETE", 1, second), event("COMPLETE", 3, second, writes="u")
    assert list(statuses(failure, *useless).values()) == ["FAILING"]
    for name in (second, "backfill"):
        fix = event("COMPLETE", 4, name)
        assert list(statuses(failure, fix).values()) == ["OK"]
        assert recorded(failure, fix).touched([fix], fix.at) == {failure.subject}
    silent = event("FAIL", 2, first, writes="")
    assert list(statuses(silent, event("COMPLETE", 4, second)).values()) == ["OK"]


def dataform_run(api, hour, config="daily", **states):
    """A run in which `check` asserts on `a`, and `b` waits for it."""
    names = {"a": "p.d.a", "b": "p.d.b", "check": ASSERTION}
    check = {"parentAction": target("p.d.a"), "selectQuery": "\nSELECT id FROM `p.d.a`\n"}
    compiled = [
        {"target": target(ASSERTION), "assertion": check},
        {"target": target("p.d.b"), "relation": {"dependencyTargets": [target(ASSERTION)]}},
    ]
    api.put(source := f"{REPO}/compilationResults/c", compiled, createTime=time(0))
    reason = "Assertion failed, query returned 3 row(s)."
    actions = [
        {"target": target(names[name]), "state": state, "failureReason": reason}
        for name, state in states.items()
    ]
    api.put(f"{REPO}/workflowInvocations/run{hour}", actions, resolvedCompilationResult=source)
    state = "FAILED" if "FAILED" in states.values() else "SUCCEEDED"
    return enrich(logged(hour, state, config), Dataform(), Budget())


def test_a_dataform_assertion_is_a_check_on_its_table(dataform):
    failure = dataform_run(dataform, 1, a="SUCCEEDED", check="FAILED", b="SKIPPED")
    [found] = findings(recorded(failure, logged(1, "FAILED")))
    assert (found.table, found.check) == ("p.d.a", "dataform:d_a_assertions_uniqueKey_0")
    assert found.reason == "the key is not unique in a: 3 rows; skipped because of it: b"
    assert (found.evidence, found.pipeline) == (
        "-- the key is not unique in a\nSELECT id FROM `p.d.a`",
        DAILY,
    )
    assert statuses(failure, dataform_run(dataform, 2, None, a="SUCCEEDED")) == {"p.d.a": "FAILING"}
    assert statuses(failure, dataform_run(dataform, 3, check="SUCCEEDED")) == {"p.d.a": "OK"}


@pytest.mark.parametrize("step", ["check", "b"])
def test_what_a_workflow_config_no_longer_runs_is_retired_and_not_fixed(dataform, step):
    failure = dataform_run(dataform, 1, a="SUCCEEDED", **{step: "FAILED"})
    assert list(statuses(failure).values()) == ["FAILING"]
    assert statuses(failure, dataform_run(dataform, 2, a="SUCCEEDED")) == {}

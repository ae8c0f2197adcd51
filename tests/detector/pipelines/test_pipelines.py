"""From pipeline events to findings."""

import itertools
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from tablewatch.budget import Budget
from tablewatch.clients.dataform import Dataform
from tablewatch.config import Rulebook
from tablewatch.config.reader import parse_config
from tablewatch.errors import BadInput, UnusableMessage
from tablewatch.state import Owner, Schema
from tablewatch.state.sqlite import SqliteStore
from tablewatch_detector import pipelines
from tablewatch_detector.lineage import OPENLINEAGE, Lineage
from tablewatch_detector.pipelines import NotARun, Runs, enrich, links, parse_run_results
from tests.support.servers.dataform import target

NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)
REPO = "projects/p/locations/eu/repositories/repo"
DAILY = "p.dataform.repo/daily"
RULES = Rulebook(parse_config(b"watch: p\nrules: [{match: p.dataform, tier: critical}]", "c"))


@pytest.fixture
def api(request):
    return request.getfixturevalue("dataform")


def time(hour):
    return f"2026-03-02T{hour:02}:00:00.123456789Z"


def parse(document):
    return pipelines.parse_message(json.dumps(document).encode(), "p")


def entry(kind, labels, hour, payload, severity="ERROR", **more):
    resource = {"type": kind, "labels": {"resource_container": "123", "location": "eu", **labels}}
    fields = {"logName": "projects/p/logs/x", "timestamp": time(hour), "severity": severity}
    return parse({"resource": resource, "jsonPayload": payload, **fields, **more})


def logged(hour, state=None, config="daily", **payload):
    payload = {"workflowInvocationId": f"run{hour}", "workflowConfigId": config} | payload
    kind = "dataform.googleapis.com/Repository"
    return entry(kind, {"repository_id": "repo"}, hour, payload | {"terminalState": state})


def ran(api, hour, config="daily", compiled=0, **states):
    source = f"{REPO}/compilationResults/c{compiled}"
    check = {"target": target("p.d.check"), "assertion": {"parentAction": target("p.d.a")}}
    api.put(source, [check], createTime=time(compiled))
    actions = [
        {"target": target(f"p.d.{name}"), "state": state, "failureReason": "Bad value: Ada"}
        for name, state in states.items()
    ]
    api.put(f"{REPO}/workflowInvocations/run{hour}", actions, resolvedCompilationResult=source)
    state = "FAILED" if "FAILED" in states.values() else "SUCCEEDED"
    return enrich(logged(hour, state, config, releaseConfigId="prod"), Dataform(), Budget())


def recorded(*outcomes, error_text=True):
    runs = Runs()
    for outcome in outcomes:
        runs = runs.record(outcome, NOW, error_text).tidied(NOW)
    return runs


def findings(runs):
    return pipelines.findings(runs, RULES, UTC)


def statuses(*outcomes):
    """Those that every order gives, with each outcome coming twice."""
    found = {tuple(findings(recorded(*o, *o))) for o in itertools.permutations(outcomes)}
    found |= {tuple(findings(recorded(*o))) for o in itertools.permutations(outcomes)}
    assert len(found) == 1
    return {finding.table: finding.status for finding in found.pop()}


def test_a_dataform_failure_names_its_actions_and_is_tied_to_their_tables(api, tmp_path):
    api.fail(503, times=1)
    failure = ran(api, 1, a="SUCCEEDED", b="SKIPPED", c="FAILED", check="FAILED")
    error = logged(1, config=None, message="Something broke")
    assert statuses(failure, error, logged(1, "FAILED")) == {DAILY: "FAILING", "p.d.a": "FAILING"}
    runs = recorded(error, failure)
    found, _ = findings(runs)
    assert (found.tier, found.reason) == (
        "critical",
        "failed on Mon 2 Mar 2026 01:00 UTC: p.d.c: Bad value: Ada",
    )
    assert links(runs) == {(DAILY, "p.d.b"), (DAILY, "p.d.c")}
    assert "Ada" not in repr(recorded(failure, error_text=False))
    assert "Ada" not in repr(runs.tidied(NOW, error_text=False))

    store, schema = SqliteStore(tmp_path / "s.db"), Schema("test", dict, pipelines.TABLES)
    version = Owner(store, schema).head(Budget()).version
    store.commit(schema, version, {}, runs.changes_from(Runs()), Budget())
    assert Runs.load(store, Budget()) == runs


def test_a_failure_is_reported_when_the_api_refuses(api):
    success = ran(api, 1, a="SUCCEEDED")
    api.fail(403)
    runs = recorded(success, ran(api, 2, a="FAILED"))
    assert "did not say which actions failed" in findings(runs)[0].reason
    assert "roles/dataform.viewer" in findings(runs)[0].reason
    assert links(runs) == {(DAILY, "p.d.a")}


def test_only_a_later_success_of_the_same_config_fixes():
    failure = logged(2, "FAILED")
    others = logged(1, "SUCCEEDED"), logged(3, "CANCELED"), logged(4, "SUCCEEDED", "hourly")
    assert statuses(failure, *others) == {DAILY: "FAILING"}
    assert statuses(failure, logged(3, "SUCCEEDED"), logged(4, "CANCELLED")) == {DAILY: "OK"}
    again = failure, logged(3, "SUCCEEDED"), logged(4, "FAILED"), logged(5, "FAILED")
    assert statuses(*again) == {DAILY: "FAILING"}
    assert findings(recorded(*again))[0].since.hour == 4


def test_an_ad_hoc_failure_is_fixed_by_the_actions_that_failed(api):
    failure, first = ran(api, 1, None, a="FAILED", b="FAILED"), ran(api, 2, None, a="SUCCEEDED")
    assert statuses(failure, first) == {"p.dataform.repo/ad-hoc": "FAILING"}
    assert statuses(failure, first, ran(api, 3, b="SUCCEEDED")) == {"p.dataform.repo/ad-hoc": "OK"}


def test_a_failed_compilation_is_fixed_by_a_run_of_a_newer_one(api):
    failure = logged(2, config=None, workflowInvocationId=None, releaseConfigId="prod")
    subject = "p.dataform.repo/compilation/prod"
    assert statuses(failure, ran(api, 3, compiled=1, a="SUCCEEDED")) == {subject: "FAILING"}
    assert statuses(failure, ran(api, 4, compiled=3, a="SUCCEEDED")) == {subject: "OK"}


def test_a_failure_stays_until_fixed_or_accepted_and_is_then_forgotten():
    later, runs = NOW + timedelta(days=90), recorded(*(logged(h, "FAILED") for h in range(11)))
    assert len(runs.failures) == 6
    assert findings(runs.tidied(later)) == findings(runs)
    assert findings(runs.accept(DAILY, NOW))[0].accepted
    fixed = runs.record(logged(11, "SUCCEEDED"), NOW).tidied(later)
    assert [finding.status for finding in findings(fixed)] == ["OK"]
    assert fixed.tidied(later + timedelta(days=36)) == Runs()
    assert Runs().record(logged(1, "FAILED"), later) == Runs()


def test_a_workflow_execution_gives_its_exception():
    payload = {"state": "FAILED", "failure": {"exception": "KeyError", "source": "in step x"}}
    outcome = entry("workflows.googleapis.com/Workflow", {"workflow_id": "load"}, 1, payload)
    assert (outcome.subject, outcome.error) == ("p.workflows.load/eu", "KeyError in step x")


def test_a_transfer_run_and_its_log_entries_are_one_failure():
    def line(hour, message, severity="INFO"):
        payload, run = {"message": message}, {"labels": {"run_id": f"r{hour}"}}
        labels = {"config_id": "c"}
        found = {"type": "bigquery_dts_config", "labels": {"location": "eu", **labels}}
        fields = {"timestamp": time(hour), "severity": severity, "jsonPayload": payload}
        return parse({"resource": found, **fields, **run})

    run = {
        "name": "projects/123/locations/eu/transferConfigs/c/runs/r1",
        "state": "FAILED",
        "endTime": time(1),
        "destinationDatasetId": "d",
        "params": {"destination_table_name_template": "t_{run_date}"},
    }
    told = parse(run), line(1, "Bad", "ERROR"), line(1, "Summary: succeeded 0 jobs, failed 1 jobs.")
    assert len(recorded(*told).failures) == 1
    assert links(recorded(*told)) == {("p.transfers.c/eu", "p.d.t_*")}
    assert isinstance(line(2, "Summary: succeeded 0 jobs, failed 0 jobs."), NotARun)
    fix = line(2, "Summary: succeeded 1 jobs, failed 0 jobs.")
    assert statuses(*told, fix) == {"p.transfers.c/eu": "OK"}


def test_openlineage_events_give_a_failure_and_lineage_across_messages():
    base = {"eventTime": time(1), "run": {"runId": "1"}, "job": {"namespace": "a", "name": "b.c"}}
    a, b = ([{"namespace": "bigquery", "name": f"p.d.{name}"}] for name in "ab")
    start = parse(base | {"eventType": "START", "inputs": a})
    end = parse(base | {"eventType": "FAIL", "outputs": b})
    lineage = Lineage().with_hops(end.hops, OPENLINEAGE).with_hops(start.hops, OPENLINEAGE)
    assert lineage.links() == {("p.d.a", "p.d.b")}
    assert links(recorded(end)) == {("p.openlineage.a/b/c", "p.d.b")}


@pytest.mark.parametrize("data", [b"", b"\xff", b"[]", b"{}", b'{"resource": {"type": "gce"}}'])
def test_what_is_not_ours_is_a_value(data):
    assert isinstance(pipelines.parse_message(data, "p"), NotARun)


def test_a_malformed_entry_of_ours_says_what_it_lacks():
    with pytest.raises(UnusableMessage, match="timestamp"):
        parse({"resource": {"type": "bigquery_dts_config"}})


def test_dbt_results_fail_and_are_fixed_node_by_node():
    def results(hour, *nodes, which="build"):
        metadata = {"dbt_schema_version": "/dbt/run-results/v6.json", "generated_at": time(hour)}
        rows = [dict(zip(("unique_id", "status", "relation_name"), n, strict=True)) for n in nodes]
        content = json.dumps({"metadata": metadata, "results": rows, "args": {"which": which}})
        return parse_run_results(content.encode(), "f", "p", {"test.x.t": "p.d.b"})[0]

    failure = results(1, ("model.x.a", "error", "`p`.`d`.`a`"), ("test.x.t", "fail", None))
    model, test = results(2, ("model.x.a", "success", None)), results(3, ("test.x.t", "pass", None))
    assert links(recorded(failure)) == {("p.dbt.x/run", "p.d.a"), ("p.dbt.x/run", "p.d.b")}
    assert statuses(failure, model) == {"p.dbt.x/run": "FAILING"}
    assert statuses(failure, model, test) == {"p.dbt.x/run": "OK"}
    with pytest.raises(BadInput, match="builds and tests nothing"):
        results(4, ("model.x.a", "success", None), which="compile")


def test_an_error_among_several_is_told_with_its_action_and_without_colour_codes():
    actions = (
        pipelines.RunStep(name="a", result=pipelines.RunResult.FAILED, error="\x1b[31mBad\x1b[0m"),
        pipelines.RunStep(name="b", result=pipelines.RunResult.FAILED),
    )
    [found] = findings(recorded(replace(logged(1, "FAILED"), actions=actions)))
    assert found.reason.endswith(": a, b; a says: Bad")

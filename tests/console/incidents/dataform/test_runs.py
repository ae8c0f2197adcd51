from datetime import timedelta
from types import SimpleNamespace

import pytest

from tablewatch.errors import BadInput, Unavailable
from tablewatch_console.incidents.dataform.runs import DataformRunner, InvocationRequest
from tests.support.servers.dataform import target

REPOSITORY = "acme/eu/warehouse"
PARENT = "projects/acme/locations/eu/repositories/warehouse"
ORDERS, REVENUE = "acme.sales.orders", "acme.marts.revenue"
ORDER = InvocationRequest(repository=REPOSITORY)
DROPPED = (
    "The remote repository 'git.example.com/tokens' closed connection during remote operation."
)


@pytest.fixture
def run(rig, dataform):
    rig.config.unlink()
    dataform.builds(ORDERS, REVENUE, tags=["daily"])
    return lambda *options: rig.cli("dataform", "run", REPOSITORY, *options)


def test_it_compiles_and_invokes_what_was_asked_without_a_config(run, dataform):
    result = run("--target", "orders", "--tag", "daily", "--dependents", "--var", "a=b=c")
    assert (result.exit_code, result.stdout) == (0, "SUCCEEDED: 2 succeeded.\n")
    assert dataform.posted("compilationResults") == [
        {"gitCommitish": "main", "codeCompilationConfig": {"vars": {"a": "b=c"}}}
    ]
    assert dataform.posted("workflowInvocations") == [
        {
            "compilationResult": f"{PARENT}/compilationResults/1",
            "invocationConfig": {
                "includedTargets": [target(ORDERS)],
                "includedTags": ["daily"],
                "transitiveDependentsIncluded": True,
            },
        }
    ]


def test_each_failed_action_is_reported_with_its_error(run, dataform):
    dataform.builds("acme.a.ok", ORDERS, REVENUE, failing={ORDERS: "no\ncolumn", REVENUE: "quota"})
    result = run()
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        "FAILED: 2 failed, 1 succeeded.",
        f"FAILED {ORDERS}: no column",
        f"FAILED {REVENUE}: quota",
    ]


def test_errors_in_the_code_are_shown_and_not_retried(run, dataform):
    errors = [{"path": "definitions/orders.sqlx", "message": 'Could not resolve "raw"'}]
    dataform.created["compilationResults"] = {"compilationErrors": errors}
    result = run()
    assert (result.exit_code, len(dataform.requests)) == (1, 1)
    assert 'definitions/orders.sqlx: Could not resolve "raw"' in result.stderr


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--tag", "dialy"], "did you mean 'daily'"),
        (["--target", "sales.ordrs"], f"did you mean '{ORDERS}'"),
        (["--target", "zzz"], "which repository, branch or release config builds it"),
        (["--workspace", ""], "must not be empty"),
        (["--branch", " "], "must not be empty"),
        (["--release-config", ""], "must not be empty"),
        (["--service-account", ""], "must not be empty"),
        (["--var", "oops"], "is not NAME=VALUE"),
        (["--branch", "b", "--workspace", "w"], "only one of"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(run, dataform, options, said):
    result = run(*options)
    assert (result.exit_code, said in result.stderr) == (2, True)
    assert dataform.posted("workflowInvocations") == []


@pytest.mark.parametrize(
    ("message", "role"),
    [(None, "dataform.editor"), ("Permission denied: missing actAs", "iam.serviceAccountUser")],
)
def test_a_refusal_names_the_role(run, dataform, message, role):
    dataform.fail(403, "workflowInvocations", message=message)
    result = run()
    assert (result.exit_code, f"roles/{role}" in result.stderr) == (3, True)


def test_variables_are_added_to_a_release_configs_own_settings(run, dataform):
    own = {"schemaSuffix": "prod", "vars": {"kept": "1"}}
    dataform.put(f"{PARENT}/releaseConfigs/prod", gitCommitish="v2", codeCompilationConfig=own)
    assert run("--release-config", "prod", "--var", "day=2").exit_code == 0
    assert dataform.posted("compilationResults") == [
        {"gitCommitish": "v2", "codeCompilationConfig": own | {"vars": {"kept": "1", "day": "2"}}}
    ]


def test_a_dropped_git_connection_is_retried_five_times_at_doubling_pauses(dataform):
    pauses = []
    dataform.fail(400, times=5, message=DROPPED)
    assert DataformRunner(pauses.append).compile(ORDER).endswith("/compilationResults/1")
    assert pauses == [2, 4, 8, 16, 32]
    dataform.fail(400, message=DROPPED)
    with pytest.raises(Unavailable, match=r"6 tries.*closed connection"):
        DataformRunner(pauses.append).compile(ORDER)
    assert len(dataform.requests) == 12


@pytest.mark.parametrize(
    "said",
    [
        "The git reference 'mian' could not be resolved.",
        "The git reference 'fix-connection' could not be resolved.",
        "Can't find package.json",
        "The access token for remote repository example.com/connections was rejected",
        "Compilation timed out. Reduce the complexity of your project.",
        "Compilation exceeded its allowed heap memory limits.",
    ],
)
def test_a_lasting_cause_is_not_retried(dataform, said):
    dataform.fail(400, message=said)
    with pytest.raises(BadInput, match=said):
        DataformRunner(pytest.fail).compile(ORDER)


def test_a_remotes_name_does_not_make_a_cause_lasting(dataform):
    dataform.fail(400, times=1, message="Error during remote operation on 'tokens'.")
    assert DataformRunner(lambda _: None).compile(ORDER).endswith("/compilationResults/1")


def test_a_declared_source_stands_for_the_actions_that_read_it(run, dataform):
    actions = dataform.created["compilationResults"]["actions"]
    actions[0]["relation"]["dependencyTargets"] = [target("acme.raw.sales")]
    actions += [{"target": target(f"acme.raw.{n}"), "declaration": {}} for n in ("sales", "idle")]
    assert "--dependents alone" in run("--target", "raw.sales").stderr
    assert "no action reads it" in run("--target", "idle", "--dependents").stderr
    assert run("--target", "raw.sales", "--dependents").exit_code == 0
    (invocation,) = dataform.posted("workflowInvocations")
    assert invocation["invocationConfig"]["includedTargets"] == [target(ORDERS)]


def test_an_invocation_whose_reply_is_lost_is_found_and_not_started_again(dataform):
    dataform.put(f"{PARENT}/workflowInvocations/other", compilationResult="compilationResults/11")
    operator = DataformRunner(lambda _: None)
    compilation = operator.compile(ORDER)
    dataform.fail(503, "workflowInvocations", times=1, applied=True)
    assert operator.invoke(ORDER, compilation) == f"{PARENT}/workflowInvocations/2"
    dataform.fail(503, "workflowInvocations", times=1)
    with pytest.raises(Unavailable, match="not asked for again"):
        operator.invoke(ORDER, operator.compile(ORDER))
    assert len(dataform.posted("workflowInvocations")) == 2


def test_waiting_shows_progress_once_for_each_change_and_gives_up_in_time(
    dataform, capsys, monkeypatch
):
    pauses = []
    monkeypatch.setattr("tenacity.time", SimpleNamespace(monotonic=lambda: sum(pauses)))
    name = f"{PARENT}/workflowInvocations/slow"
    actions = [{"target": target(ORDERS), "state": "RUNNING"}, {"target": target(REVENUE)}]
    dataform.put(name, actions, state="RUNNING")
    with pytest.raises(Unavailable, match="may still be running"):
        DataformRunner(pauses.append).wait(name, timedelta(seconds=30))
    assert pauses == [0.5, 1, 2, 4, 8, 10, 10]
    assert capsys.readouterr().err == "RUNNING: 1 pending, 1 running.\n"

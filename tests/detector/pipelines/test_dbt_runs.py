"""What real dbt's artifacts mean, in whatever order the runs arrive."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest

from tablewatch.config import Rulebook
from tablewatch.config.reader import parse_config
from tablewatch.names import TableName
from tablewatch_detector import pipelines
from tablewatch_detector.pipelines import Runs
from tablewatch_detector.pipelines.ingest import DbtResults
from tests.support.dbt import BOARD, ORDERS, PIPELINE, REVENUE, UNIQUE, VALUES, artifact, write_run

START = datetime(2026, 3, 2, tzinfo=UTC)
NOW = START + timedelta(days=1)


class Project:
    def __init__(self, directory):
        self.directory, self.hour, self.outcomes = directory, 0, []
        self.configure("")

    def configure(self, text):
        self.config = parse_config(f"watch: acme\n{text}".encode(), str(self.directory / "t.yaml"))

    def configure_manifest(self, run):
        path = self.directory / "production.json"
        at = START + timedelta(hours=self.hour, minutes=30)
        path.write_text(json.dumps(artifact(run, "manifest", at)))
        self.configure(f"lineage: {{dbt: {path}}}")

    def ran(self, *runs, **options):
        for run in runs:
            self.hour += 1
            at = START + timedelta(hours=self.hour)
            path = write_run(self.directory / "target", run, at, **options)
            self.outcomes += DbtResults(str(path), self.config).outcomes(path.read_bytes())
        return self

    def runs(self, outcomes=None):
        runs = Runs()
        for outcome in outcomes or self.outcomes:
            runs = runs.record(outcome, NOW).tidied(NOW)
        return runs

    def findings(self, outcomes=None, labels=None):
        found = pipelines.findings(self.runs(outcomes), Rulebook(self.config), UTC, labels)
        return {(each.table, each.check): each for each in found}

    def failing(self, outcomes=None):
        return {key for key, each in self.findings(outcomes).items() if each.status.is_problem}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def only(word, **changes):
    """An edit that keeps one result, and changes it."""

    def edit(document):
        kept = [each for each in document["results"] if word in each["unique_id"]]
        document["results"] = [each | changes for each in kept]

    return edit


def test_each_failed_test_is_a_check_on_its_table_in_a_persons_words(project):
    found = project.ran("failing").findings()
    skipped = "; skipped because of it: board, revenue"
    assert sorted(each.reason for each in found.values() if each.status.is_problem) == [
        f"customer_id in stg_orders has no match in stg_customers: 1 row{skipped}",
        f"order_id is not unique in stg_orders: 3 rows{skipped}",
        f"status in stg_orders has values other than placed, shipped: 1 row{skipped}",
    ]
    assert "from `acme`.`shop`.`stg_orders`\n" in found[ORDERS, UNIQUE].evidence
    assert (PIPELINE, "pipeline") not in found
    source = found["acme.raw.orders", "dbt:source_not_null_raw_orders_amount"]
    assert (source.status, source.reason) == ("OK", "amount is never null in orders")
    assert set(pipelines.holdups(project.runs())) == {(ORDERS, REVENUE), (ORDERS, BOARD)}


def test_without_a_manifest_the_sql_names_the_table(project):
    found = project.ran("failing", manifest=False, edit=only("unique")).findings()
    assert found[ORDERS, UNIQUE].reason == "order_id is not unique in stg_orders: 3 rows"


@pytest.mark.parametrize("run", ["ci_passing", "ci_tests_passing"])
@pytest.mark.parametrize("manifests", ["its own", "production's", "none"])
def test_a_pass_in_another_dataset_ends_nothing(project, run, manifests):
    if manifests == "production's":
        project.configure_manifest("passing")
    before = project.ran("failing", manifest=manifests == "its own").failing()
    project.ran(run, manifest=manifests == "its own")
    assert (ORDERS, UNIQUE) in before
    assert all(project.failing(order) == before for order in permutations(project.outcomes))
    project.ran("passing", manifest=manifests == "its own")
    assert all(project.failing(order * 2) == set() for order in permutations(project.outcomes))


def test_results_without_sql_are_placed_by_the_models_of_their_run(project):
    def without_sql(document):
        document["results"] = [each | {"compiled_code": None} for each in document["results"]]

    project.configure_manifest("passing")
    project.ran("failing", "ci_passing", manifest=False, edit=without_sql)
    assert (ORDERS, UNIQUE) in project.failing()
    assert project.findings()["acme.ci.stg_orders", UNIQUE].status == "OK"


def test_a_model_built_in_another_dataset_ends_nothing(project):
    assert project.ran("model_error", "ci_passing").failing() == {(PIPELINE, "pipeline")}
    assert project.ran("values_mended").findings()[PIPELINE, "pipeline"].status == "OK"


def test_a_warning_is_still_a_failure_but_never_critical(project):
    project.configure("rules: [{match: acme.shop, tier: critical}]")
    first = project.ran("failing").findings()[ORDERS, UNIQUE]
    found = project.ran("warning").findings()[ORDERS, UNIQUE]
    assert (first.tier, found.tier, found.status) == ("critical", "warning", "FAILING")
    assert (found.since, found.reason.endswith("severity is warn)")) == (first.since, True)


@pytest.mark.parametrize("flag", [{"empty": True}, {"sample": {"start": "a", "end": "b"}}])
def test_a_pass_on_no_rows_or_a_sample_ends_nothing(project, flag):
    before = project.ran("failing", "model_error").failing()
    assert project.ran("passing", edit=lambda d: d["args"].update(flag)).failing() == before


def test_a_test_that_could_not_run_says_so(project):
    broken = only("unique", status="error", failures=None, message="Access Denied")
    assert project.ran("failing", edit=broken).findings()[ORDERS, UNIQUE].reason == (
        "could not test whether order_id is unique in stg_orders: Access Denied"
    )


def test_reused_ends_the_failure_of_a_model_and_of_a_test(project):
    project.ran("model_error").ran("values_mended", edit=only("shop.revenue", status="reused"))
    assert project.findings()[PIPELINE, "pipeline"].status == "OK"
    project.ran("failing").ran("passing", edit=only("unique", status="reused"))
    assert project.findings()[ORDERS, UNIQUE].status == "OK"


@pytest.mark.parametrize("configured", [False, True])
def test_an_edited_test_has_a_new_id_and_the_old_one_is_retired(project, configured):
    project.ran("failing")
    if configured:
        project.configure_manifest("values_mended")
    found = project.ran("values_mended", manifest=not configured).findings()
    assert (ORDERS, VALUES) not in found
    assert found[ORDERS, f"{VALUES}__returned"].status == "OK"


def test_a_removed_model_is_retired_but_not_by_a_branch_that_lacks_it(project):
    assert project.ran("model_error", "ci_model_removed").failing() == {(PIPELINE, "pipeline")}
    assert (PIPELINE, "pipeline") not in project.ran("model_removed").findings()


def test_a_removed_test_that_was_passing_is_forgotten(project):
    key = (REVENUE, "dbt:revenue_is_not_negative")
    assert key in project.ran("passing").findings()
    assert key not in project.ran("model_removed").findings()


def test_a_manifest_older_than_the_failed_test_does_not_retire_it(project):
    project.configure_manifest("values_mended")
    project.ran("failing").ran("passing", manifest=False, edit=only("model.shop.stg_customers"))
    assert (ORDERS, VALUES) in project.failing()


def test_a_test_has_its_tables_tier_and_owner_and_those_of_a_rule_for_its_pipeline(project):
    labels = {TableName.parse(ORDERS): {"tablewatch_tier": "info", "tablewatch_owner": "sales"}}
    found = project.ran("failing").findings(labels=labels)[ORDERS, UNIQUE]
    assert (found.tier, found.owner) == ("info", "sales")
    project.configure(f"rules: [{{match: {PIPELINE}, tier: critical, owner: platform}}]")
    found = project.findings(labels=labels)[ORDERS, UNIQUE]
    assert (found.tier, found.owner) == ("critical", "sales; platform")
    project.configure("ignore: [acme.dbt]")
    assert project.findings() == {}


def test_a_test_on_an_ignored_table_that_stops_the_run_fails_the_pipeline(project):
    project.configure(f"ignore: [{ORDERS}]")
    assert project.ran("failing").failing() == {(PIPELINE, "pipeline")}
    assert project.ran("passing").failing() == set()


def test_a_failed_test_is_kept_for_ever_and_a_passing_one_for_35_days(project):
    runs = project.ran("failing").runs().tidied(NOW + timedelta(days=90))
    assert (len(runs.tests), len(runs.open_failures())) == (3, 3)


@pytest.mark.parametrize("tables", [(ORDERS,), ()])
def test_a_test_that_the_last_release_stored_as_a_step_stays_in_that_incident(project, tables):
    [outcome] = project.ran("failing", edit=only("unique")).outcomes
    step = replace(outcome.actions[0], test=None, tables=tables)
    project.outcomes = [replace(outcome, actions=(step,), datasets=(), listing=None)]
    assert project.ran("failing", edit=only("unique")).failing() == {(PIPELINE, "pipeline")}
    assert project.ran("passing").findings()[PIPELINE, "pipeline"].status == "OK"


def with_config(word, **config):
    """An edit of a manifest that changes the config of the tests with a word in their ID."""

    def edit(document):
        for key, node in document["nodes"].items():
            if key.startswith("test.") and word in key:
                node["config"] |= config

    return edit


def test_a_tests_own_meta_sets_its_tier_and_runbook_and_adds_its_owner(project):
    project.configure("rules: [{match: acme.shop, owner: shop, tier: critical}]")
    meta = {"owner": "ana", "tablewatch": {"tier": "info", "runbook": "https://example.com/ids"}}
    found = project.ran("failing", edit_manifest=with_config("unique", meta=meta)).findings()
    assert [
        (f.tier, f.owner, f.runbook) for f in (found[ORDERS, UNIQUE], found[ORDERS, VALUES])
    ] == [
        ("info", "ana; shop", "https://example.com/ids"),
        ("critical", "shop", None),
    ]


def test_a_hook_that_passes_on_another_target_ends_nothing(project):
    def hook(status):
        result = {"unique_id": "operation.shop.shop-on-run-end-0", "status": status}
        return lambda document: document["results"].append(result)

    project.ran("passing", edit=hook("error")).ran("ci_passing", edit=hook("success"))
    assert project.failing() == {(PIPELINE, "pipeline")}
    assert project.ran("passing", edit=hook("success")).failing() == set()


def test_a_pass_on_an_unknown_table_of_another_target_ends_nothing(project):
    def without_sql(document):
        results = [r for r in document["results"] if r["unique_id"] != "model.shop.stg_orders"]
        document["results"] = [each | {"compiled_code": None} for each in results]

    project.configure_manifest("passing")
    before = project.ran("failing").failing()
    assert project.ran("ci_passing", edit=without_sql, manifest=False).failing() == before


@pytest.mark.parametrize("manifest", [True, False])
def test_a_deferred_table_joined_to_one_that_ci_built_ends_nothing(project, manifest):
    def deferred(document):
        words = ("relationships", "model.shop.stg_customers")
        kept = [r for r in document["results"] if any(word in r["unique_id"] for word in words)]
        text = json.dumps(kept).replace("`ci`.`stg_orders`", "`shop`.`stg_orders`")
        document["results"] = json.loads(text)

    project.configure_manifest("passing")
    before = project.ran("failing").failing()
    assert project.ran("ci_passing", edit=deferred, manifest=manifest).failing() == before


def test_a_test_that_dbt_disabled_is_retired(project):
    project.ran("failing").ran("warning", edit_manifest=with_config("accepted", enabled=False))
    assert (ORDERS, VALUES) not in project.findings()
    assert (ORDERS, UNIQUE) in project.failing()


def test_a_test_that_was_edited_to_read_another_table_is_retired_on_the_old_one(project):
    project.ran("passing", edit=only("not_negative", status="fail", failures=1))
    assert [table for table, _ in project.failing()] == [REVENUE]
    edited = only("not_negative", compiled_code=f"select 1 from `{BOARD}`")
    assert project.ran("ci_passing", edit=edited).failing() != set()
    assert project.ran("passing", edit=edited).failing() == set()


def test_a_result_that_cannot_be_read_costs_only_itself(project, caplog):
    project.ran("failing", edit=lambda document: document["results"].insert(0, {"status": "pass"}))
    assert (ORDERS, UNIQUE) in project.failing()
    assert "results.0." in caplog.text

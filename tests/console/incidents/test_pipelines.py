"""A failed pipeline is worked like a table."""

import json
import shlex

import pytest

from tests.console.incidents.rig import BOARD, PIPELINE, REPOSITORY, REVENUE
from tests.support.servers.dataform import target

WHY = ("--for", "2h", "--reason", "migration")


@pytest.fixture(autouse=True)
def scanned(shop):
    shop.trade()
    shop.scan()


def test_the_command_in_its_alert_stops_the_reminders(shop, dataform):
    alert = shop.nightly(dataform, "FAILED")[0]
    command = alert.plain_text.partition("reminders: tablewatch ")[2].splitlines()[0]
    assert shop.scan("5h")
    assert f"Acknowledged {PIPELINE}" in shop.ok(*shlex.split(command))
    assert shop.scan("5h") == []


@pytest.mark.parametrize("typed", [PIPELINE, "nightly", "acme.dataform.warehouse/*"])
def test_it_can_be_silenced(shop, dataform, typed):
    shop.nightly(dataform, "FAILED")
    shop.nightly(dataform, "SUCCEEDED")
    assert "warning" not in shop.ok("silence", typed, *WHY)
    assert shop.nightly(dataform, "FAILED") == []
    assert PIPELINE in shop.scan("2h")[0].plain_text


def test_its_failure_can_be_accepted(shop, rig, dataform):
    shop.nightly(dataform, "FAILED")
    assert "Told slack:#alerts" in shop.ok("accept", "nightly", "--reason", "retired")
    assert rig.rows("incident", "list") == []
    assert "accept: accepted its failure, with no later run" in shop.steps("nightly")


def test_the_owners_of_what_it_held_up_are_warned(shop, dataform):
    shop.nightly(dataform, "FAILED")
    shop.ok("incident", "notify", "nightly")
    warning = next(m.plain_text for m in shop.news() if m.channel == "finance")
    assert (BOARD in warning, "Division by zero" in warning) == (True, False)


def test_a_rerun_finds_its_repository_and_starts_at_what_failed(shop, dataform):
    shop.nightly(dataform, "FAILED")
    dataform.builds(REVENUE, BOARD)
    said = shop.ok("incident", "rerun", "nightly", "--yes")
    assert (f"Started {REPOSITORY}/" in said, f"OK {REVENUE} freshness" in said) == (True, True)
    (invocation,) = dataform.posted("workflowInvocations")
    assert invocation["invocationConfig"]["includedTargets"] == [target(REVENUE)]
    assert "Division by zero" in shop.ok("incident", "show", "nightly")


def test_a_tables_rerun_finds_the_repository_that_built_it(shop, dataform):
    shop.nightly(dataform, "SUCCEEDED")
    shop.report()
    dataform.builds(REVENUE, BOARD)
    assert "give its location with --region" in shop.refused("incident", "rerun", "revenue", "-y")
    said = shop.ok("incident", "rerun", "revenue", "-y", "--region", "europe-west1")
    assert f"Started {REPOSITORY}/" in said


def test_what_needs_rows_refuses_it(shop, dataform):
    shop.nightly(dataform, "FAILED")
    assert "is a pipeline" in shop.refused("gate", "nightly")
    assert "is a pipeline" in shop.refused("incident", "quarantine", "nightly", "--from", "today")


def test_a_failed_assertion_alerts_on_its_table_and_its_next_pass_ends_it_at_once(shop, dataform):
    source, check = f"{REPOSITORY}/compilationResults/c", target("acme.checks.positive")
    compiled = [{"target": check, "assertion": {"parentAction": target(REVENUE)}}]
    dataform.put(source, compiled, createTime="2026-01-01T00:00:00Z")

    def asserted(state):
        entry = shop.logged_run(dataform, state)
        run = json.loads(entry)["jsonPayload"]["workflowInvocationId"]
        actions = [{"target": check, "state": state}]
        dataform.put(
            f"{REPOSITORY}/workflowInvocations/{run}", actions, resolvedCompilationResult=source
        )
        return shop.deliver(entry)[0].plain_text

    assert "revenue fails the assertion positive" in asserted("FAILED")
    shop.rig.clock.advance("1m")
    assert "recovered" in asserted("SUCCEEDED")

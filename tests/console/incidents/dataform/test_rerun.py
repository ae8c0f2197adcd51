import pytest

from tablewatch_console.commands.respond.incident import rerunning
from tablewatch_console.incidents.dataform.runs import DataformRunner
from tests.console.incidents.rig import BOARD, RAW, REVENUE
from tests.support.servers.dataform import target

RERUN = ("incident", "rerun", "revenue", "--repository", "acme/eu/warehouse")
CHECK = (
    f"checks: [{{table: {REVENUE}, date_column: day, reconcile: {{source: {RAW}, sum: amount}}}}]"
)


@pytest.fixture(autouse=True)
def incident(shop, dataform):
    shop.trade()
    shop.build(doubling=2)
    shop.scan()
    dataform.builds(REVENUE, BOARD)
    opened = shop.report()
    shop.ok("incident", "quarantine", opened)
    dataform.requests.clear()  # The scan has looked for repositories.
    return opened


def is_quarantined(rig):
    return any(row["quarantined"] for row in rig.rows("incident", "list"))


def test_it_saves_evidence_runs_the_window_checks_and_then_lifts(shop, rig, dataform, incident):
    shop.configure(CHECK)
    dataform.on_run = shop.build
    shop.ok(*RERUN, "--yes")
    assert dataform.posted("compilationResults")[0]["codeCompilationConfig"]["vars"] == {
        "start_date": shop.day(2),
        "end_date": shop.day(2),
        "start_time": f"{shop.day(2)} 00:00:00+00:00",
        "end_time": f"{shop.day(1)} 00:00:00+00:00",
    }
    assert [each["invocationConfig"] for each in dataform.posted("workflowInvocations")] == [
        {"includedTargets": [target(REVENUE)], "transitiveDependentsIncluded": True}
    ]
    steps = rig.rows("incident", "show", incident)[-5:]
    beginnings = ["saved the evidence", "rerun started", "rerun SUCCEEDED", "after the", "lifted"]
    assert all(map(str.startswith, [step["what"] for step in steps], beginnings)), steps
    assert "\n5. " in steps[0]["evidence"]
    assert not is_quarantined(rig)


def test_nothing_runs_without_a_yes(shop, dataform, monkeypatch):
    assert "add --yes" in shop.refused(*RERUN)
    monkeypatch.setattr(rerunning, "can_ask", lambda: True)
    assert "Nothing was run" in shop.ok(*RERUN, input="n\n")
    assert dataform.requests == []


def test_a_failed_run_keeps_the_quarantine(shop, rig, dataform, incident):
    dataform.builds(REVENUE, failing={REVENUE: "Unrecognized name: amont"})
    assert (rig.cli(*RERUN, "-y").exit_code, is_quarantined(rig)) == (1, True)
    assert "amont" in rig.rows("incident", "show", incident)[-1]["evidence"]


@pytest.mark.parametrize(
    ("check", "repairs", "code", "said"),
    [
        (CHECK, False, 1, "the checks found problems (reconcile)"),
        ("", True, 3, "no check under `checks` reads the rows"),
        (CHECK.replace("day,", "day, window: 1d,"), True, 3, "no check's window takes in"),
    ],
)
def test_the_quarantine_stays_unless_a_check_vouches_for_it(
    shop, rig, dataform, check, repairs, code, said
):
    shop.configure(check)
    dataform.on_run = lambda: shop.build(None if repairs else 2)
    result = rig.cli(*RERUN, "-y")
    assert (result.exit_code, is_quarantined(rig)) == (code, True)
    assert said in result.output.replace("The ", "the ").replace("No ", "no ")


def test_a_rerun_of_other_days_lifts_nothing(shop, rig, dataform):
    shop.configure(CHECK)
    dataform.on_run = shop.build
    assert (rig.cli(*RERUN, "-y", "--from", "yesterday").exit_code, is_quarantined(rig)) == (
        3,
        True,
    )


def test_without_a_known_repository_it_asks_for_one(shop):
    assert "--repository" in shop.refused("incident", "rerun", "revenue", "-y")


def test_ctrl_c_says_that_the_run_goes_on_and_is_on_record(shop, rig, monkeypatch, incident):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(DataformRunner, "invocation", interrupt)
    result = rig.cli(*RERUN, "-y")
    assert (result.exit_code, "workflowInvocations/2 goes on" in result.stderr) == (130, True)
    assert shop.steps(incident)[-1].startswith("note: rerun interrupted")
    assert is_quarantined(rig)

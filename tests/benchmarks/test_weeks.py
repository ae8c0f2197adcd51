"""The five-weeks benchmark passes a fault that is reported, and fails each of its targets."""

from dataclasses import replace
from datetime import timedelta

from benchmarks.weeks.faults import Effect, Fault
from benchmarks.weeks.playing import CONFIG, play
from benchmarks.weeks.score import score
from benchmarks.weeks.tables import START
from tablewatch.messages.findings import Event, Tier
from tablewatch_notifier.api import AlertRow, Form, News
from tablewatch_statuslog.api import LogRow

HOUR = timedelta(hours=1)


def dropped_column(table):
    return Fault("dropped", table, Effect.COLUMN_DROPPED, "schema", START, 9 * HOUR, 2 * HOUR)


def test_a_fault_that_the_pipeline_does_not_report_fails_the_run():
    seen, unseen = dropped_column("shopify.order"), dropped_column("app.events")
    config = CONFIG + "  - {match: acme.app, schema: off}\n"

    result = play(1, [seen, unseen], hours=2, config=config)

    assert [delay is not None for _, delay in result.delays] == [True, False]
    assert (result.in_time, result.alerts, result.needless, result.pings) == (1, 1, [], 1)
    assert not result.passed


def test_a_late_alert_a_needless_one_and_a_false_recovery_each_fail_the_run():
    fault = replace(dropped_column("app.events"), began=START, repaired=START + 9 * HOUR)
    about = {"table_name": "acme.app.events", "check_name": "schema", "incident_id": "1"}
    times = {"happened_at": START, "noticed_at": START + HOUR}
    opening = LogRow(**about, **times, event=Event.FAILING, tier=Tier.WARNING, reason="")
    ending = replace(opening, event=Event.FIXED, opened_as=Event.FAILING)
    alert = AlertRow(
        **about, recorded_at=START + HOUR, destination="slack:#a", outcome="sent", news=News.OPENED
    )
    other = {"table_name": "acme.ads.spend", "incident_id": "2"}

    def passes(alerts, log):
        return score([fault], alerts, log, []).passed

    assert passes([alert], [opening, replace(ending, noticed_at=START + 9 * HOUR)])
    assert not passes([replace(alert, recorded_at=START + 3 * HOUR)], [opening])
    assert not passes([alert], [opening, ending])
    needless = replace(alert, **other, delivery_id="2")
    assert not passes([alert, needless], [opening, replace(opening, **other)])
    digest = replace(needless, form=Form.DIGEST)
    assert not passes([alert, digest], [opening, replace(opening, **other)])
    earlier = replace(opening, noticed_at=START - 50 * HOUR)
    assert not passes([alert], [earlier])
    assert passes([replace(alert, news=News.RENEWED)], [earlier])

"""One alert for one cause."""

from dataclasses import replace
from datetime import timedelta

from tablewatch.messages.commands import Report, Window
from tablewatch.messages.findings import Affected, Impact, Tier
from tablewatch_notifier.state.tables import ALERT_HISTORY
from tests.support.servers.receiver import PagerDuty
from tests.support.stages import LONG_AGO, found, fresh, stale

MART = Affected(table="p.marts.revenue", tier=Tier.CRITICAL, owner="finance", others=2)
SOURCE = stale(
    "source",
    "critical",
    impact=Impact(tables=40, broken=30, dashboards=1, affected=(MART,)),
    triage="it did not run",
)
BELOW = [stale(f"t{n}", "critical", cause="p.d.source") for n in range(30)]


def test_a_source_and_thirty_tables_below_it_are_one_alert_that_leads_with_the_source(stages):
    (alert,) = stages.scan(SOURCE, *BELOW)
    assert alert.text.startswith("🔴 source has stopped loading — Silent for 3 days")
    assert alert.plain_text.count("Silent for") == 1
    assert "40 tables and 1 dashboard downstream in all; 30 already stale" in alert.plain_text
    assert "Cause\nit did not run." in alert.plain_text
    assert len(stages.log()) == 31


def test_an_owner_downstream_hears_that_their_table_is_affected_and_since_when(stages):
    stages.configure("routes: [{owners: finance, slack: finance}, {owners: ads, slack: ads}]")
    (alert,) = stages.scan(SOURCE)
    assert alert.channel == "finance"
    since = "Affected\np.marts.revenue (finance) and 2 more; "
    assert since in alert.plain_text
    assert "Since Sun 1 Mar 12:00 UTC." in alert.plain_text
    assert [reply.channel for reply in stages.scan(fresh("source", stages.now))] == ["finance"]


def test_a_table_that_follows_later_joins_the_thread_and_only_the_cause_reminds(stages):
    (alert,) = stages.scan(SOURCE)
    (reply,) = stages.scan(SOURCE, BELOW[0])
    assert reply.thread_ts == alert.ts
    assert "Same cause: t0 has stopped loading" in reply.text
    (reminder,) = stages.wake(hours=5)
    assert "Still open: source has stopped loading" in reminder.text


def test_a_table_that_has_not_caught_up_gets_an_alert_of_its_own(stages):
    (alert,) = stages.scan(SOURCE, *BELOW[:2])
    mended = [fresh("source", stages.now), fresh("t1", stages.now)]
    (recovery,) = stages.scan(*mended, BELOW[0])
    assert "source recovered" in recovery.text
    assert "Also ended downstream: p.d.t1." in recovery.plain_text
    assert stages.wake(hours=7) == []
    (own,) = stages.scan(*mended, stale("t0", "critical"))
    assert (own.thread_ts, "Still open: t0 has" in own.text) == (None, True)
    assert stages.scan(*mended, stale("t0", "critical")) == []
    (reply,) = stages.scan(*mended, fresh("t0", stages.now))
    assert reply.thread_ts == own.ts != alert.ts


def test_only_the_cause_pages(stages, monkeypatch):
    with PagerDuty() as pagerduty:
        monkeypatch.setenv("PAGERDUTY_EVENTS_URL", pagerduty.enqueue_url)
        monkeypatch.setenv("PAGER_KEY", "a" * 32)
        stages.configure("routes: [{pagerduty: PAGER_KEY}]")
        stages.scan(SOURCE, *BELOW[:10])
        stages.scan(SOURCE, *BELOW)
        assert len(pagerduty.requests) == 1


def test_a_table_is_still_announced_where_its_cause_is_not(stages):
    stages.configure("routes: [{tables: p.d.t0, slack: mine}]")
    (alert,) = stages.scan(stale("source"), BELOW[0])
    assert "It began upstream, at p.d.source." in alert.plain_text


def test_a_cause_that_is_deleted_while_stale_leaves_the_reminding_to_those_below(stages):
    stages.scan(SOURCE, BELOW[0])
    stages.scan(found("source", "GONE", "critical"), BELOW[0])
    assert "Still open: t0 has stopped loading" in stages.wake(hours=5)[0].text


def test_a_mended_cause_holds_back_the_pages_of_those_below_for_two_days(stages, monkeypatch):
    with PagerDuty() as pagerduty:
        monkeypatch.setenv("PAGERDUTY_EVENTS_URL", pagerduty.enqueue_url)
        monkeypatch.setenv("PAGER_KEY", "a" * 32)
        stages.configure("routes: [{pagerduty: PAGER_KEY}]")
        stages.scan(SOURCE, BELOW[0])
        stages.scan(fresh("source", stages.now), BELOW[0])
        stages.wake(hours=7)
        stages.wake(hours=40)
        assert len(pagerduty.requests) == 2
        stages.wake(hours=1)
        assert len(pagerduty.requests) == 3


def test_a_mended_cause_does_not_speak_for_ever_for_a_table_that_cannot_be_read(stages):
    stages.scan(SOURCE, BELOW[0])
    stages.scan(fresh("source", stages.now), found("t0", "UNKNOWN", "critical"))
    assert "Still open: t0 has stopped loading" in stages.wake(hours=48)[0].text


def test_a_wrong_number_reported_on_the_source_is_not_taken_for_the_cause(stages):
    (alert,) = stages.scan(SOURCE)
    window = Window(LONG_AGO, stages.now)
    report = stages.command(Report, incident_id="r", table=SOURCE.table, window=window, claim="low")
    stages.notify(stages.record([report]))
    (reply,) = stages.scan(SOURCE, BELOW[0])
    assert reply.thread_ts == alert.ts


def test_only_the_cause_pages_in_the_info_tier_too(stages, monkeypatch):
    with PagerDuty() as pagerduty:
        monkeypatch.setenv("PAGERDUTY_EVENTS_URL", pagerduty.enqueue_url)
        monkeypatch.setenv("PAGER_KEY", "a" * 32)
        stages.configure("routes: [{tiers: info, pagerduty: PAGER_KEY}]")
        stages.scan(stale("source", "info"), stale("below", "info", cause="p.d.source"))
    assert [event["payload"]["source"] for event in pagerduty.events] == ["p.d.source"]


def test_a_table_with_two_owners_is_listed_once(stages):
    both = tuple(Affected(table="p.d.mart", tier=Tier.WARNING, owner=each) for each in "ab")
    (alert,) = stages.scan(stale("raw", impact=Impact(tables=1, affected=both)))
    assert "Affected\np.d.mart (a, b). " in alert.plain_text


def test_the_open_incident_stays_the_cause_although_an_ended_one_has_a_later_date(stages):
    stages.wait(minutes=10)
    (first,) = stages.record(stages.findings(SOURCE))
    future = replace(first.open[0], noticed_at=stages.now + timedelta(days=30))
    stages.notify([replace(first, open=(future,))])
    stages.scan(fresh("source", stages.now))
    stages.scan(SOURCE, BELOW[0])
    stages.wake(hours=49)
    reminded = [row.table_name for row in stages.rows(ALERT_HISTORY) if row.news == "reminder"]
    assert reminded == ["p.d.source"]

"""Who is told what, and when."""

from dataclasses import replace
from datetime import timedelta

import pytest
from flask import Flask

from tablewatch.messages import events
from tablewatch_notifier.state.tables import ALERT_HISTORY, OUTBOX, TRACKED
from tablewatch_sandbox.serving import serve
from tests.support.stages import found, fresh, stale


def test_a_scans_news_is_one_summary_with_the_worst_tier_first(stages):
    (message,) = stages.scan(
        stale("a"), stale("z", "critical", owner="finance", runbook="https://example.com/run")
    )
    text = message.plain_text
    assert "🔴 z and a have stopped loading" in text
    assert text.index("p.d.z") < text.index("p.d.a")
    assert "Silent for 3 days; expected at least every 2 days." in text
    assert "Owner: finance" in text
    assert "d=d&amp;t=z&amp;page=table|p.d.z>" in str(message.blocks)
    assert "<https://example.com/run|Runbook>" in str(message.blocks)


def test_nothing_new_means_no_message(stages):
    assert stages.scan(fresh("a", stages.now)) == []
    stages.scan(stale("a"))
    stages.wait(days=3)
    assert stages.scan(stale("a")) == stages.wake(hours=12) == []


def test_a_recovery_goes_in_the_thread_and_the_alert_shows_what_is_still_open(stages):
    (alert,) = stages.scan(stale("a"), stale("b"))
    stages.wait(hours=5)
    a = fresh("a", stages.now)
    (reply,) = stages.scan(a, stale("b"))
    assert reply.thread_ts == alert.ts
    assert "The outage lasted 1 day 5 h (3 days 5 h without a write)" in reply.plain_text
    assert "1 of 2 still open" in alert.plain_text
    stages.scan(a, fresh("b", stages.now))
    assert "Resolved: a and b have stopped loading" in alert.plain_text


def test_the_history_says_what_went_where(stages):
    stages.configure('routes: [{slack: alerts, email: "a@example.com"}]')
    stages.scan(stale("a"))
    stages.scan(fresh("a", stages.now))
    assert sorted(
        (r.destination, r.news, r.table_name, r.outcome) for r in stages.rows(ALERT_HISTORY)
    ) == [
        (destination, news, "p.d.a", "sent")
        for destination in ("email:a@example.com", "slack:#alerts")
        for news in ("ended", "opened")
    ]


def test_every_matching_route_gets_its_tables_and_a_shared_destination_gets_them_once(stages):
    stages.configure(
        """routes:
  - {tiers: critical, slack: "#all"}
  - {tiers: [critical, warning], slack: All}
  - {tables: p.d.b, slack: "#b"}
  - {owners: Finance, slack: "#finance"}"""
    )
    messages = stages.scan(stale("a", "critical", owner="finance"), stale("b"))
    assert sorted((m.channel, [t for t in "ab" if f"p.d.{t}" in m.text]) for m in messages) == [
        ("all", ["a", "b"]),
        ("b", ["b"]),
        ("finance", ["a"]),
    ]


def test_only_critical_alerts_mention_and_remind(stages):
    stages.configure("routes: [{slack: alerts, mention: ['@here', S012ONCALL]}]")
    (quiet,) = stages.scan(stale("a"))
    (loud,) = stages.scan(stale("a"), stale("b", "critical"))
    assert "<!" not in quiet.text
    assert loud.text.startswith("<!here> <!subteam^S012ONCALL>")
    assert stages.wake(hours=3, minutes=59) == []
    (reminder,) = stages.wake(minutes=1)
    assert reminder.thread_ts == loud.ts
    assert "Still open" in reminder.text
    assert "p.d.a" not in reminder.plain_text
    assert stages.wake(minutes=5) == []


def test_reminders_that_are_nearly_due_share_one_email(stages):
    stages.configure("routes: [{email: a@example.com}]")
    stages.scan(stale("a", "critical"))
    stages.wait(hours=1)
    stages.scan(stale("a", "critical"), stale("b", "critical"))
    for _ in range(5):
        stages.wake(hours=1)
    assert len(stages.mailbox.messages) == 3
    assert "Still open: a and b have stopped loading" in stages.mailbox.messages[-1].subject


def test_a_rise_in_tier_is_news_and_a_fall_is_not(stages):
    stages.configure("routes: [{slack: all}, {tiers: critical, slack: urgent}]")
    (alert,) = stages.scan(stale("a"))
    risen = {message.channel: message for message in stages.scan(stale("a", "critical"))}
    assert risen["all"].thread_ts == alert.ts
    assert "Now critical: a has stopped loading" in risen["all"].plain_text
    assert risen["urgent"].thread_ts is None
    assert stages.scan(stale("a", "info")) == stages.scan(stale("a", "critical")) == []


def test_whoever_heard_of_it_hears_how_it_ended_and_nobody_else(stages):
    stages.scan(stale("a"))
    stages.configure("routes: [{slack: other}]")
    assert [message.channel for message in stages.scan(fresh("a", stages.now))] == ["alerts"]


@pytest.mark.parametrize(
    ("after", "words"),
    [
        ([], "a is no longer watched"),
        ([found("a", "GONE")], "a was deleted"),
        ([replace(stale("a"), status=found("a", "OK").status)], "not repaired"),
    ],
)
def test_an_ending_that_is_no_recovery_is_not_called_one(stages, after, words):
    stages.scan(stale("a"))
    (reply,) = stages.scan(*after)
    assert words in reply.plain_text
    assert "recovered" not in reply.plain_text


def test_the_info_tier_waits_for_the_digest_which_lists_what_is_open_in_every_tier(stages):
    stages.configure("timezone: Europe/Berlin\nroutes: [{tiers: info, slack: digest}]")
    assert stages.scan(stale("a", "info"), stale("b")) == []
    assert stages.wake(hours=19, minutes=58) == []
    (digest,) = stages.wake(minutes=1)
    assert stages.now.hour == 8  # Nine in Berlin.
    assert "Daily digest: a has stopped loading" in digest.plain_text
    assert "p.d.b" in digest.plain_text
    assert stages.scan(fresh("a", stages.now, "info"), stale("b")) == []
    (next_digest,) = stages.wake(days=1)
    assert "a recovered" in next_digest.plain_text
    assert stages.wake(days=1) == []


def test_a_table_that_flaps_is_announced_as_flapping_once_and_the_log_keeps_all(stages):
    titles = []
    for _ in range(6):
        stages.wait(hours=1)
        titles += [
            m.text
            for m in stages.scan(
                stale("a", written=stages.now - timedelta(minutes=30), since=stages.now)
            )
        ]
        titles += [m.text for m in stages.scan(fresh("a", stages.now))]
    assert [title.partition(" —")[0].split()[-1] for title in titles] == [
        "loading",
        "recovered",
    ] * 2 + ["flapping"]
    assert stages.events() == ["STALE", "FIXED"] * 6
    assert stages.wake(hours=5) == []
    (calm,) = stages.wake(hours=1)
    assert "Stopped flapping" in calm.plain_text


def test_a_flapping_table_that_stays_down_is_announced_again(stages):
    for _ in range(3):
        stages.scan(stale("a", written=stages.now, since=stages.now))
        stages.scan(fresh("a", stages.now))
    assert stages.scan(stale("a", written=stages.now, since=stages.now)) == []
    alert, reply = stages.wake(hours=6)
    assert "a has stopped loading" in alert.text
    assert "gone wrong again" in reply.plain_text


def test_a_lost_message_is_healed_by_the_next_scan(stages):
    stages.record(stages.findings(stale("a")))
    assert "a has stopped loading" in stages.scan(stale("a"))[0].text
    written = fresh("a", stages.now)
    stages.record(stages.findings(written))
    assert "a recovered" in stages.scan(written)[0].text


def test_an_old_message_replayed_a_week_late_says_nothing(stages):
    old = stages.record(stages.findings(stale("a")))
    stages.scan(fresh("a", stages.now))
    stages.wait(days=8)
    assert stages.notify(old + old) == []


def test_the_parts_of_a_scan_make_one_summary_in_any_order(stages, monkeypatch):
    monkeypatch.setattr(events, "PART_BYTES", 1)
    a, b, c = stages.record(stages.findings(stale("a"), stale("b"), stale("c")))
    assert stages.notify([c, a, c]) == stages.wake(minutes=9) == []
    assert stages.health().last_scan is None
    assert "3 tables in d have stopped loading" in stages.notify([b])[0].text
    assert stages.health().last_scan.stale == 3


def test_after_ten_minutes_what_has_come_is_sent_without_the_rest(stages, monkeypatch):
    monkeypatch.setattr(events, "PART_BYTES", 1)
    a, b, _ = stages.record(stages.findings(stale("a"), stale("b"), stale("c")))
    stages.notify([a, b])
    assert "a and b have stopped loading" in stages.wake(minutes=10)[0].text
    assert stages.health().last_scan is None
    (rest,) = stages.scan(*map(stale, "abcde"))
    assert "3 tables in d have stopped loading" in rest.text


def test_dormant_tables_are_counted_once_in_the_scans_one_message(stages):
    dormant = [found(f"old{n}", "DORMANT") for n in range(3000)]
    (message,) = stages.scan(stale("a"), *dormant)
    assert "3,000 tables had long been silent" in message.plain_text
    assert len(message.plain_text) < 600
    assert stages.scan(stale("a"), *dormant) == []


def test_finished_incidents_leave_the_working_state(stages):
    stages.scan(stale("a"))
    stages.scan(fresh("a", stages.now))
    stages.wake(hours=6)
    assert stages.rows(TRACKED) == stages.rows(OUTBOX) == []


def odd_load(since, **fields):
    return found("a", "FAILING", "info", "volume", learned=True, since=since, **fields)


def test_a_renewed_finding_waits_for_the_digests_hour(stages):
    stages.scan(odd_load(stages.now))
    assert len(stages.wake(hours=21)) == 1
    stages.wait(days=1, hours=17)
    assert stages.scan(odd_load(stages.now)) == []
    assert stages.now.hour == 2
    assert stages.wake(hours=6) == []
    (digest,) = stages.wake(hours=1)
    assert "Daily digest: a " in digest.plain_text


def test_a_finding_that_is_renewed_at_every_scan_still_gets_its_digests(stages):
    stages.wait(hours=22)
    sent = []
    for _ in range(4):
        sent.append(len(stages.scan(odd_load(stages.now))))
        stages.wait(days=1)
    assert sent == [0, 1, 0, 1]


def test_the_end_of_an_info_tables_flapping_waits_for_the_digests_hour(stages):
    stages.wait(hours=18)
    for _ in range(2):
        stages.scan(stale("a", "info", stages.now, since=stages.now))
        stages.scan(fresh("a", stages.now, "info"))
    stages.scan(stale("a", "info", stages.now, since=stages.now))
    assert "flapping" in stages.wake(hours=3)[0].plain_text
    stages.scan(fresh("a", stages.now, "info"))
    stages.wait(hours=20)
    stages.scan(stale("a", "info", stages.now, since=stages.now))
    stages.scan(fresh("a", stages.now, "info"))
    assert stages.wake(hours=4) == stages.wake(hours=3) == []
    assert "Stopped flapping" in stages.wake(hours=21)[0].plain_text


def test_a_finding_that_changes_at_each_scan_reaches_the_digest_although_a_webhook_has_it(
    stages, monkeypatch
):
    app = Flask("hook")
    app.post("/")(lambda: "ok")
    with serve(app) as url:
        monkeypatch.setenv("HOOK", f"{url}/")
        stages.configure('routes: [{slack: "#alerts", webhook: HOOK, tiers: [info]}]')
        stages.wait(seconds=5)
        for hour in range(25):
            stages.wait(minutes=59)
            stages.scan(found("a", "FAILING", "info", "not_null", reason=f"{hour} rows are NULL"))
    assert len(stages.slack.messages) == 1

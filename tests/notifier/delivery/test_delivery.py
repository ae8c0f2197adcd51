"""Destinations on a bad day."""

import json
import logging
import threading
from dataclasses import replace
from datetime import timedelta

import pytest

from tablewatch.budget import Budget
from tablewatch.state.store import UnknownOutcome
from tablewatch_notifier.channels import open_channel
from tablewatch_notifier.handler import Notifier
from tablewatch_notifier.planning.routing import Routing
from tablewatch_notifier.planning.upkeep import prune
from tablewatch_notifier.state.notifier import NotifierState
from tablewatch_notifier.state.tables import ALERT_HISTORY, OUTBOX, SCANS, TRACKED
from tablewatch_sandbox.serving import free_port
from tests.support.servers.receiver import PagerDuty, Receiver
from tests.support.stages import fresh, stale

POST = "chat.postMessage"
BOTH = "routes: [{email: a@example.com, slack: alerts}]"


def test_email_being_down_does_not_repeat_slack_and_is_made_up_later(stages, monkeypatch):
    stages.configure(BOTH)
    with monkeypatch.context() as down:
        down.setenv("SMTP_URL", f"smtp://127.0.0.1:{free_port()}")
        assert len(stages.scan(stale("a"))) == 1
        assert stages.wake(minutes=5) == []
        (pending,) = stages.health().pending
        assert (pending.destination, pending.waiting) == ("email:a@example.com", 1)
    assert stages.wake(minutes=5) == []
    assert (len(stages.mailbox.messages), stages.health().pending) == (1, ())


def test_slack_does_not_wait_for_a_mail_server_that_hangs(stages):
    stages.configure(BOTH)
    posted, order = threading.Event(), []

    def channels(destination):
        channel = open_channel(destination)
        send = channel.send

        def in_order(*arguments):
            if destination.startswith("email"):
                posted.wait(10)
            outcome = send(*arguments)
            order.append(destination)
            posted.set()
            return outcome

        channel.send = in_order
        return channel

    stages.notifier = Notifier(stages.source, stages.store, stages.clock, channels=channels)
    stages.scan(stale("a"))
    assert order == ["slack:#alerts", "email:a@example.com"]


def test_a_short_retry_after_is_waited_out(stages):
    stages.slack.faults.rate_limit(POST, retry_after=7)
    assert len(stages.scan(stale("a"))) == 1
    assert stages.slept == [7]


def test_a_long_retry_after_keeps_everything_back_until_it_has_passed(stages):
    stages.slack.faults.rate_limit(POST, retry_after=600)
    assert stages.scan(stale("a")) == stages.scan(stale("a"), stale("b")) == []
    assert stages.wake(minutes=8) == []
    assert stages.slack.calls.count(POST) == 1
    assert "a and b have stopped loading" in stages.wake(minutes=1)[0].text


@pytest.mark.parametrize("fault", ["hang_up", "server_error"])
def test_a_post_whose_answer_is_lost_is_found_and_not_repeated(stages, fault):
    getattr(stages.slack.faults, fault)(POST, times=None, posted=True)
    stages.slack.page_size = 1
    (alert,) = stages.scan(stale("a"))
    (reply,) = stages.scan(fresh("a", stages.now))
    assert reply.thread_ts == alert.ts
    assert (stages.wake(hours=1), stages.health().pending) == ([], ())


def test_a_post_that_is_not_found_is_repeated_only_well_after_its_claim(stages):
    stages.slack.faults.hang_up(POST, posted=False)
    assert stages.scan(stale("a")) == []
    assert "p.d.b" in stages.scan(stale("a"), stale("b"))[0].text
    assert stages.wake(minutes=3) == []
    assert len(stages.health().pending) == 1
    assert "p.d.a" in stages.wake(minutes=1)[0].text


def test_while_the_look_up_fails_nothing_is_repeated(stages):
    stages.slack.faults.hang_up(POST)
    stages.slack.faults.server_error("conversations.history", times=None)
    stages.scan(stale("a"))
    assert stages.wake(minutes=30) == []
    stages.slack.faults.clear()
    assert (stages.wake(minutes=5), stages.health().pending) == ([], ())


def test_without_the_scope_to_look_it_is_repeated_with_the_same_id(stages):
    stages.slack.scopes = {"chat:write"}
    stages.slack.faults.hang_up(POST)
    (first,) = stages.scan(stale("a"))
    (second,) = stages.wake(minutes=5)
    assert first.metadata == second.metadata


def test_an_email_that_may_have_arrived_is_repeated_with_the_same_message_id(stages):
    stages.configure("routes: [{email: a@example.com}]")
    stages.mailbox.hang_ups = 1
    stages.scan(stale("a"))
    stages.wake(minutes=5)
    stages.wake(minutes=5)
    first, second = stages.mailbox.messages
    assert first.message["Message-ID"] == second.message["Message-ID"]


def test_a_permanent_error_keeps_the_alert_and_is_reported_once_elsewhere(stages):
    stages.configure(BOTH)
    stages.slack.revoked = True
    for _ in range(3):
        stages.scan(stale("a"))
        stages.wake(hours=1)
    alert, report = stages.mailbox.messages
    assert "p.d.a" in alert.text
    assert "not reaching slack:#alerts: Slack answered token_revoked" in report.text
    assert [(p.permanent, p.waiting) for p in stages.health().pending] == [(True, 1)]
    assert [row.outcome for row in stages.rows(ALERT_HISTORY)].count("failed") == 1
    stages.slack.revoked = False
    assert "p.d.a" in stages.scan(stale("a"))[0].text
    assert stages.health().pending == ()


def test_a_refused_recipient_does_not_cost_the_others_their_email(stages):
    stages.configure("routes: [{email: [gone@example.com, a@example.com]}]")
    stages.mailbox.refused["gone@example.com"] = 550
    stages.scan(stale("a"))
    stages.scan(stale("a"))
    assert [list(mail.recipients) for mail in stages.mailbox.messages] == [["a@example.com"]] * 2
    assert "gone@example.com: the mail server answered 550" in stages.mailbox.messages[1].text


def test_passing_errors_are_reported_once_they_have_lasted_an_hour(stages):
    stages.configure(BOTH)
    stages.mailbox.refused["a@example.com"] = 451
    stages.scan(stale("a"))
    assert stages.wake(minutes=55) == []
    assert "not reaching email:a@example.com" in stages.wake(minutes=5)[0].plain_text
    assert stages.wake(hours=2) == []


def test_an_alert_that_never_arrived_is_dropped_with_its_recovery(stages):
    stages.slack.revoked = True
    stages.scan(stale("a"))
    stages.slack.revoked = False
    assert (stages.scan(fresh("a", stages.now)), stages.health().pending) == ([], ())


def test_a_failing_destination_that_no_route_names_is_given_up_after_a_day(stages):
    stages.scan(stale("a"))
    stages.slack.channel("alerts").archived = True
    stages.configure("routes: [{email: a@example.com}]")
    stages.scan(fresh("a", stages.now))
    assert len(stages.health().pending) == 1
    stages.wake(days=1)
    assert (stages.health().pending, stages.rows(TRACKED)) == ((), [])
    assert "abandoned" in [row.outcome for row in stages.rows(ALERT_HISTORY)]


def test_a_destination_that_took_a_message_today_is_not_given_up(stages):
    stages.scan(stale("a"))
    stages.slack.channel("alerts").archived = True
    stages.configure("routes: [{email: a@example.com}]")
    stages.scan(fresh("a", stages.now))
    stages.wake(hours=23)
    state = NotifierState.read(stages.store, Budget())
    ((key, row),) = state.tracked.items()
    routing, later = Routing.of(stages.source.current()), stages.now + timedelta(hours=2)
    failure = replace(state.memo.troubles["slack:#alerts"], retry_at=later)
    state = replace(state, memo=replace(state.memo, troubles={"slack:#alerts": failure}))
    told = {name: replace(heard, at=stages.now) for name, heard in row.heard.items()}
    told_today = replace(state, tracked={key: replace(row, heard=told)})
    assert prune(state, routing, (), later)[1] == {"slack:#alerts"}
    assert prune(told_today, routing, (), later)[1] == set()


def test_rejected_blocks_fall_back_to_plain_text(stages):
    stages.slack.faults.fail(POST, "invalid_blocks")
    (message,) = stages.scan(stale("a"))
    assert not message.blocks
    assert "Silent for 3 days" in message.text


def test_an_alert_that_cannot_be_edited_does_not_hold_up_its_recovery(stages):
    stages.scan(stale("a"))
    stages.slack.faults.fail("chat.update", "edit_window_closed", times=None)
    assert len(stages.scan(fresh("a", stages.now))) == 1
    stages.wake(minutes=5)
    assert (stages.slack.calls.count("chat.update"), stages.health().pending) == (1, ())


def test_with_only_a_webhook_all_slack_routes_are_one_destination(stages, monkeypatch):
    monkeypatch.delenv("SLACK_BOT_TOKEN")
    monkeypatch.setenv("SLACK_WEBHOOK_URL", f"{stages.slack_url}/webhook")
    stages.configure("routes: [{slack: one}, {slack: two}]")
    assert [message.channel for message in stages.scan(stale("a"))] == ["webhook"]
    (both,) = stages.scan(fresh("a", stages.now), stale("b"))
    assert "has stopped loading; 1 recovered" in both.text
    stages.configure("")
    assert len(stages.scan(fresh("a", stages.now), stale("b"), stale("c"))) == 1


def test_pagerduty_is_triggered_and_resolved_by_the_incidents_id(stages, monkeypatch):
    with PagerDuty() as pagerduty:
        monkeypatch.setenv("PAGERDUTY_EVENTS_URL", pagerduty.enqueue_url)
        monkeypatch.setenv("PAGER_KEY", "a" * 32)
        stages.configure("routes: [{pagerduty: PAGER_KEY}]")
        pagerduty.hang_up()
        stages.scan(stale("é" * 500, "critical"), stale("b"), stale("c", "info"))
        stages.wake(days=1)
        incidents = {row.table_name: row.incident_id for row in stages.log()}
        assert set(pagerduty.open) == {incidents["p.d." + "é" * 500], incidents["p.d.b"]}
        stages.scan(stale("b"))
        assert set(pagerduty.open) == {incidents["p.d.b"]}


def test_a_webhook_gets_json_and_its_url_stays_out_of_state_and_logs(stages, monkeypatch, caplog):
    with Receiver() as receiver:
        monkeypatch.setenv("HOOK", f"{receiver.url}/hooks/s3cret")
        stages.configure("routes: [{webhook: HOOK}]")
        receiver.answer(404, "Cannot POST /hooks/s3cret")
        stages.scan(stale("a"))
        assert "HTTP 404" in stages.health().pending[0].error
        stages.scan(stale("a"))
        stages.scan(fresh("a", stages.now))
    _, trigger, resolve = (request.json for request in receiver.requests)
    assert (trigger["action"], resolve["action"], resolve["ended_as"]) == (
        "trigger",
        "resolve",
        "FIXED",
    )
    assert trigger["incident_id"] == resolve["incident_id"] == stages.log()[0].incident_id
    assert "s3cret" not in caplog.text + json.dumps(stages.rows(ALERT_HISTORY), default=repr)


def test_a_complete_scan_is_marked_in_state_in_the_log_and_by_a_ping(stages, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    with Receiver() as dead_man:
        monkeypatch.setenv("TABLEWATCH_HEARTBEAT_URL", dead_man.url)
        messages = stages.record(stages.findings())
        stages.notify(messages)
        assert not stages.health().overdue(stages.now + timedelta(hours=2))
        stages.wait(hours=3)
        stages.notify(messages)
    assert stages.health().overdue(stages.now)
    marks = [record for record in caplog.records if getattr(record, "event", "") == "scan_complete"]
    assert (len(stages.rows(SCANS)), len(marks), len(dead_man.requests)) == (1, 1, 1)


def test_an_unrouted_destination_that_failed_long_ago_is_still_tried_for_the_ending(stages):
    (alert,) = stages.scan(stale("a", "critical"))
    stages.slack.faults.fail(POST, "restricted_action")
    assert stages.wake(hours=5) == []
    stages.configure("routes: [{email: a@example.com}]")
    stages.wake(days=2)
    (recovery,) = stages.scan(fresh("a", stages.now))
    assert recovery.thread_ts == alert.ts


def test_a_reply_that_its_threads_channel_refuses_goes_once_to_the_channel_by_name(stages):
    stages.scan(stale("a"))
    stages.slack.faults.fail(POST, "is_archived")
    stages.slack.faults.hang_up(POST)
    (recovery,) = stages.scan(fresh("a", stages.now))
    assert (recovery.thread_ts, "a recovered" in recovery.text) == (None, True)
    assert (stages.wake(hours=1), stages.health().pending) == ([], ())


@pytest.mark.parametrize(("objection", "arrives"), [(b"text/html", True), (b"Subject", False)])
def test_an_email_that_a_filter_rejects_is_tried_as_bare_text(stages, objection, arrives):
    keep = stages.mailbox.handle_DATA

    async def filtered(server, session, envelope):
        if objection in envelope.original_content:
            return "554 5.7.1 Content rejected"
        return await keep(server, session, envelope)

    stages.mailbox.handle_DATA = filtered
    stages.configure("routes: [{email: a@example.com}]")
    stages.scan(stale("a"))
    assert [("p.d.a" in m.text, m.html) for m in stages.mailbox.messages] == [(True, "")] * arrives
    assert ["554" in each.error for each in stages.health().pending] == [True] * (not arrives)


def test_a_handler_that_wakes_to_find_its_claim_taken_over_reuses_no_message_id(stages):
    commit, taken_over = stages.store.commit, []

    def stalling(schema, version, memo, changes, budget):
        commit(schema, version, memo, changes, budget)
        if not taken_over and any(change.table is OUTBOX and change.put for change in changes):
            taken_over.append(True)
            stages.wake(minutes=6)
            for message in stages.record(stages.findings(stale("a"), stale("b"))):
                stages.notifier.record(message, Budget())
            raise UnknownOutcome("no reply")

    stages.store.commit = stalling
    first, second = stages.scan(stale("a"))
    assert ("p.d.a" in first.text, "p.d.b" in second.text) == (True, True)
    assert first.metadata != second.metadata

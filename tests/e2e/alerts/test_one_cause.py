"""One alert for one cause, from the warehouse and the pipelines' logs to what Slack is sent."""

import json
import re
from datetime import timedelta

import pytest

from tablewatch.budget import Budget
from tablewatch.config import ConfigSource
from tablewatch.messages.events import PipelineEvent, Tick, Wake
from tablewatch.state import open_store
from tablewatch_detector.handler import wire
from tablewatch_notifier.handler import Notifier
from tablewatch_statuslog.handler import Statuslog
from tests.support.servers.dataform import target

RAW, ORDERS, MART = "acme.raw.orders", "acme.sales.orders", "acme.marts.margin"
REPOSITORY = "projects/acme/locations/eu/repositories/shop"
DAILY = "acme.dataform.shop/daily"
CONFIG = f"""\
watch: [acme]
rules:
  - {{match: acme, freshness: 26h}}
  - {{match: {MART}, tier: critical, owner: finance}}
  - {{match: "acme.dataform.shop/*", owner: platform, runbook: "https://wiki.example.com/shop"}}
routes:
  - {{slack: "#alerts"}}
  - {{owners: [finance], slack: "#finance"}}
  - {{tables: [acme.dataform], slack: "#platform"}}
"""


class Story:
    """The three stages in turn; each step gives the Slack messages that it added, by channel."""

    def __init__(self, rig):
        self.rig, self._told = rig, 0
        rig.config.write_text(CONFIG)
        source = ConfigSource(str(rig.config))
        store = open_store(source.current())
        self.detector = wire(source, store, rig.clock)
        self._statuslog = Statuslog(store, rig.clock, rig.clock.sleep)
        self._notifier = Notifier(source, store, rig.clock, rig.clock.sleep)

    def build(self, table, *inputs, ago=0):
        at = self.rig.clock() - timedelta(hours=ago)
        self.rig.warehouse.record_job("acme", created=at, destination=table, referenced=inputs)
        self.rig.write(table, f"{ago}h")

    def scan(self, after="1s"):
        self.rig.clock.advance(after)
        return self.deliver(self.detector.finish(Tick()))

    def log(self, *entries):
        return self.deliver([p for each in entries for p in self.detector.handle(each, Budget())])

    def deliver(self, parts):
        for part in parts:
            for transitions in self._statuslog.handle(part, Budget()):
                self._notifier.handle(transitions, Budget())
        self._notifier.handle(Wake(), Budget())
        new, self._told = self.rig.slack.messages[self._told :], len(self.rig.slack.messages)
        by_channel = {}
        for message in new:
            by_channel.setdefault(message.channel, []).append(message)
        return by_channel


@pytest.fixture
def story(rig):
    return Story(rig)


@pytest.fixture
def run(story, request):
    """Ends a run of the Dataform config, and gives its log entries: an error, then the end."""
    api = request.getfixturevalue("dataform")
    compiled = f"{REPOSITORY}/compilationResults/c"
    check = {"target": target("acme.checks.ids"), "assertion": {"parentAction": target(ORDERS)}}
    api.put(compiled, [check], createTime="2020-01-01T00:00:00Z")

    def run(name, states):
        story.rig.clock.advance("1s")
        actions = [
            {"target": target(table), "state": state, "failureReason": "Unrecognized name: tax"}
            for table, state in states.items()
        ]
        invocation = f"{REPOSITORY}/workflowInvocations/{name}"
        api.put(invocation, actions, resolvedCompilationResult=compiled)
        failed = "FAILED" in states.values()
        end = {"workflowConfigId": "daily", "terminalState": "FAILED" if failed else "SUCCEEDED"}
        labels = {"resource_container": "123", "location": "eu", "repository_id": "shop"}
        entry = {
            "logName": "projects/acme/logs/dataform",
            "resource": {"type": "dataform.googleapis.com/Repository", "labels": labels},
            "timestamp": story.rig.clock().isoformat(),
            "severity": "ERROR" if failed else "INFO",
        }
        payloads = [*[{"message": "An action failed"}] * failed, end]
        documents = (entry | {"jsonPayload": {"workflowInvocationId": name, **p}} for p in payloads)
        return [PipelineEvent(json.dumps(each).encode()) for each in documents]

    story.build(RAW)
    story.build(ORDERS, RAW, ago=20)
    story.build(MART, ORDERS, ago=20)
    assert story.scan() == {}
    return run


def test_a_source_with_thirty_stale_tables_from_its_alert_to_the_one_that_stays_behind(story):
    laggard, *others = (f"acme.sales.t{number:02}" for number in range(30))
    story.build(RAW, ago=30)
    for table in (laggard, *others):
        story.build(table, RAW, ago=29)
    story.build(ORDERS, RAW, ago=25)
    story.build(MART, laggard)
    told = story.scan()
    [alert], [for_finance] = told["alerts"], told["finance"]
    assert "🔴 orders has stopped loading" in alert.plain_text
    assert "30 already stale or failing" in alert.plain_text
    assert re.search(rf"Affected\n{MART} \(finance\);.* Since ", for_finance.plain_text)

    [joined] = story.scan("2h")["alerts"]
    assert (joined.thread_ts, ORDERS in joined.plain_text) == (alert.ts, True)

    def rebuild():
        story.build(RAW)
        story.build(MART, laggard)
        for table in (*others, ORDERS):
            story.build(table, RAW)

    rebuild()
    assert [each.thread_ts for each in story.scan()["alerts"]] == [alert.ts]
    story.rig.clock.advance("20h")
    rebuild()
    told = story.scan("7h")
    for [alone] in (told["alerts"], told["finance"]):
        assert (alone.thread_ts, alone.text[0], "t00 has stopped" in alone.text) == (
            None,
            "🔴",
            True,
        )


def test_a_dataform_failure_is_one_thread_from_its_entries_to_its_success(story, run):
    error, end = run("first", {ORDERS: "FAILED", MART: "SKIPPED"})
    told = story.log(error, end, error, end)
    [alert], [_], [_] = told["alerts"], told["finance"], told["platform"]
    for part in ("🔴 shop/daily failed", f"{ORDERS}: Unrecognized name: tax", "Owner: platform"):
        assert part in alert.plain_text
    assert story.scan("1m") == {}

    assert story.rig.cli("ack", DAILY).exit_code == 0
    told = story.scan("7h")
    [joined] = told["alerts"]
    assert (joined.thread_ts, "platform" in told) == (alert.ts, False)
    assert "Same cause: margin and orders have stopped loading" in joined.plain_text

    story.build(ORDERS, RAW)
    story.build(MART, ORDERS)
    [fixed] = story.log(*run("second", {ORDERS: "SUCCEEDED", MART: "SUCCEEDED"}), end)["alerts"]
    [caught_up] = story.scan()["alerts"]
    assert (fixed.thread_ts, "shop/daily recovered" in fixed.plain_text) == (alert.ts, True)
    assert (caught_up.thread_ts, "margin and orders recovered" in caught_up.plain_text) == (
        alert.ts,
        True,
    )


def test_a_scan_that_is_delivered_after_a_success_does_not_open_the_failure_again(story, run):
    story.log(*run("first", {ORDERS: "FAILED"}))
    late = story.detector.finish(Tick())
    assert "recovered" in story.log(*run("second", {ORDERS: "SUCCEEDED"}))["alerts"][0].plain_text
    assert story.deliver(late) == story.scan() == {}


@pytest.mark.parametrize(("failed", "heard"), [(ORDERS, False), ("acme.checks.ids", True)])
def test_a_silenced_pipeline_quiets_only_the_tables_that_it_left_unwritten(
    story, run, failed, heard
):
    silence = ("silence", "acme.dataform.shop/*", "--for", "2d", "--reason", "known")
    assert story.rig.cli(*silence).exit_code == 0
    assert story.log(*run("first", {failed: "FAILED"})) == {}
    alerts = story.scan("7h").get("alerts", [])
    assert [each.text.startswith("🔴 orders") for each in alerts] == [True] * heard


def test_status_counts_the_events_that_are_not_ours(story):
    assert "Ignored" not in story.rig.cli("status").stdout
    story.build(RAW)
    assert story.log(PipelineEvent(b"hello"), PipelineEvent(b"[]")) == story.scan() == {}
    said = story.rig.cli("status").stdout
    assert re.search("Ignored 2 pipeline events since .* was not a JSON object", said)


def test_many_tables_that_recover_after_their_source_are_counted_and_not_listed(story):
    tables = [f"acme.sales.t{number:02}" for number in range(30)]
    story.build(RAW, ago=30)
    for table in tables:
        story.build(table, RAW, ago=29)
    story.scan()
    story.build(RAW)
    story.scan()
    for table in tables:
        story.build(table, RAW)
    [reply] = story.scan()["alerts"]
    assert "30 tables in sales recovered" in reply.plain_text
    assert f"Also ended below {RAW}: {tables[1]}, " in reply.plain_text

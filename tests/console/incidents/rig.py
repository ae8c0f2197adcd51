"""A shop whose raw orders feed daily revenue, which feeds the board's figures."""

import json
from datetime import timedelta
from itertools import pairwise

import pytest

from tablewatch.budget import Budget
from tablewatch.config import ConfigSource
from tablewatch.messages.events import PipelineEvent
from tablewatch.state import open_store
from tablewatch_detector.handler import wire
from tablewatch_notifier.handler import Notifier
from tablewatch_statuslog.handler import Statuslog
from tests.support.servers.dataform import target

RAW, REVENUE, BOARD = "acme.raw.orders", "acme.sales.revenue", "acme.exec.board"
PIPELINE = "acme.dataform.warehouse/nightly"
REPOSITORY = "projects/acme/locations/europe-west1/repositories/warehouse"
RUNBOOK = "https://wiki.example.com/sales"
CONFIG = f"""\
watch: [acme]
rules:
  - {{match: acme, tier: critical, owner: sales-data, runbook: "{RUNBOOK}", freshness: 30d}}
  - {{match: {BOARD}, owner: finance}}
routes:
  - {{owners: [sales-data], slack: "#alerts"}}
  - {{owners: [finance], slack: "#finance"}}
"""


class Shop:
    """The rig of `tests.support.rig`, with short ways to say what an operator does."""

    def __init__(self, rig):
        self.rig, self._read = rig, 0
        rig.config.write_text(CONFIG)

    def ok(self, *arguments, **options):
        """All that a command prints, which must succeed."""
        result = self.rig.cli(*arguments, **options)
        assert result.exit_code == 0, result.output
        return result.output

    def refused(self, *arguments):
        """The error of a command that must exit with 2."""
        result = self.rig.cli(*arguments)
        assert result.exit_code == 2, result.output
        return result.stderr

    def news(self):
        """The messages that Slack has got since the last call."""
        new, self._read = self.rig.slack.messages[self._read :], len(self.rig.slack.messages)
        return new

    def scan(self, after="1s"):
        """Let time pass, run once, and give the news."""
        self.rig.clock.advance(after)
        self.ok("run", "--once")
        return self.news()

    def configure(self, more):
        self.rig.config.write_text(self.rig.config.read_text() + more)

    def chain(self, *tables, ago="0s"):
        """Write these tables, and have job history say that each is made from the one before."""
        for table in tables:
            self.rig.write(table, ago)
        at = self.rig.warehouse.clock() - timedelta(hours=1)
        for source, table in pairwise(tables):
            self.rig.warehouse.record_job(
                "acme", created=at, destination=table, referenced=[source]
            )

    def sql(self, text):
        return self.rig.warehouse.execute(text, "acme")

    def day(self, back):
        return str((self.rig.clock() - timedelta(days=back)).date())

    def trade(self, days=10):
        """Fill the tables with the last days' orders, of 1,000 to 1,060 a day."""
        for name in ("raw", "sales", "exec"):
            self.rig.warehouse.add_dataset(f"acme.{name}")
        rows = [f"(DATE '{self.day(n)}', {1000 + 10 * (n % 7)})" for n in range(1, days + 1)]
        self.sql(f"CREATE TABLE {RAW} (day DATE, amount INT64)")
        self.sql(f"INSERT INTO {RAW} VALUES {', '.join(rows)}")
        self.build()

    def build(self, doubling=None):
        """Rebuild all below the raw orders, with the day so many days back counted twice."""
        factor = f"IF(day = DATE '{self.day(doubling)}', 2, 1)" if doubling else "1"
        replace = "CREATE OR REPLACE TABLE"
        self.sql(f"{replace} {REVENUE} AS SELECT day, amount * {factor} AS amount FROM {RAW}")
        self.sql(f"{replace} {BOARD} AS SELECT SUM(amount) AS total FROM {REVENUE}")

    def logged_run(self, dataform, state):
        """The log entry of a Dataform run for the revenue that has just ended so."""
        clock, run = self.rig.clock, f"run-{self.rig.clock():%H%M%S}"
        action = {"target": target(REVENUE), "state": state, "failureReason": "Division by zero"}
        dataform.put(f"{REPOSITORY}/workflowInvocations/{run}", [action])
        entry = {
            "logName": "projects/acme/logs/dataform.googleapis.com",
            "timestamp": clock().isoformat(),
            "resource": {
                "type": "dataform.googleapis.com/Repository",
                "labels": {"repository_id": "warehouse", "location": "europe-west1"},
            },
            "jsonPayload": {
                "workflowInvocationId": run,
                "workflowConfigId": "nightly",
                "terminalState": state,
            },
        }
        return json.dumps(entry).encode()

    def nightly(self, dataform, state):
        """A minute on, pass such an entry through the stages, and give the news."""
        self.rig.clock.advance("1m")
        return self.deliver(self.logged_run(dataform, state))

    def deliver(self, entry):
        """Pass a log entry through the stages, and give the news."""
        clock, source = self.rig.clock, ConfigSource(str(self.rig.config))
        store = open_store(source.current())
        messages = [PipelineEvent(entry)]
        for stage in (
            wire(source, store, clock),
            Statuslog(store, clock),
            Notifier(source, store, clock, clock.sleep),
        ):
            messages = [out for message in messages for out in stage.handle(message, Budget())]
        return self.news()

    def report(self, *options, back=2, claim="twice what the shop reports"):
        """Open an incident on one day's revenue, and give its id."""
        window = "--from", self.day(back), "--to", self.day(back)
        result = self.rig.cli("incident", "open", "revenue", *window, "--claim", claim, *options)
        assert result.exit_code == 0, result.output
        return result.stdout.strip()

    def steps(self, incident):
        """The timeline, as `event: what`."""
        return [f"{s['event']}: {s['what']}" for s in self.rig.rows("incident", "show", incident)]


@pytest.fixture
def shop(rig, monkeypatch):
    monkeypatch.setenv("TABLEWATCH_USER", "on-call")
    return Shop(rig)

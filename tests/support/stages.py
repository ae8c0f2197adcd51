"""The statuslog and the notifier on stand-ins, fed with findings that a test makes up."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from tablewatch.budget import Budget
from tablewatch.config import ConfigSource
from tablewatch.messages.events import Scan, Wake, decode, encode, in_parts
from tablewatch.messages.findings import Finding, Status, Tier
from tablewatch.state import Select
from tablewatch.state.sqlite import SqliteStore
from tablewatch_notifier.handler import Notifier
from tablewatch_notifier.state.health import read_health
from tablewatch_sandbox import slack
from tablewatch_sandbox.mailbox import Mailbox
from tablewatch_sandbox.serving import serve
from tablewatch_statuslog.handler import Statuslog
from tablewatch_statuslog.tables import STATUS_LOG

START = datetime(2026, 3, 2, 12, tzinfo=UTC)
LONG_AGO = START - timedelta(days=3)
LIMIT = timedelta(days=2)


def found(table, status, tier="warning", check="freshness", **fields):
    fields.setdefault("reason", f"it is {status.lower()}")
    name = table if "." in table else f"p.d.{table}"
    return Finding(table=name, check=check, status=Status(status), tier=Tier(tier), **fields)


def stale(table, tier="warning", written=LONG_AGO, **fields):
    fields = {"since": written + LIMIT, "expected": "expected at least every 2 days", **fields}
    return found(table, "STALE", tier, last_write=written, **fields)


def fresh(table, written, tier="warning"):
    return found(table, "OK", tier, last_write=written)


class Stages:
    """Every message is encoded and decoded. `slept` lists the pauses, which move the clock."""

    def __init__(self, folder):
        self.now, self.slept = START, []
        self.store = SqliteStore(folder / "state.db")
        self.slack = slack.Workspace(self.clock)
        self.mailbox = Mailbox()
        self._config = folder / "tablewatch.yaml"
        self.configure('routes: [{slack: "#alerts"}]')
        self.source = ConfigSource(str(self._config))
        self.statuslog = Statuslog(self.store, self.clock)
        self.notifier = Notifier(self.source, self.store, self.clock, self._sleep)

    def clock(self):
        return self.now

    def _sleep(self, seconds):
        self.slept.append(seconds)
        self.wait(seconds=seconds)

    def wait(self, **span):
        self.now += timedelta(**span)

    def configure(self, text):
        draft = self._config.with_suffix(".new")
        draft.write_text(f"watch: p\n{text}\n")
        draft.replace(self._config)

    def findings(self, *findings):
        """Move the clock by a minute, and return a scan's messages."""
        self.wait(minutes=1)
        return in_parts(Scan.begin(self.now, 3600), findings)

    def command(self, kind, **fields):
        """Move the clock by a second, and return a person's command."""
        self.wait(seconds=1)
        return kind(id=f"{self.now:%d%H%M%S}", at=self.now, by="on-call", **fields)

    def record(self, messages):
        """What the statuslog publishes for them."""
        return [out for message in messages for out in self._push(self.statuslog, message)]

    def notify(self, messages):
        """The Slack messages that they cause."""
        before = len(self.slack.messages)
        for message in messages:
            self._push(self.notifier, message)
        return self.slack.messages[before:]

    def scan(self, *findings):
        return self.notify(self.record(self.findings(*findings)))

    def wake(self, **span):
        self.wait(**span)
        return self.notify([Wake()])

    def rows(self, table):
        return self.store.read([Select(table)], Budget())[table]

    def log(self):
        return sorted(self.rows(STATUS_LOG), key=lambda row: row.position)

    def events(self):
        return [row.event for row in self.log()]

    def health(self):
        return read_health(self.store, self.now, Budget())

    def _push(self, stage, message):
        return stage.handle(decode(encode(message), stage.accepts), Budget())


@pytest.fixture
def stages(tmp_path, monkeypatch):
    stages = Stages(tmp_path)
    with ExitStack() as stack:
        stages.slack_url = stack.enter_context(serve(slack.create_app(stages.slack)))
        stack.enter_context(stages.mailbox)
        monkeypatch.setenv("SLACK_API_URL", f"{stages.slack_url}/api")
        monkeypatch.setenv("SLACK_BOT_TOKEN", stages.slack.token)
        monkeypatch.setenv("SMTP_URL", f"smtp://127.0.0.1:{stages.mailbox.port}")
        monkeypatch.setenv("EMAIL_FROM", "Tablewatch <tablewatch@example.com>")
        yield stages

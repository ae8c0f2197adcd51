"""The real detector on the BigQuery stand-in, with a clock that the test moves."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import connect
from tablewatch.config import Config, parse_config
from tablewatch.messages.events import Tick
from tablewatch.messages.findings import FRESHNESS
from tablewatch.state.sqlite import SqliteStore
from tablewatch_detector.handler import wire
from tablewatch_detector.observations import LEGACY_TABLES, TABLE_STORAGE, TABLES_GET
from tablewatch_detector.state.detector import DetectorState
from tablewatch_detector.state.tables import SCHEMA
from tablewatch_sandbox.bigquery import Warehouse, create_app
from tablewatch_sandbox.serving import serve

START = datetime(2026, 3, 11, 12, tzinfo=UTC)  # A Wednesday.
SOURCES = (TABLE_STORAGE, LEGACY_TABLES, TABLES_GET)


@dataclass
class FixedSource:
    """A config that the test sets."""

    config: Config
    location: str = "tablewatch.yaml"
    problem: str | None = None

    def current(self):
        return self.config


class Findings(dict):
    """A scan's findings: `found["p.d.t"]` is freshness, `found["p.d", "access"]` another check.

    Volume and schema, which nearly every table has, are apart in `changes`.
    """

    def __init__(self, findings):
        findings = list(findings)
        self.changes = {(f.table, f.check): f for f in findings if f.check in ("volume", "schema")}
        super().__init__(
            (f.table if f.check == FRESHNESS else (f.table, f.check), f)
            for f in findings
            if (f.table, f.check) not in self.changes
        )
        assert len(self) + len(self.changes) == len(findings), "a check has two findings"

    @property
    def statuses(self):
        return {key: finding.status.value for key, finding in self.items()}


class Rig:
    """Project `p`, watched by a detector that keeps its state in SQLite."""

    def __init__(self, store):
        self.now = START
        self.warehouse = Warehouse(clock=lambda: self.now)
        self.store = store
        self.source = FixedSource(parse_config(b"watch: p", "tablewatch.yaml"))
        self.detector = wire(self.source, store, clock=lambda: self.now)

    def configure(self, text="", watch="p"):
        """Put a config in force: `watch`, and any further lines."""
        self.source.config = parse_config(f"watch: {watch}\n{text}".encode(), "tablewatch.yaml")

    def rule(self, settings, match="p"):
        """Put a config in force that has one rule."""
        self.configure(f"rules: [{{match: '{match}', {settings}}}]")

    def use(self, source, project="p", location="us"):
        """Make this the best source of modification times that the detector may read."""
        self.warehouse.storage_enabled.discard((project, f"region-{location}"))
        self.warehouse.allow("tables.getData", project)
        if source == TABLE_STORAGE:
            self.warehouse.storage_enabled.add((project, f"region-{location}"))
        elif source == TABLES_GET:
            self.warehouse.deny("tables.getData", project)

    def ago(self, **duration):
        return self.now - timedelta(**duration)

    def wait(self, **duration):
        self.now += timedelta(**duration)

    def put(self, name, *, hours_ago=0, **details):
        """Create a table, or write to it."""
        self.warehouse.put_table(name, modified=self.ago(hours=hours_ago), **details)

    def loaded(self, name, times, project="p"):
        """A table that jobs wrote at these times."""
        for time in times:
            self.warehouse.record_job(project, destination=name, created=time, job_type="LOAD")
        self.warehouse.put_table(name, modified=max(times), created=min(times))

    def sql(self, text, project="elsewhere"):
        """Run a statement, by default in a project whose job history the detector does not read."""
        denied, self.warehouse.denied = self.warehouse.denied, set()  # Only for the detector.
        try:
            return self.warehouse.execute(text, project=project)
        finally:
            self.warehouse.denied = denied

    def stream(self, name, rows):
        assert connect("p").insert_rows_json(name, rows) == []

    def tick(self, budget=None, **wait):
        """Let some time pass, then scan."""
        self.wait(**wait)
        parts = self.detector.handle(Tick(), budget or Budget())
        return Findings(finding for part in parts for finding in part.findings)

    def memory(self):
        return DetectorState.load(self.store, self.store.head(SCHEMA, Budget()).memo, Budget())

    def statements(self, containing=""):
        return [each for each in self.warehouse.statements if containing in each.sql]


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """A Rig whose stand-in is served on loopback for the length of the test."""
    rig = Rig(SqliteStore(tmp_path / "state.db"))
    with serve(create_app(rig.warehouse)) as url:
        monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", url)
        yield rig

"""The state at one moment, indexed by table."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import TypeVar

from tablewatch.budget import Budget
from tablewatch.config import Config
from tablewatch.config.keys.freshness import AnyIn
from tablewatch.config.model import Settings
from tablewatch.messages.commands import LiftSilence, Silence
from tablewatch.messages.findings import FRESHNESS
from tablewatch.names import TableName, split_name
from tablewatch.state import Rows, Store
from tablewatch_dashboard.figures.time_breakdown import watched_spans
from tablewatch_dashboard.spans import Calendar, span_of
from tablewatch_dashboard.state.reading import StateRows, read_state, with_tables
from tablewatch_detector.api import ACTIONS as DETECTOR_ACTIONS
from tablewatch_detector.api import (
    EVIDENCE,
    PROFILES,
    VALUE_BASELINES,
    BlastRadius,
    DetectorState,
    LineageState,
    dataset_of,
)
from tablewatch_notifier import api as notifier
from tablewatch_statuslog import api as statuslog

Row = TypeVar("Row")

LARGE = 2000
"""From this many checks on, reading the whole state would hold up the first page."""


class Snapshot:
    """The state, read once. The rows of `last` are reused if nothing was committed since.

    With `hurried`, only what the first page needs is read of a large state (a brief reading).
    A table's page then needs `with_table`.
    """

    def __init__(
        self,
        store: Store,
        config: Config,
        now: datetime,
        last: "Snapshot | None" = None,
        hurried: bool = False,
    ) -> None:
        budget = Budget()
        self.store, self.config, self.now = store, config, now
        self.calendar = Calendar.ending(now, config.timezone)
        self.health = notifier.read_health(store, now, budget)
        scan = self.health.last_scan
        checks = scan.ok + scan.stale + scan.failing + scan.unknown + scan.dormant if scan else 0
        self.reading: StateRows = read_state(
            store,
            self.calendar,
            budget,
            last.reading if last else None,
            hurried and checks >= LARGE,
        )
        self._index(self.reading.rows)

    def with_table(self, name: str) -> "Snapshot":
        """A snapshot that has all that this table's page shows. If this is brief, it queries."""
        if not self.reading.is_brief:
            return self
        table, rule = TableName.of(name), self.settings(name).freshness
        names = [name, dataset_of(table, rule)] if table and isinstance(rule, AnyIn) else [name]
        fuller = copy.copy(self)
        fuller._index(with_tables(self.store, self.calendar, Budget(), self.reading, names))
        return fuller

    def _index(self, rows: Rows) -> None:
        recent = rows[statuslog.RECENT_INCIDENTS]
        self.open = [row.incident for row in recent if row.ending is None]
        self.scans = rows[notifier.SCANS]
        self.watched = watched_spans(self.scans, self.calendar.now)
        self.profiles = {profile.table_name: profile for profile in rows[PROFILES]}
        self.values = {row.table_name: row for row in rows[VALUE_BASELINES]}
        self.statuses = _by(rows[statuslog.CURRENT_STATUS], lambda row: row.table_name)
        records = statuslog.incident_records(rows[statuslog.STATUS_LOG], recent)
        start = self.calendar.start
        lately = (each for each in records if span_of(each, start)[1] >= start)
        self.incidents = _by(
            sorted(lately, key=lambda each: each.opened.happened_at), lambda each: each.table
        )
        self.alerts = _by(rows[notifier.ALERT_HISTORY], lambda row: row.table_name)
        self.failed_alerts = [
            row for row in rows[notifier.ALERT_HISTORY] if row.error and not row.table_name
        ]
        self.silences = self.reading.silences
        self.tracked = {row.incident_id: row for row in rows[notifier.TRACKED]}
        self.silence_actions = [
            row for row in rows[notifier.ACTIONS] if row.kind in (Silence.kind, LiftSilence.kind)
        ]
        actions = [*rows[DETECTOR_ACTIONS], *rows[statuslog.ACTIONS], *rows[notifier.ACTIONS]]
        self.actions = _by(actions, lambda row: row.table_name)
        self.evidence = _by(rows[EVIDENCE], lambda row: row.table_name)
        self.quarantines = _by(rows[statuslog.QUARANTINED_WINDOWS], lambda row: row.table_name)
        profiles = {TableName(*split_name(name)): each for name, each in self.profiles.items()}
        state = DetectorState(profiles=profiles)
        self.lineage = BlastRadius(self.config, state, LineageState.of(rows), [])
        self.names = sorted(self.statuses.keys() | self.incidents.keys())
        """Everything that has a page: tables, and the datasets and pipelines with findings."""

    def freshness(self, name: str) -> statuslog.StatusRow | None:
        """The latest freshness finding on a table."""
        return next((r for r in self.statuses.get(name, ()) if r.check_name == FRESHNESS), None)

    def settings(self, name: str) -> Settings:
        """What today's rules say about a table; the defaults for anything else."""
        table, profile = TableName.of(name), self.profiles.get(name)
        if table is None:
            return Settings()
        labels = profile.labels if profile else {}
        return self.lineage.rulebook.policy(table, labels).settings


def _by(rows: Iterable[Row], name_of: Callable[[Row], str | None]) -> Mapping[str, Sequence[Row]]:
    grouped: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if name := name_of(row):
            grouped[name].append(row)
    return dict(grouped)

"""Compares what was sent with the faults that were planted."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from benchmarks.weeks.faults import Fault
from benchmarks.weeks.tables import PROJECT
from tablewatch.messages.findings import Event
from tablewatch_notifier.api import AlertRow, Form, News
from tablewatch_sandbox.slack import SlackMessage
from tablewatch_statuslog.api import LogRow

_ALERTING = (News.OPENED, News.FLAPPING, News.ALONE, News.RENEWED, News.RAISED)
_CATCHING_UP = timedelta(days=1)  # A nightly table downstream is wrong until its next build.
_LINGERS = timedelta(days=3)  # How long a fault that is never repaired can explain a new incident.


@dataclass(frozen=True)
class Score:
    """The outcome of one seed."""

    delays: list[tuple[Fault, timedelta | None]]
    """How long after it began each fault was reported, if it was."""
    alerts: int
    """The messages that announce an incident, daily digests included."""
    needless: list[AlertRow]
    """For each alert that announces an incident which no fault explains, that incident."""
    digests: int
    """How many of the alerts were digests."""
    false_recoveries: list[LogRow]
    messages: int
    pings: int

    @property
    def in_time(self) -> int:
        """How many faults were reported in good time."""
        return sum(late is not None and late <= fault.good_time for fault, late in self.delays)

    @property
    def passed(self) -> bool:
        """Every fault in good time, nine alerts in ten real, and no false recovery."""
        return (
            self.in_time == len(self.delays)
            and 10 * len(self.needless) <= self.alerts
            and not self.false_recoveries
        )


def score(
    faults: Sequence[Fault],
    history: Sequence[AlertRow],
    log: Sequence[LogRow],
    messages: Sequence[SlackMessage],
) -> Score:
    """Score the alert history, the status log and the Slack messages of one run."""
    openings = {row.incident_id: row for row in log if not row.opened_as}
    causes = {key: [f for f in faults if _explains(f, row)] for key, row in openings.items()}
    sent = [row for row in history if row.outcome == "sent" and row.incident_id]

    def faults_of(row: AlertRow) -> list[Fault]:
        if row.news not in (News.RENEWED, News.RAISED):
            return causes[row.incident_id]
        # It tells of something new, in an incident that something else may have opened.
        renewal = replace(openings[row.incident_id], noticed_at=row.recorded_at)
        return [fault for fault in faults if _explains(fault, renewal)]

    alerts = defaultdict(list)
    for row in sent:
        if row.news in _ALERTING:
            alerts[row.delivery_id].append(row)
    unexplained = ([row for row in rows if not faults_of(row)] for rows in alerts.values())
    needless = [rows[0] for rows in unexplained if rows]
    digests = sum(rows[0].form is Form.DIGEST for rows in alerts.values())

    def delay(fault: Fault) -> timedelta | None:
        told = (
            row.recorded_at - fault.began
            for row in sent
            if row.news in (*_ALERTING, News.JOINED) and fault in faults_of(row)
            if fault.hits(_short(row.table_name)) and row.check_name == fault.check
        )
        return min(told, default=None)

    return Score(
        delays=[(fault, delay(fault)) for fault in faults],
        alerts=len(alerts),
        needless=needless,
        digests=digests,
        false_recoveries=[
            row
            for row in log
            if _is_all_clear(row) and causes[row.incident_id]
            if not any(f.repaired and f.repaired <= row.noticed_at for f in causes[row.incident_id])
        ],
        messages=len(messages),
        pings=sum("<!here>" in str(message.as_json()) for message in messages),
    )


def _is_all_clear(row: LogRow) -> bool:
    """Whether it is a recovery, or an acceptance that is not the usual one after a week."""
    if row.event is Event.ACCEPTED and row.opening_noticed_at:
        return row.noticed_at - row.opening_noticed_at < _LINGERS
    return row.event is Event.FIXED


def _short(table: str) -> str:
    return table.removeprefix(f"{PROJECT}.")


def _explains(fault: Fault, opening: LogRow) -> bool:
    """Whether the incident is of the fault's kind, at or below its table, while it had effect."""
    table = _short(opening.table_name)
    # A table that is still built from a stopped one gets too few rows.
    starved = (fault.check, opening.check_name) == ("freshness", "volume") and not fault.hits(table)
    if not fault.began or not (opening.check_name == fault.check or (starved and opening.cause)):
        return False
    end = fault.repaired or fault.began + _LINGERS
    if fault.repaired and not fault.hits(table):
        end += _CATCHING_UP
    return fault.spreads_to(table) and fault.began <= opening.noticed_at <= end

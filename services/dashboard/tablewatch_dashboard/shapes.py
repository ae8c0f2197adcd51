"""The JSON that the page's scripts read. Times are epoch seconds, and days index `dates`."""

from collections.abc import Sequence
from typing import TypedDict

from tablewatch_dashboard.spans import Span

CompactRows = list[Sequence[object]]
"""A row of field names, then a row for each item. It is half the size of a list of objects."""


class LastScan(TypedDict):
    """The last complete scan."""

    at: int
    every: int
    overdueAt: int


class PendingAlerts(TypedDict):
    """Alerts that have not reached a destination."""

    to: str
    waiting: int
    since: int
    error: str


class Hold(TypedDict):
    """Something that holds back alerts or reminders."""

    kind: str
    """`acknowledged`, `silenced`, `snoozed`, or `quiet` for a quiet window."""
    by: str
    until: int
    reason: str


class OpenIncident(TypedDict):
    """An incident on the Now page."""

    id: str
    table: str
    check: str
    status: str
    tier: str
    owner: str | None
    reason: str
    cause: str | None
    triage: str | None
    since: int
    unverified: bool
    holds: list[int]


class Overview(TypedDict):
    """The data of the Now, Trends and Tables pages."""

    asOf: int
    zone: str
    zoneNames: dict[str, str]
    """What findings call the zone at each offset, such as `PST` at `-08:00`."""
    watch: list[str]
    state: str
    lastScan: LastScan | None
    overdue: bool
    pending: list[PendingAlerts]
    dates: list[str]
    edges: Sequence[int]
    watched: list[int]
    unwatched: list[Span]
    unknownChecks: list[int]
    holds: list[Hold]
    open: list[OpenIncident]
    tables: CompactRows
    incidents: CompactRows
    advice: CompactRows


class ValueChart(TypedDict):
    """One measure of a column by day, and its usual range."""

    title: str
    isShare: bool
    days: list[tuple[str, float, bool]]
    """The date, the value, and whether it was flagged."""
    usual: tuple[float, float] | None


class VolumeChart(TypedDict):
    """A table's row counts, with their bands."""

    unit: str
    measure: str
    points: CompactRows


class ColumnChange(TypedDict):
    """A recent change of schema."""

    at: int
    text: str
    breaks: bool


class CheckStatus(TypedDict):
    """The latest finding of one check."""

    check: str
    status: str
    reason: str
    source: str | None
    evidence: str | None


class PastIncident(TypedDict):
    """An incident on a table's page."""

    event: str
    check: str
    openedAt: int
    endedAt: int | None
    endedAs: str | None
    reason: str
    cause: str | None
    triage: str | None
    evidence: str | None


class TriageAnswer(TypedDict):
    """The answer to one triage question."""

    question: str
    verdict: str
    status: str
    summary: str
    evidence: str
    link: str | None


class TriageAnswers(TypedDict):
    """The triage of a table's latest problem."""

    at: int
    check: str
    answers: list[TriageAnswer]


class DownstreamDashboard(TypedDict):
    """A dashboard that reads the table."""

    name: str
    url: str | None
    owners: Sequence[str]


class LineageDrawing(TypedDict):
    """The lineage around a table. Links and paths refer to nodes by index."""

    nodes: CompactRows
    links: list[tuple[int, int, int]]
    """From, to, and 1 if it is on a path from the cause."""
    causePaths: list[list[int]]
    dashboards: dict[str, DownstreamDashboard]


class RecentReader(TypedDict):
    """Someone who queried the table, and on which date."""

    user: str
    on: str


class SentAlert(TypedDict):
    """A row of the alert history."""

    at: int
    to: str
    outcome: str
    news: str | None
    error: str | None


class PastAction(TypedDict):
    """A command that someone gave."""

    at: int
    by: str
    kind: str
    applied: bool
    over: bool
    """It made a silence that has since ended or been lifted."""
    reason: str
    outcome: str
    evidence: str | None


class QuarantinedSpan(TypedDict):
    """A window of data that is quarantined."""

    start: int
    end: int
    why: str


class ActionableIncident(TypedDict):
    """An open incident that has buttons."""

    id: str
    check: str
    acceptable: bool


class Buttons(TypedDict):
    """Who is signed in, and the incidents that they may act on."""

    person: str
    mayAct: bool
    incidents: list[ActionableIncident]


class TableDetails(TypedDict):
    """The data of one table's page."""

    runbook: str | None
    consoleUrl: str | None
    expected: str | None
    staleAt: int | None
    usual: float | None
    writeGaps: list[int]
    thinned: list[int]
    blind: list[Span]
    volume: VolumeChart | None
    values: list[ValueChart]
    schema: list[ColumnChange]
    checks: list[CheckStatus]
    incidents: list[PastIncident]
    triage: TriageAnswers | None
    lineage: LineageDrawing
    readers: list[RecentReader]
    told: list[SentAlert]
    actions: list[PastAction]
    quarantines: list[QuarantinedSpan]

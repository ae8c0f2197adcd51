"""The statuslog's state."""

from dataclasses import dataclass, field

from pydantic import AwareDatetime

from tablewatch.copying import record
from tablewatch.messages.findings import Ending, Event, Incident, Status, Tier
from tablewatch.messages.scopes import Watermarks
from tablewatch.state import Schema, Table
from tablewatch.state.actions import actions_table


@record(kw_only=True)
class StatusRow:
    """The latest finding of one check on one table."""

    table_name: str
    check_name: str
    status: Status
    tier: Tier
    reason: str
    owner: str | None = None
    since: AwareDatetime | None = None
    last_write: AwareDatetime | None = None
    expected: str | None = None
    source: str | None = None
    evidence: str | None = None
    cause: str | None = None
    incident_id: str | None = None
    known_status: Status | None = None
    """The latest status other than UNKNOWN."""
    known_since: AwareDatetime | None = None
    """When a scan first found `known_status`."""


@record(kw_only=True)
class LogRow:
    """One transition."""

    position: int = 0
    """Counts the log's rows from 1, in the order in which they were decided."""
    table_name: str
    check_name: str
    event: Event
    happened_at: AwareDatetime
    noticed_at: AwareDatetime
    incident_id: str
    tier: Tier
    reason: str
    owner: str | None = None
    evidence: str | None = None
    cause: str | None = None
    triage: str | None = None
    scan_id: str | None = None
    opened_as: Event | None = None
    """An ending repeats its opening's event and times, since `retention` removes that row first."""
    opened_at: AwareDatetime | None = None
    opening_noticed_at: AwareDatetime | None = None


@record(kw_only=True)
class IncidentRow:
    """An incident that is open, or ended so recently that the notifier may not know yet."""

    incident_id: str
    table_name: str
    incident: Incident
    ending: Ending | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class QuarantineRow:
    """A window of a table that should not be used while `lifted_at` is NULL."""

    quarantine_id: str
    incident_id: str
    table_name: str
    column_name: str | None = None
    window_start: AwareDatetime
    window_end: AwareDatetime
    """Not included."""
    reason: str
    quarantined_by: str
    quarantined_at: AwareDatetime
    lifted_at: AwareDatetime | None = None
    lifted_by: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class StatuslogHead:
    """The statuslog's state in its head row."""

    observed: Watermarks = field(default_factory=Watermarks)
    """For each name, when the newest findings applied to it were observed, in microseconds."""
    sequence: int = 0
    logged: int = 0
    runs_observed: Watermarks = field(default_factory=Watermarks)
    """Like `observed`, for the checks that `RunFindings` also bring."""
    previous: int = 0
    """The previous scan's watermark, to fall back on if the newest scan's clock was wrong."""


CURRENT_STATUS = Table(
    "current_status",
    StatusRow,
    "The latest finding of each check on each watched table.",
    key=("table_name", "check_name"),
    cluster_by="table_name",
)
STATUS_LOG = Table(
    "status_log",
    LogRow,
    "Every transition, with when it happened and when it was noticed. Append-only.",
    partition_by="noticed_at",
    cluster_by="table_name",
)
RECENT_INCIDENTS = Table(
    "recent_incidents",
    IncidentRow,
    "Internal: open incidents, and those that ended in the last week.",
    key=("incident_id",),
    cluster_by="table_name",
)
QUARANTINED_WINDOWS = Table(
    "quarantined_windows",
    QuarantineRow,
    "Windows of tables that should not be used, while lifted_at is NULL.",
    key=("quarantine_id",),
)
ACTIONS = actions_table("statuslog")
SCHEMA = Schema(
    "statuslog",
    StatuslogHead,
    (CURRENT_STATUS, STATUS_LOG, RECENT_INCIDENTS, QUARANTINED_WINDOWS, ACTIONS),
)

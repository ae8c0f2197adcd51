"""The notifier's state."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from pydantic import AwareDatetime

from tablewatch.copying import record
from tablewatch.messages.commands import Advise, Silence
from tablewatch.messages.findings import Ending, Finding, Incident, Status, Tier
from tablewatch.messages.scopes import Scope, Watermarks
from tablewatch.state import Schema, Table
from tablewatch.state.actions import actions_table
from tablewatch_notifier.summary import Entry, Form, News, OnCallResponse, Summary


@record(kw_only=True)
class Notified:
    """What one destination has been told of one incident."""

    tier: Tier
    at: AwareDatetime
    """When it was last announced or brought up."""
    thread: str | None = None
    flapping: bool = False
    ended: bool = False
    struck: bool = False
    """The first alert has been edited to show that it ended."""
    joined: bool = False
    """It was told as part of its cause."""
    advice: str | None = None
    """The id of the last warning to those downstream that the destination got."""
    advised_only: bool = False
    reminders: int = 0
    since: AwareDatetime | None = None
    """The `since` of the finding that it was told."""
    responses: tuple[OnCallResponse, ...] = ()
    """Those that its alert shows."""
    evidence_due: bool = False
    """Its evidence is yet to be posted in its alert's thread."""

    def predates(self, finding: Finding) -> bool:
        """Whether the check has found more wrong since."""
        since = finding.since if finding.learned else finding.worsened_at
        return bool(since and self.since and since > self.since)


@dataclass(frozen=True, slots=True, kw_only=True)
class Acknowledgement:
    """Someone is working on the incident, so it gets no reminders."""

    at: AwareDatetime
    until: AwareDatetime
    by: str = ""
    reason: str = ""


@record(kw_only=True)
class Claim:
    """An incident's place in a delivery that is under way."""

    delivery_id: str
    destination: str
    news: News
    tier: Tier
    advice: str | None = None
    responses: tuple[OnCallResponse, ...] = ()
    long_evidence: bool = False
    since: AwareDatetime | None = None


@record(kw_only=True)
class TrackedIncident:
    """The notifier's copy of an incident, and who has heard what about it."""

    incident_id: str
    table_name: str
    incident: Incident
    ending: Ending | None = None
    changed_at: AwareDatetime
    """When the notifier learned that it had opened or, later, ended."""
    revised_at: AwareDatetime | None = None
    """When it first learned of a change to the open incident that may be yet to be told."""
    flaps: int = 0
    """How many short incidents of the same check led straight up to it."""
    heard: dict[str, Notified] = field(default_factory=dict)
    claims: tuple[Claim, ...] = ()
    acknowledged: Acknowledgement | None = None
    advice: Advise | None = None

    @property
    def subject(self) -> tuple[str, str]:
        """The table and check."""
        return self.table_name, self.incident.finding.check

    @property
    def age_order(self) -> tuple[bool, datetime]:
        """Sorts a check's incidents oldest first. The open one is last, whatever a clock said."""
        return self.ending is None, self.incident.noticed_at

    @property
    def root(self) -> str:
        """The table or pipeline at which the problem began."""
        return self.incident.finding.cause or self.table_name

    def claimed_for(self, destination: str) -> bool:
        """Whether news of it is on its way to the destination, and must arrive before any more."""
        return any(c.destination == destination and not c.news.is_addendum for c in self.claims)


@dataclass(frozen=True, slots=True, kw_only=True)
class Delivery:
    """One message to one destination, frozen when it was claimed, and not known to have arrived."""

    delivery_id: str
    destination: str
    form: Form
    thread: str | None = None
    summary: Summary
    entry: Entry | None = None
    """For a destination that takes one event for each incident."""
    position: int = 0
    """Its place among the deliveries that were claimed with it."""
    first_claimed_at: AwareDatetime
    holder: str
    """The send attempt that has claimed it; empty if none has."""
    claimed_until: AwareDatetime
    repeat_at: AwareDatetime
    """Before this, it may be looked up but not sent again."""
    attempts: int = 1


@record(kw_only=True)
class AlertRow:
    """What went where: a row for each incident in a message, or one for a message with none."""

    recorded_at: AwareDatetime
    destination: str
    outcome: Literal["sent", "failed", "abandoned"]
    delivery_id: str | None = None
    form: Form | None = None
    title: str | None = None
    news: News | None = None
    incident_id: str | None = None
    table_name: str | None = None
    check_name: str | None = None
    tier: Tier | None = None
    reference: str | None = None
    error: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ScanRow:
    """A scan that crossed all three stages, and how many checks had each status after it."""

    scan_id: str
    observed_at: AwareDatetime
    completed_at: AwareDatetime
    every_seconds: int
    ok: int = 0
    stale: int = 0
    failing: int = 0
    unknown: int = 0
    dormant: int = 0
    gone: int = 0

    @property
    def overdue_at(self) -> datetime:
        """When the monitor counts as dead if no scan follows this one: one tick may be missed."""
        return self.observed_at + timedelta(seconds=2 * self.every_seconds, minutes=10)


@dataclass(frozen=True, slots=True, kw_only=True)
class PartialScan:
    """A scan of which only some parts are in."""

    scan_id: str
    observed_at: AwareDatetime
    began_at: AwareDatetime
    scopes: tuple[Scope, ...] = ()
    counts: dict[Status, int] = field(default_factory=dict)
    dormant: int = 0
    given_up: bool = False
    """Its news has been sent without waiting for the rest."""


@dataclass(frozen=True, slots=True, kw_only=True)
class DestinationError:
    """Why a destination's last delivery did not arrive."""

    error: str
    permanent: bool
    since: AwareDatetime
    waiting: int
    retry_at: AwareDatetime
    reported: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Notice:
    """A message about Tablewatch itself, to be sent once to one destination."""

    text: str
    about: str | None = None
    """The destination whose failure it reports."""
    delivery_id: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class NotifierHead:
    """The notifier's state in its head row."""

    sequences: Watermarks = field(default_factory=Watermarks)
    as_of: AwareDatetime | None = None
    """When the newest scan that it has heard from read the warehouse."""
    claimed_at: AwareDatetime | None = None
    """The latest time at which it claimed a delivery, which shows if its clock was ahead."""
    last_scan: ScanRow | None = None
    gatherings: tuple[PartialScan, ...] = ()
    """The scans whose parts are still arriving."""
    troubles: dict[str, DestinationError] = field(default_factory=dict)
    """The destinations that are failing."""
    notices: tuple[Notice, ...] = ()
    silences: tuple[Silence, ...] = ()

    def latest_time(self) -> datetime | None:
        """When it last heard from a scan or claimed a delivery."""
        return max(filter(None, (self.as_of, self.claimed_at)), default=None)


TRACKED = Table(
    "tracked_incidents",
    TrackedIncident,
    "Internal: who has been told what about each open or lately ended incident.",
    key=("incident_id",),
    cluster_by="table_name",
)
OUTBOX = Table("outbox", Delivery, "Internal: messages that are being sent.", key=("delivery_id",))
ALERT_HISTORY = Table(
    "alert_history",
    AlertRow,
    "What was sent where, and what failed. Append-only.",
    partition_by="recorded_at",
    cluster_by="table_name",
)
SCANS = Table(
    "scans",
    ScanRow,
    "Every scan that crossed all three stages. Append-only.",
    partition_by="observed_at",
)
ACTIONS = actions_table("notifier")
SCHEMA = Schema("notifier", NotifierHead, (TRACKED, OUTBOX, ALERT_HISTORY, SCANS, ACTIONS))

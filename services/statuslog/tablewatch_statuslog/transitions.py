"""What one finding does to one check's status and incidents."""

import hashlib
from datetime import datetime, timedelta
from operator import attrgetter

from tablewatch.copying import record, replace
from tablewatch.messages.events import Scan
from tablewatch.messages.findings import FRESHNESS, Ending, Event, Finding, Incident, Status
from tablewatch_statuslog.tables import IncidentRow, LogRow, StatusRow

# Pub/Sub's retention: for this long, a message with the ending might be lost or dead-lettered.
KEEP_ENDINGS = timedelta(days=7)
_MAX_ENDINGS = 10  # For one check, so that one that flaps cannot outgrow a message.
_NO_PROBLEM = (Status.OK, Status.DORMANT)
# Every field that a status row copies from a finding under the same name.
_stored_of = attrgetter(*StatusRow.__annotations__.keys() & Finding.__annotations__.keys())


@record()
class CheckState:
    """The status and incidents of one check on one table."""

    status: StatusRow | None = None
    open: Incident | None = None
    ended: tuple[IncidentRow, ...] = ()
    """Oldest first."""


def advance(
    before: CheckState, finding: Finding | None, scan: Scan, previous_scan_at: datetime
) -> tuple[CheckState, list[LogRow]]:
    """The state after a scan, and the transitions on the way. No finding means not watched."""
    now, incident, log = scan.observed_at, before.open, []
    ended = [r for r in before.ended if r.ending and now - r.ending.noticed_at < KEEP_ENDINGS]
    if incident and (event := _ending_event(incident, finding, previous_scan_at)):
        ending = _ending(incident, event, finding, now)
        ended.append(incident_row(incident, ending))
        log.append(
            replace(
                log_row(incident, event, ending.at, _why_ended(event, finding), now, scan.id),
                opened_as=Event(incident.finding.status),
                opened_at=incident.opened_at,
                opening_noticed_at=incident.noticed_at,
            )
        )
        incident = None
    if finding and incident:
        unknown = finding.status is Status.UNKNOWN
        latest = incident.finding if unknown else finding
        incident = replace(incident, finding=latest, unverified=unknown)
    elif finding and _opens(finding, before):
        # A tighter limit can put the deadline before the last ending; the log stays in order.
        not_before = [row.ending.at for row in (*before.ended, *ended) if row.ending]
        opened_at = max([min(finding.since or now, now), *not_before])
        incident = Incident(
            id=_incident_id(finding, scan), finding=finding, opened_at=opened_at, noticed_at=now
        )
        log.append(
            log_row(incident, Event(finding.status), opened_at, finding.reason, now, scan.id)
        )
    status = _status_row(finding, before.status, incident, now) if finding else None
    return CheckState(status, incident, tuple(ended[-_MAX_ENDINGS:])), log


def repeats(finding: Finding, row: StatusRow) -> bool:
    """Whether the finding shows no problem, and would leave the row as it is."""
    return (
        row.status is row.known_status is finding.status
        and finding.status in _NO_PROBLEM
        and row.incident_id is None
        and _stored_of(finding) == _stored_of(row)
    )


def incident_row(incident: Incident, ending: Ending | None = None) -> IncidentRow:
    """The incident as it is stored."""
    return IncidentRow(
        incident_id=incident.id, table_name=incident.finding.table, incident=incident, ending=ending
    )


def _ending_event(
    incident: Incident, found: Finding | None, previous_scan_at: datetime
) -> Event | None:
    was = incident.finding
    if found is None or found.status is Status.DORMANT:
        return Event.RETIRED
    if found.status is Status.UNKNOWN:
        return None
    written = bool(found.last_write and (not was.last_write or found.last_write > was.last_write))
    if found.status is was.status:
        # Written, then stale again between two scans. If the new deadline is also before the
        # previous scan, the table is only catching up and was never fresh.
        relapsed = written and found.since is not None and found.since > previous_scan_at
        return Event.FIXED if was.status is Status.STALE and relapsed else None
    if found.status is Status.GONE:
        return Event.GONE
    # A late shard, or a run that changed no rows, ends the incident without a newer last write.
    loaded = written or bool(found.since and found.since > incident.opened_at)
    if found.accepted or (was.status is Status.STALE and not loaded):
        return Event.ACCEPTED  # The limit moved, not the table: only a load is FIXED.
    return Event.FIXED


def _opens(finding: Finding, before: CheckState) -> bool:
    if finding.status is not Status.GONE:
        return finding.status.is_problem
    # A deleted table opens one incident, and only if it was healthy. If stale, that one ends.
    known = before.status.known_status if before.status else None
    return finding.check == FRESHNESS and known in (None, Status.OK)


def _ending(incident: Incident, event: Event, finding: Finding | None, now: datetime) -> Ending:
    at = None
    if finding and event is Event.FIXED:
        at = max(filter(None, (finding.last_write, finding.since)), default=None)
    elif finding and event is Event.GONE:
        at = finding.since
    return Ending(
        incident_id=incident.id,
        table=incident.finding.table,
        event=event,
        at=max(incident.opened_at, min(at or now, now)),
        noticed_at=now,
        renamed_to=finding.renamed_to if finding else None,
        by=finding.accepted_by if finding else None,
        reason=finding.accepted_because if finding else None,
        how=finding.headline if finding and finding.status is Status.OK else None,
    )


def _why_ended(event: Event, finding: Finding | None) -> str:
    if finding is None:
        return "no longer watched"
    relapsed = event is Event.FIXED and finding.status.is_problem
    return "written again between two scans" if relapsed else finding.reason


def _incident_id(finding: Finding, scan: Scan) -> str:
    if finding.is_reported:
        return finding.check.partition(":")[2]  # Chosen by whoever reported it.
    return hashlib.sha256(f"{finding.table}\n{finding.check}\n{scan.id}".encode()).hexdigest()[:12]


def log_row(
    incident: Incident,
    event: Event,
    at: datetime,
    reason: str,
    noticed_at: datetime,
    scan_id: str | None = None,
) -> LogRow:
    """A transition of the incident, as it is logged."""
    finding = incident.finding
    return LogRow(
        table_name=finding.table,
        check_name=finding.check,
        event=event,
        happened_at=at,
        noticed_at=noticed_at,
        incident_id=incident.id,
        tier=finding.tier,
        reason=reason,
        owner=finding.owner,
        evidence=finding.evidence if event.value == finding.status.value else None,
        cause=finding.cause,
        triage=finding.triage,
        scan_id=scan_id,
    )


def _status_row(
    finding: Finding, before: StatusRow | None, incident: Incident | None, now: datetime
) -> StatusRow:
    known, since = (before.known_status, before.known_since) if before else (None, None)
    if finding.status not in (known, Status.UNKNOWN):
        known, since = finding.status, now
    return StatusRow(
        table_name=finding.table,
        check_name=finding.check,
        status=finding.status,
        tier=finding.tier,
        reason=finding.reason,
        owner=finding.owner,
        since=finding.since,
        last_write=finding.last_write,
        expected=finding.expected,
        source=finding.source,
        evidence=finding.evidence,
        cause=finding.cause,
        incident_id=incident.id if incident else None,
        known_status=known,
        known_since=since,
    )

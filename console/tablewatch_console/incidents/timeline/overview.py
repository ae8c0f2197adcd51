"""The current facts of an incident, as `incident list` and `incident show` give them."""

from tablewatch.state import Where
from tablewatch.times import describe_duration
from tablewatch_console.incidents.session import Session
from tablewatch_console.incidents.windows import in_words
from tablewatch_notifier.api import Muting
from tablewatch_statuslog.api import RECENT_INCIDENTS, SCHEMA, STATUS_LOG, IncidentRecord


def list_records(session: Session, typed: str | None, everything: bool) -> list[dict[str, object]]:
    """The rows of `incident list`: the open and the quarantined incidents, or `everything`."""
    where = [Where(STATUS_LOG.c.table_name, "=", session.lookup.table(typed))] if typed else []
    quarantined = {row.incident_id for row in session.quarantines()}
    if not everything:
        recent = session.lookup.rows(SCHEMA, RECENT_INCIDENTS)
        if not (ids := quarantined | {row.incident_id for row in recent if not row.ending}):
            return []
        where.append(Where(STATUS_LOG.c.incident_id, "IN", sorted(ids)))
    incidents = session.lookup.incidents(*where)
    state, now = session.sender.state(), session.now()
    muting, records = Muting.at(now, state.memo.silences, session.config), []
    for incident in incidents:
        latest = incident.latest
        row = None if incident.ended else state.tracked.get(incident.id)
        until = row.acknowledged.until if row and row.acknowledged else None
        marks = {
            "acknowledged": bool(until and until > now),
            "silenced": bool(row and muting.mutes(row.incident.finding)),
            "quarantined": incident.id in quarantined,
        }
        records.append(
            {
                **{name: getattr(incident, name) for name in ("id", "table", "check")},
                **{name: getattr(latest, name) for name in ("tier", "reason", "owner", "cause")},
                **marks,
                "marks": [name for name, holds in marks.items() if holds],
                "status": (incident.ended or incident.opened).event,
                "opened_at": incident.opened.happened_at,
                "ended_at": incident.ended and incident.ended.happened_at,
                "acknowledged_until": until if marks["acknowledged"] else None,
            }
        )
    return records


def facts(session: Session, incident: IncidentRecord) -> dict[str, str]:
    """The heading of `incident show`, by label."""
    latest, report = incident.latest, session.report_of(incident)
    end = incident.ended.happened_at if incident.ended else session.now()
    lasted = describe_duration(end - incident.opened.happened_at)
    windows = session.quarantined_windows(incident)
    facts = {
        "Status": f"{incident.ended.event} after {lasted}"
        if incident.ended
        else f"open for {lasted}",
        "Check": incident.check,
        "Tier": latest.tier.value,
        "Owner": latest.owner,
        "Runbook": incident.live.finding.runbook if incident.live else None,
        "Cause": latest.cause,
        "Claim": report.claim if report else None,
        "Column": report.column if report else None,
        "Window": in_words(report.window, session.zone) if report else None,
        "Expected": report.expected if report else None,
        "Quarantined": "; ".join(in_words(window, session.zone) for window in windows),
    }
    return {name: value for name, value in facts.items() if value}

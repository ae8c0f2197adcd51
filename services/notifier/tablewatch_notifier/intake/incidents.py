"""Updating the notifier's copy of the incidents from the statuslog's transitions."""

from collections.abc import Mapping
from datetime import datetime

from tablewatch.copying import replace
from tablewatch.messages.events import Transitions
from tablewatch.messages.findings import Ending, Incident
from tablewatch.messages.scopes import Watermarks
from tablewatch_notifier.state.tables import TrackedIncident
from tablewatch_notifier.summary import STABLE_AFTER


def take_in(
    tracked: Mapping[str, TrackedIncident],
    message: Transitions,
    sequences: Watermarks,
    now: datetime,
) -> dict[str, TrackedIncident]:
    """The scope's incidents after a message. Names that have seen a later one keep what they have.

    An incident that opened and ended unseen is left out: nobody heard of it, so nobody needs to.
    """
    still_open = {incident.id: incident for incident in message.open}
    endings = {ending.incident_id: ending for ending in message.ended}
    after = dict(tracked)
    for row in tracked.values():
        if row.ending or sequences.at(row.table_name) >= message.sequence:
            continue
        if incident := still_open.get(row.incident_id):
            after[row.incident_id] = _revised(row, incident, now)
        else:
            ending = endings.get(row.incident_id) or _unexplained(row, message.scan.observed_at)
            after[row.incident_id] = replace(row, ending=ending, changed_at=now)
    new = [incident for incident in message.open if incident.id not in after]
    latest = (
        {row.subject: row for row in sorted(after.values(), key=lambda row: row.age_order)}
        if new
        else {}
    )
    for incident in new:
        table = incident.finding.table
        if sequences.at(table) < message.sequence:
            after[incident.id] = TrackedIncident(
                incident_id=incident.id,
                table_name=table,
                incident=incident,
                changed_at=now,
                flaps=_flaps(latest.get((table, incident.finding.check)), incident),
            )
    return after


def _revised(row: TrackedIncident, incident: Incident, now: datetime) -> TrackedIncident:
    """News that is already waiting keeps its date, so that more cannot put off its digest."""
    if incident == row.incident:
        return row
    was = row.incident.finding
    behind = (each.predates(was) or (each.joined and not was.cause) for each in row.heard.values())
    waiting = was.tier is incident.finding.tier and (not row.heard or any(behind))
    return replace(row, incident=incident, revised_at=row.revised_at if waiting else now)


def _unexplained(row: TrackedIncident, observed_at: datetime) -> Ending:
    at = max(observed_at, row.incident.noticed_at)
    return Ending(
        incident_id=row.incident_id, table=row.table_name, event=None, at=at, noticed_at=at
    )


def _flaps(previous: TrackedIncident | None, incident: Incident) -> int:
    if previous is None or previous.ending is None:
        return 0
    turned_at = previous.ending.noticed_at
    brief = (
        max(turned_at - previous.incident.noticed_at, incident.noticed_at - turned_at)
        < STABLE_AFTER
    )
    return previous.flaps + 1 if brief else 0

"""Warns the owners downstream that a table is suspect."""

from datetime import datetime

from tablewatch.messages.commands import Advise, Window
from tablewatch.messages.sending import Receipt
from tablewatch.text import counted
from tablewatch_console.incidents.session import Session
from tablewatch_console.incidents.stored_lineage import StoredLineage
from tablewatch_console.incidents.windows import in_words
from tablewatch_console.output import warn
from tablewatch_statuslog.api import IncidentRecord


def notify_downstream(
    session: Session,
    incident: IncidentRecord,
    window: Window | None,
    next_update: datetime,
    reason: str | None,
) -> tuple[Receipt, str]:
    """Send the warning and note it in the timeline. Returns the receipt and a summary."""
    window = window or session.outage(incident)
    affected, due = StoredLineage(session).affected(incident.table), session.time(next_update)
    about = session.about(incident, reason)
    receipt = session.send(
        Advise(**about, affected=affected, window=window, next_update=next_update)
    )
    if missed := receipt.actions[0].warning:
        warn(f"{missed}; tell them yourself, or add a route")
    if window is None:
        warn("no window is known; if older rows are wrong too, repeat this with --from and --to")
    span = f"for {in_words(window, session.zone)}" if window else "since the incident opened"
    session.note(incident, f"warned that it is suspect {span}; next update by {due}")
    below = counted(sum(1 + each.others for each in affected), "dependent")
    return (
        receipt,
        f"{incident.table} is suspect {span}, with {below}. Your next update is due {due}.",
    )

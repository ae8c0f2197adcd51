"""Acknowledging, snoozing and accepting from a table's page."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import urlsplit

from flask import Request
from pydantic import BaseModel, Field, ValidationError
from werkzeug.exceptions import BadRequest, Conflict, Forbidden

from tablewatch.budget import Budget
from tablewatch.messages.clicks import Choice
from tablewatch.messages.commands import Command
from tablewatch.messages.responding import Responder
from tablewatch.messages.sending import Receipt
from tablewatch.state import Select, Store, Where
from tablewatch.text import one_line
from tablewatch_dashboard.shapes import ActionableIncident, Buttons
from tablewatch_dashboard.state.snapshot import Snapshot
from tablewatch_notifier.api import is_expectable
from tablewatch_statuslog.api import RECENT_INCIDENTS, SCHEMA, IncidentRecord, incident_records

_WEEK_SECONDS = 7 * 86400


@dataclass(frozen=True, slots=True)
class Visitor:
    """The person behind a request."""

    name: str
    may_act: bool


@dataclass(frozen=True, slots=True)
class Access:
    """How a server tells who is asking, and sends their commands."""

    identify: Callable[[Request], Visitor]
    """Raises an HTTP error for a request that must get nothing."""
    send: Callable[[Command], Receipt]


class ActionRequest(BaseModel, extra="forbid"):
    """What the page posts. Its choices and lengths are those of Slack's buttons."""

    choice: Choice
    incident: str = Field(min_length=1, max_length=100)
    seconds: int = Field(default=86400, ge=60, le=_WEEK_SECONDS)
    reason: str = Field(default="", max_length=500)


def buttons_for(snapshot: Snapshot, name: str, visitor: Visitor) -> Buttons:
    """What a table's page needs in order to draw its buttons."""
    incidents: list[ActionableIncident] = [
        {"id": each.id, "check": each.finding.check, "acceptable": is_expectable(each.finding)}
        for each in snapshot.open
        if each.finding.table == name
    ]
    return {"person": visitor.name, "mayAct": visitor.may_act, "incidents": incidents}


def read_request(request: Request) -> ActionRequest:
    """Raises an HTTP error unless our own page could have sent the request."""
    # A browser sends the sign-in cookie whichever site asks it to. It also says which site that
    # was, and lets no other site post JSON without a preflight, which is never granted.
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    is_own = (
        site == "same-origin" if site else not origin or urlsplit(origin).netloc == request.host
    )
    if not (is_own and request.mimetype == "application/json"):
        raise Forbidden("Only the dashboard's own page can act.")
    try:
        return ActionRequest.model_validate_json(request.get_data())
    except ValidationError as error:
        first = error.errors()[0]
        raise BadRequest(f"{'.'.join(map(str, first['loc'])) or 'body'}: {first['msg']}") from None


def carry_out(asked: ActionRequest, responder: Responder, store: Store) -> str:
    """Send the command, wait for its recorded outcome, and put that in words."""
    incident = _open_incident(store, asked.incident)
    length, reason = timedelta(seconds=asked.seconds), one_line(asked.reason)
    if asked.choice is Choice.ACKNOWLEDGE:
        return f"Acknowledged: {responder.acknowledge(incident, length, reason).outcome}."
    if asked.choice is Choice.SNOOZE:
        silence, receipt = responder.snooze(
            incident.table, incident.opened.check_name, length, reason
        )
        return f"Snoozed: {receipt.outcome}. `tablewatch silence lift {silence.id}` ends it early."
    receipt = responder.accept([incident], reason=reason)
    unsent = (f" {name} has not been told yet: {why}." for name, why in receipt.unsent.items())
    return f"Accepted: {receipt.outcome}.{''.join(unsent)}"


def _open_incident(store: Store, incident_id: str) -> IncidentRecord:
    """Read anew: the page may be minutes old, and must not act on the table's next incident."""
    select = Select(RECENT_INCIDENTS, [Where(RECENT_INCIDENTS.c.incident_id, "=", incident_id)])
    rows = store.read([select], Budget())[RECENT_INCIDENTS] if store.head(SCHEMA, Budget()) else []
    if not (records := incident_records([], [row for row in rows if row.ending is None])):
        raise Conflict("Nothing changed: that incident is no longer open.")
    return records[0]

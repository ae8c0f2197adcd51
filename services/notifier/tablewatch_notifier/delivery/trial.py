"""Sending a marked test alert, for `doctor --send-test`. No state is read or written."""

import time
import uuid
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, tzinfo

from tablewatch.budget import Budget
from tablewatch.messages.findings import Ending, Event, Finding, Incident, Status, Tier
from tablewatch.service.doctor import DoctorLine, failed, ok, unchecked
from tablewatch_notifier.channels import open_channel
from tablewatch_notifier.channels.outcomes import NotSent, Outcome, Sent, Unsure
from tablewatch_notifier.delivery.sending import DeliverySender
from tablewatch_notifier.planning.routing import takes_events
from tablewatch_notifier.rendering.wording import SummaryWriter
from tablewatch_notifier.state.tables import Delivery
from tablewatch_notifier.summary import Entry, Form, News

_TITLE = "TEST: an alert from tablewatch doctor"
_STATEMENT = "This is a test of the route. Nothing is wrong, and there is nothing to do."
_SECONDS = 60.0
_AGAIN = "correct that, then: tablewatch doctor --send-test"


def send_trial(destination: str, zone: tzinfo, now: datetime) -> Iterator[DoctorLine]:
    """Send the test alert, and resolve it where it would otherwise keep paging."""
    opened = Entry(news=News.OPENED, incident=_incident(now))
    outcome = _send(destination, opened, zone, now)
    # Also after an unknown outcome, since the trigger may have arrived.
    resolving = takes_events(destination) and isinstance(outcome, Sent | Unsure)
    closing = _send(destination, _ended(opened, now), zone, now) if resolving else Sent()
    if isinstance(outcome, NotSent):
        yield failed(destination, outcome.error, _AGAIN)
    elif not isinstance(outcome, Sent):
        yield unchecked(destination, f"the test may not have arrived: {_why(outcome)}")
    elif isinstance(closing, Sent):
        yield ok(destination, "triggered and resolved" if resolving else "sent")
    if not isinstance(closing, Sent):
        fix = f"resolve {opened.incident.id} there by hand"
        yield failed(destination, f"the test could not be resolved: {_why(closing)}", fix)


def _incident(now: datetime) -> Incident:
    finding = Finding(
        table="tablewatch.doctor.test",
        check="test",
        status=Status.FAILING,
        tier=Tier.WARNING,
        reason=_STATEMENT,
    )
    return Incident(id=f"test-{uuid.uuid4().hex}", finding=finding, opened_at=now, noticed_at=now)


def _ended(entry: Entry, now: datetime) -> Entry:
    incident = entry.incident
    ending = Ending(
        incident_id=incident.id,
        table=incident.finding.table,
        event=Event.FIXED,
        at=now,
        noticed_at=now,
    )
    return replace(entry, news=News.ENDED, ending=ending)


def _send(destination: str, entry: Entry, zone: tzinfo, now: datetime) -> Outcome:
    summary = SummaryWriter(now, zone).summary(Form.ALERT, [entry])
    [section] = summary.sections
    # Without the link and the owner, since there is no such table.
    item = replace(
        section.items[0],
        url=None,
        details=(),
        action=None,
        incidents=(),
        headline="",
        statement=f"TEST. {_STATEMENT}",
    )
    delivery = Delivery(
        delivery_id=uuid.uuid4().hex,
        destination=destination,
        form=Form.ALERT,
        summary=replace(summary, title=_TITLE, sections=(replace(section, items=(item,)),)),
        entry=entry,
        first_claimed_at=now,
        holder="doctor",
        claimed_until=now,
        repeat_at=now,
    )
    sender = DeliverySender(open_channel(destination), Budget(_SECONDS), time.sleep)
    return sender.run([delivery], [])[delivery.delivery_id]


def _why(outcome: Outcome) -> str:
    return outcome.error if isinstance(outcome, NotSent | Unsure) else "time ran out"

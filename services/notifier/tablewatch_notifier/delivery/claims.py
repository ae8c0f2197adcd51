"""Claiming: freezing the messages that are due, so that one handler alone sends them."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from tablewatch.copying import replace
from tablewatch_notifier.planning.drafts import Draft, drafts
from tablewatch_notifier.planning.routing import Routing, takes_events
from tablewatch_notifier.planning.upkeep import prune
from tablewatch_notifier.rendering.wording import SummaryWriter
from tablewatch_notifier.state.notifier import NotifierState
from tablewatch_notifier.state.tables import Claim, Delivery, Notice
from tablewatch_notifier.summary import Form, News, has_long_evidence

CLAIM = timedelta(minutes=2)
GRACE = timedelta(minutes=3)
"""After a claim runs out: time for a request that was still on its way to land and be found."""
_MOST_SUMMARIES = 20  # To one destination under one claim; the rest go under the next.
_MOST_EVENTS = 100


@dataclass(frozen=True, slots=True)
class SendAttempt:
    """One attempt at sending whatever is due."""

    holder: str
    """Unique to this attempt, so that it knows its own claims after a commit's reply is lost."""
    after_scan: bool
    """A scan has just completed, which is when a broken destination is worth another try."""
    skipped: Collection[str] = ()
    """Destinations that have already failed this handler."""


def claim(
    state: NotifierState, routing: Routing, attempt: SendAttempt, now: datetime
) -> NotifierState:
    """The state with everything that is due, and may be tried, claimed by the attempt."""
    if any(delivery.holder == attempt.holder for delivery in state.outbox.values()):
        return state
    due = drafts(state, routing, now)
    state, abandoned = prune(state, routing, due.keys(), now)
    due = {
        name: each[: _MOST_EVENTS if takes_events(name) else _MOST_SUMMARIES]
        for name, each in due.items()
        if name not in abandoned and may_try(state, name, attempt, now)
    }
    outbox = {
        key: _reclaimed(replace(delivery, attempts=delivery.attempts + 1), attempt, now)
        if delivery.repeat_at <= now and may_try(state, delivery.destination, attempt, now)
        else delivery
        for key, delivery in state.outbox.items()
    }
    after = _freeze(replace(state, outbox=outbox), due, routing, attempt, now)
    if after.outbox == state.outbox:
        return after
    claimed_at = max(now, after.memo.claimed_at or now)
    return replace(after, memo=replace(after.memo, claimed_at=claimed_at))


def may_try(state: NotifierState, destination: str, attempt: SendAttempt, now: datetime) -> bool:
    """Whether the destination may be called, given how its last delivery went."""
    failure = state.memo.troubles.get(destination)
    ready = not failure or failure.retry_at <= now or (failure.permanent and attempt.after_scan)
    return ready and destination not in attempt.skipped


def _reclaimed(delivery: Delivery, attempt: SendAttempt, now: datetime) -> Delivery:
    until = now + CLAIM
    return replace(delivery, holder=attempt.holder, claimed_until=until, repeat_at=until + GRACE)


def _freeze(
    state: NotifierState,
    due: Mapping[str, list[Draft]],
    routing: Routing,
    attempt: SendAttempt,
    now: datetime,
) -> NotifierState:
    writer = SummaryWriter(
        state.memo.as_of or now,
        routing.config.timezone,
        routing.config.dashboard_url,
        routing.config.slack_buttons,
    )
    notice_destination, notices = _notice_destination(state, due, routing, attempt)
    messages = [(name, draft) for name, each in due.items() for draft in each]
    if notice_destination and (
        takes_events(notice_destination) or not _has_alert(due, notice_destination)
    ):
        messages.insert(0, (notice_destination, Draft(Form.ALERT)))
    outbox, memo = dict(state.outbox), state.memo
    tracked = dict(state.tracked)
    for position, (name, draft) in enumerate(messages):
        # With the time, since an attempt whose claim expired may claim again under the same name.
        key = hashlib.sha256(f"{attempt.holder}/{now}/{position}".encode()).hexdigest()[:24]
        notes: list[Notice] = []
        if name == notice_destination:  # Its first message is an alert, even with none due.
            notes, notice_destination = notices, None
            assigned = (replace(n, delivery_id=key) if n in notices else n for n in memo.notices)
            memo = replace(memo, notices=tuple(assigned))
        outbox[key] = Delivery(
            delivery_id=key,
            destination=name,
            form=draft.form,
            thread=draft.thread,
            summary=writer.summary(draft.form, draft.entries, notes, draft.mentions),
            entry=draft.entries[0] if takes_events(name) and draft.entries else None,
            position=position,
            first_claimed_at=now,
            holder=attempt.holder,
            claimed_until=now + CLAIM,
            repeat_at=now + CLAIM + GRACE,
        )
        for entry in draft.entries:
            if entry.news is not News.STILL_OPEN:
                member = Claim(
                    delivery_id=key,
                    destination=name,
                    news=entry.news,
                    tier=entry.incident.finding.tier,
                    advice=entry.advice.id if entry.advice else None,
                    responses=entry.responses,
                    since=entry.incident.finding.worsened_at or entry.incident.finding.since,
                    long_evidence=has_long_evidence(entry.incident.finding),
                )
                row = tracked[entry.incident.id]
                tracked[row.incident_id] = replace(row, claims=(*row.claims, member))
    return replace(state, memo=memo, tracked=tracked, outbox=outbox)


def _has_alert(due: Mapping[str, list[Draft]], destination: str) -> bool:
    return any(draft.form is Form.ALERT for draft in due.get(destination, ()))


def _notice_destination(
    state: NotifierState, due: Mapping[str, list[Draft]], routing: Routing, attempt: SendAttempt
) -> tuple[str | None, list[Notice]]:
    """A working destination for the unsent notices, by preference one that has an alert due."""
    notices = [notice for notice in state.memo.notices if notice.delivery_id is None]
    working = [
        name
        for name in routing.destinations
        if name not in attempt.skipped
        and not ((failure := state.memo.troubles.get(name)) and failure.waiting)
    ]
    notice_destination = min(
        working,
        key=lambda name: (
            name in state.memo.troubles,
            takes_events(name),
            not _has_alert(due, name),
        ),
        default=None,
    )
    if notice_destination and takes_events(notice_destination):
        # Worth a page only if people cannot be reached otherwise.
        notices = [notice for notice in notices if notice.about]
    notices = [notice for notice in notices if notice.about != notice_destination]
    return (notice_destination, notices) if notice_destination and notices else (None, [])

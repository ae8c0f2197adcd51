"""Recording the outcomes of deliveries."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta

from tablewatch.copying import replace
from tablewatch.text import cut, one_line
from tablewatch_notifier.channels.outcomes import NotSent, Outcome, Sent, Unsure
from tablewatch_notifier.intake.partial_scans import MOST_NOTICES
from tablewatch_notifier.planning.notified import after_delivery
from tablewatch_notifier.state.notifier import NotifierState
from tablewatch_notifier.state.tables import (
    AlertRow,
    Claim,
    Delivery,
    DestinationError,
    Notice,
    TrackedIncident,
)
from tablewatch_notifier.summary import Form

REPORT_AFTER = timedelta(hours=1)
"""How long a destination may keep failing with temporary errors before that is reported."""
ALARM_AFTER = timedelta(minutes=90)
"""How long a destination may keep failing before a deployment's own alarm fires."""
_RETRY_BROKEN = timedelta(hours=1)
_LONGEST_WAIT = 86400.0


def long_failing(state: NotifierState, now: datetime) -> list[str]:
    """The destinations with alerts waiting that still failed ALARM_AFTER after they first did."""
    names = []
    for name, failure in state.memo.troubles.items():
        # The wait for the next try does not count, as the destination may work again by then.
        failed_at = failure.retry_at - _RETRY_BROKEN if failure.permanent else failure.retry_at
        if failure.waiting and min(failed_at, now) - failure.since >= ALARM_AFTER:
            names.append(name)
    return names


def record(
    state: NotifierState, outcomes: Mapping[str, Outcome], holder: str, now: datetime
) -> NotifierState:
    """The state after these outcomes, by delivery id. Recording them again changes nothing."""
    outcomes = {
        key: outcome
        for key, outcome in outcomes.items()
        # Anyone may report an arrival, but only the holder knows that there was none.
        if key in state.outbox and (isinstance(outcome, Sent) or state.outbox[key].holder == holder)
    }
    by_destination: dict[str, dict[str, Outcome]] = defaultdict(dict)
    for key, outcome in outcomes.items():
        by_destination[state.outbox[key].destination][key] = outcome
    members = Counter(c.delivery_id for row in state.tracked.values() for c in row.claims)
    after = state
    for destination, its_outcomes in sorted(by_destination.items()):
        after = _record_failure(after, destination, its_outcomes, members, now)
    outbox = dict(state.outbox)
    sent: dict[str, Sent] = {}
    for key, outcome in outcomes.items():
        delivery = outbox.pop(key)
        is_edit = delivery.form is Form.EDIT
        if is_edit and isinstance(outcome, NotSent) and outcome.permanent:
            outcome = Sent()  # The alert was deleted or is locked: there is nothing to edit.
        if isinstance(outcome, Sent):
            sent[key] = outcome
        elif isinstance(outcome, Unsure) or delivery.attempts > 1:
            # This attempt or an earlier one may have arrived, so it stays as it was frozen.
            wait = isinstance(outcome, Unsure) and outcome.findable
            outbox[key] = replace(
                delivery, holder="", repeat_at=delivery.repeat_at if wait else now
            )
    return _close_claims(after, outbox, sent, now)


def _close_claims(
    state: NotifierState, outbox: Mapping[str, Delivery], sent: Mapping[str, Sent], now: datetime
) -> NotifierState:
    """Turn the claims of sent deliveries into what was heard, and free those of dropped ones."""
    tracked, history = dict(state.tracked), []
    for key, row in state.tracked.items():
        for claim in row.claims:
            if claim.delivery_id in sent:
                delivery, outcome = state.outbox[claim.delivery_id], sent[claim.delivery_id]
                heard = after_delivery(
                    row.heard.get(claim.destination), claim, delivery, outcome.thread, now
                )
                row = replace(row, heard={**row.heard, claim.destination: heard})
                if not claim.news.is_addendum:
                    history.append(_about(_sent_row(delivery, outcome, now), row, claim))
        if (kept := tuple(c for c in row.claims if c.delivery_id in outbox)) != row.claims:
            tracked[key] = replace(row, claims=kept)
    for key in sent:
        if state.outbox[key].summary.notes:
            history.append(_sent_row(state.outbox[key], sent[key], now))
    notices = tuple(
        notice if notice.delivery_id in outbox else replace(notice, delivery_id=None)
        for notice in state.memo.notices
        if notice.delivery_id not in sent
    )
    memo = replace(state.memo, notices=notices)
    return NotifierState(memo, tracked, outbox, (*state.history, *history))


def _sent_row(delivery: Delivery, sent: Sent, now: datetime) -> AlertRow:
    return AlertRow(
        recorded_at=now,
        destination=delivery.destination,
        outcome="sent",
        delivery_id=delivery.delivery_id,
        form=delivery.form,
        title=delivery.summary.title,
        reference=sent.thread,
    )


def _about(sent: AlertRow, row: TrackedIncident, claim: Claim) -> AlertRow:
    return replace(
        sent,
        news=claim.news,
        incident_id=row.incident_id,
        table_name=row.table_name,
        check_name=row.incident.finding.check,
        tier=claim.tier,
    )


def _record_failure(
    state: NotifierState,
    destination: str,
    outcomes: Mapping[str, Outcome],
    members: Counter[str],
    now: datetime,
) -> NotifierState:
    """Keep why the destination failed, and report it once. `members` counts claims by message."""
    memo, before = state.memo, state.memo.troubles.get(destination)
    others = {name: failure for name, failure in memo.troubles.items() if name != destination}
    # A failed edit does not mark the destination as failing, unless it asks us to slow down.
    results = {
        key: outcome
        for key, outcome in outcomes.items()
        if state.outbox[key].form is not Form.EDIT
        or (isinstance(outcome, NotSent) and outcome.retry_after)
    }
    failed = [(key, o) for key, o in results.items() if isinstance(o, NotSent | Unsure)]
    if not failed:
        if not any(isinstance(outcome, Sent) for outcome in results.values()):
            return state
        notices = tuple(n for n in memo.notices if n.about != destination or n.delivery_id)
        return replace(state, memo=replace(memo, troubles=others, notices=notices))
    key, failure = failed[-1]
    error = cut(one_line(failure.error), 500)
    permanent = isinstance(failure, NotSent) and failure.permanent
    wait = min(failure.retry_after, _LONGEST_WAIT) if isinstance(failure, NotSent) else 0.0
    latest = DestinationError(
        error=error,
        permanent=permanent,
        since=before.since if before else now,
        waiting=sum(members[k] or 1 for k, o in results.items() if not isinstance(o, Sent)),
        retry_at=now + (_RETRY_BROKEN if permanent else timedelta(seconds=wait)),
        reported=bool(before and before.reported),
    )
    notices = memo.notices
    if not latest.reported and (permanent or now - latest.since >= REPORT_AFTER):
        latest = replace(latest, reported=True)
        text = (
            f"Alerts are not reaching {destination}: {error.rstrip('.')}. "
            "They are kept, and will be sent once it works."
        )
        notices = (*notices, Notice(text=text, about=destination))[-MOST_NOTICES:]
    history = state.history
    if not before or before.error != error:  # Once for each error, not for each retry.
        row = _sent_row(state.outbox[key], Sent(), now)
        history = (*history, replace(row, outcome="failed", error=error))
    memo = replace(memo, troubles={**others, destination: latest}, notices=notices)
    return replace(state, memo=memo, history=history)

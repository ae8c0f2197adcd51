"""Removing finished incidents and dead destinations, so that the working state stays small."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta

from tablewatch_notifier.planning.news import CATCH_UP
from tablewatch_notifier.planning.routing import Routing
from tablewatch_notifier.state.notifier import NotifierState
from tablewatch_notifier.state.tables import AlertRow, TrackedIncident
from tablewatch_notifier.summary import STABLE_AFTER

ABANDON_AFTER = timedelta(days=1)
_KEEP_FOR_EDITS = timedelta(days=1)


def prune(
    state: NotifierState, routing: Routing, with_news: Collection[str], now: datetime
) -> tuple[NotifierState, set[str]]:
    """The state without what is finished, and the destinations that were given up on.

    A destination that no route names any more still hears how its incidents end, unless it has
    been failing for a day: it was most likely taken out because it is gone.
    """
    abandoned = {
        name
        for name, failure in state.memo.troubles.items()
        if name not in routing.destinations
        and now - failure.since >= ABANDON_AFTER
        # An old failure says nothing of a destination that has had no news, and so no try, since.
        and (failure.retry_at - failure.since >= ABANDON_AFTER or not _is_owed(state, name))
        and not _was_told_since(state, name, now - ABANDON_AFTER)
    }
    for name in sorted(abandoned):
        state = _abandon(state, name, now)
    owed = {*with_news, *(delivery.destination for delivery in state.outbox.values())}
    troubles = {
        name: failure if name in owed else replace(failure, waiting=0)
        for name, failure in state.memo.troubles.items()
        # One that was reported is remembered until it works again, so that it is reported once.
        if name in owed or failure.reported or failure.retry_at > now
    }
    causes = {row.incident.finding.cause for row in state.tracked.values() if not row.ending}
    unfinished = [
        row
        for row in state.tracked.values()
        if not _finished(row, now)
        # Without it, the tables that are still catching up would each page.
        or (row.table_name in causes and now - row.changed_at < CATCH_UP)
    ]
    # An alert that will be edited again must still know all that it announced.
    threads = {heard.thread for row in unfinished for heard in row.heard.values()} - {None}
    tracked = {row.incident_id: row for row in unfinished} | {
        key: row
        for key, row in state.tracked.items()
        if any(heard.thread in threads for heard in row.heard.values())
    }
    return replace(state, memo=replace(state.memo, troubles=troubles), tracked=tracked), abandoned


def _is_owed(state: NotifierState, destination: str) -> bool:
    return any(
        row.claimed_for(destination) or ((heard := row.heard.get(destination)) and not heard.ended)
        for row in state.tracked.values()
    )


def _was_told_since(state: NotifierState, destination: str, since: datetime) -> bool:
    told = (row.heard.get(destination) for row in state.tracked.values())
    return any(heard and heard.at > since for heard in told)


def _finished(row: TrackedIncident, now: datetime) -> bool:
    told = all(
        heard.ended and (heard.struck or not heard.thread or now - heard.at > _KEEP_FOR_EDITS)
        for heard in row.heard.values()
    )
    # Kept a while in any case, since flapping is told from how the last incident went.
    return bool(row.ending) and told and not row.claims and now - row.changed_at >= STABLE_AFTER


def _abandon(state: NotifierState, name: str, now: datetime) -> NotifierState:
    memo = state.memo
    outbox = {key: each for key, each in state.outbox.items() if each.destination != name}
    error = memo.troubles[name].error
    return NotifierState(
        replace(
            memo,
            troubles={key: each for key, each in memo.troubles.items() if key != name},
            notices=tuple(
                notice if notice.delivery_id in outbox else replace(notice, delivery_id=None)
                for notice in memo.notices
            ),
        ),
        {
            key: replace(
                row,
                heard={other: heard for other, heard in row.heard.items() if other != name},
                claims=tuple(claim for claim in row.claims if claim.destination != name),
            )
            for key, row in state.tracked.items()
        },
        outbox,
        (
            *state.history,
            AlertRow(recorded_at=now, destination=name, outcome="abandoned", error=error),
        ),
    )

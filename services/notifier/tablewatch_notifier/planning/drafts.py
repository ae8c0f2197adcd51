"""Grouping the news into the messages that each destination is due."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from tablewatch.config import Config
from tablewatch.copying import replace
from tablewatch_notifier.planning.due import DueNews, Planner
from tablewatch_notifier.planning.muting import Muting
from tablewatch_notifier.planning.news import CheckHistory, reminder_wait
from tablewatch_notifier.planning.routing import Recipient, Routing, takes_events
from tablewatch_notifier.state.notifier import NotifierState
from tablewatch_notifier.state.tables import TrackedIncident
from tablewatch_notifier.summary import Entry, Form, News

_RETRY_EDITS_FOR = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Draft:
    """A message that is due and not yet claimed."""

    form: Form
    entries: tuple[Entry, ...] = ()
    thread: str | None = None
    mentions: tuple[str, ...] = ()


def drafts(state: NotifierState, routing: Routing, now: datetime) -> dict[str, list[Draft]]:
    """For each destination with news, its messages, the most pressing first."""
    planner = Planner(state, routing, now)
    due: dict[str, list[DueNews]] = defaultdict(list)
    for item in planner.due():
        due[item.destination].append(item)
    planned: dict[str, list[Draft]] = defaultdict(list)
    for destination, items in due.items():
        if takes_events(destination):
            items.sort(key=lambda item: -item.entry.incident.finding.tier.rank)
            planned[destination] += [Draft(Form.ALERT, (item.entry,)) for item in items]
        else:
            planned[destination] += _summaries(destination, items, routing.config, now)
            planned[destination] += _digest(destination, items, state, planner.muting, routing, now)
    for destination, draft in (*_evidence(state), *_edits(state, planner, routing, now)):
        planned[destination].append(draft)
    return {destination: each for destination, each in planned.items() if each}


def _summaries(
    destination: str, items: list[DueNews], config: Config, now: datetime
) -> list[Draft]:
    """One message of its own, and one reply in each thread that has news."""
    reminding = any(
        item.entry.news is News.REMINDER
        and now - (heard := item.row.heard[destination]).at
        >= reminder_wait(config, heard.reminders)
        for item in items
    )
    threads: dict[str | None, list[DueNews]] = {None: []}
    for item in items:
        if not item.digest_since and (reminding or item.entry.news is not News.REMINDER):
            threads.setdefault(item.thread, []).append(item)
    return [
        Draft(
            Form.REPLY if thread else Form.ALERT,
            tuple(item.entry for item in members),
            thread,
            tuple(dict.fromkeys(mention for item in members for mention in item.mentions)),
        )
        for thread, members in threads.items()
        if members
    ]


def _digest(
    destination: str,
    items: list[DueNews],
    state: NotifierState,
    muting: Muting,
    routing: Routing,
    now: datetime,
) -> list[Draft]:
    """The digest is due when the hour for it has passed since some of its news came in."""
    config = routing.config
    today = now.astimezone(config.timezone).date()
    hours = (
        datetime.combine(today - timedelta(days=back), config.digest_at, config.timezone)
        for back in (0, 1)
    )
    last_hour = next(hour for hour in hours if hour <= now)
    if not any(item.digest_since and item.digest_since <= last_hour for item in items):
        return []
    members = {item.row.incident_id: item for item in items if item.digest_since}
    still_open = [
        Entry(news=News.STILL_OPEN, incident=row.incident)
        for row in state.tracked.values()
        if not (row.ending or row.incident_id in members or muting.mutes(row.incident.finding))
        and routing.concerns(destination, row.incident.finding)
    ]
    return [Draft(Form.DIGEST, (*(item.entry for item in members.values()), *still_open))]


def _evidence(state: NotifierState) -> Iterator[tuple[str, Draft]]:
    """One reply under each alert that left out long evidence."""
    threads: dict[tuple[str, str | None], list[Entry]] = defaultdict(list)
    for row in state.tracked.values():
        for destination, heard in row.heard.items():
            claimed = any(claim.destination == destination for claim in row.claims)
            if heard.evidence_due and row.incident.finding.evidence and not (row.ending or claimed):
                threads[destination, heard.thread].append(
                    Entry(news=News.EVIDENCE, incident=row.incident)
                )
    for (destination, thread), entries in threads.items():
        yield destination, Draft(Form.REPLY, tuple(entries), thread)


def _edits(
    state: NotifierState, planner: Planner, routing: Routing, now: datetime
) -> Iterator[tuple[str, Draft]]:
    """An alert is edited when one of its incidents ends or is answered, one edit at a time."""
    threads: dict[tuple[str, str], list[tuple[CheckHistory, TrackedIncident, News]]] = defaultdict(
        list
    )
    outdated = set()
    for history in planner.histories:
        for row in history.rows:
            for destination, heard in row.heard.items():
                if heard.thread is None:
                    continue
                if history.over(row, heard):
                    told_long_ago = heard.ended and now - heard.at > _RETRY_EDITS_FOR
                    news, changed = News.STRUCK, not heard.struck and not told_long_ago
                else:
                    changed = not row.ending and planner.responses(row) != heard.responses
                    news = News.ANSWERED if changed else News.STILL_OPEN
                threads[destination, heard.thread].append((history, row, news))
                if changed:
                    outdated.add((destination, heard.thread))
    busy = {(d.destination, d.thread) for d in state.outbox.values() if d.form is Form.EDIT}
    for destination, thread in sorted(outdated - busy):
        entries = []
        for history, row, news in threads[destination, thread]:
            recipient = routing.audience(row.incident.finding).get(destination, Recipient())
            entry = history.entry(row, news, destination)
            entries.append(
                replace(entry, affected=recipient.affected, responses=planner.responses(row))
            )
        yield destination, Draft(Form.EDIT, tuple(entries), thread)

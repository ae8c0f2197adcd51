"""The news that is due, after silences, acknowledgements and shared causes are applied."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from operator import attrgetter

from tablewatch.copying import record, replace
from tablewatch.messages.findings import Tier
from tablewatch_notifier.planning.muting import Muting
from tablewatch_notifier.planning.news import CheckHistory
from tablewatch_notifier.planning.routing import Routing, takes_events
from tablewatch_notifier.state.notifier import NotifierState
from tablewatch_notifier.state.tables import TrackedIncident
from tablewatch_notifier.summary import Entry, News, OnCallResponse


@record()
class DueNews:
    """One piece of news for one destination."""

    destination: str
    row: TrackedIncident
    entry: Entry
    thread: str | None = None
    mentions: tuple[str, ...] = ()
    digest_since: datetime | None = None
    """For news that waits for the digest: since when."""


def histories(rows: Iterable[TrackedIncident], now: datetime) -> list[CheckHistory]:
    """The incidents, by table and check."""
    grouped: dict[tuple[str, str], list[TrackedIncident]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row.incident.noticed_at, row.table_name)):
        grouped[row.subject].append(row)
    return [
        CheckHistory(sorted(each, key=attrgetter("age_order")), now) for each in grouped.values()
    ]


class Planner:
    """Decides what each destination should hear now."""

    def __init__(self, state: NotifierState, routing: Routing, now: datetime) -> None:
        self.histories = histories(state.tracked.values(), now)
        self.muting = Muting.at(now, state.memo.silences, routing.config)
        self._routing, self._now = routing, now
        silences = sorted(state.memo.silences, key=lambda each: each.until, reverse=True)
        self._silences = [each for each in silences if now < each.until]
        causes = {row.incident.finding.cause for row in state.tracked.values()}
        self._roots: dict[str, list[TrackedIncident]] = defaultdict(list)
        for history in self.histories:
            if (table := history.rows[-1].table_name) in causes:
                self._roots[table] += history.as_cause

    def due(self) -> list[DueNews]:
        """Every piece of news. What has a cause comes last, since it follows its cause."""
        own = [
            due
            for history in self.histories
            for row in history.rows
            if not self._causes(row)
            for due in self._due(history, row)
        ]
        leading = {
            (due.destination, due.row.table_name): due
            for due in own
            if due.row.table_name in self._roots
            and due.entry.news.announces
            and not due.digest_since
            and not due.row.incident.finding.is_reported
        }
        following = [
            followed
            for history in self.histories
            for row in history.rows
            if self._causes(row)
            for due in self._due(history, row)
            if (followed := self._follow(due, leading.get((due.destination, row.root))))
        ]
        return own + following

    def _causes(self, row: TrackedIncident) -> list[TrackedIncident]:
        if not (cause := row.incident.finding.cause):
            return []
        rank = row.incident.finding.tier.rank
        # A learned finding may not have taken this one's tier, and then cannot alert in its place.
        return [
            each
            for each in self._roots.get(cause, [])
            if not each.incident.finding.learned or each.incident.finding.tier.rank >= rank
        ]

    def responses(self, row: TrackedIncident) -> tuple[OnCallResponse, ...]:
        """The acknowledgement in force on an open incident, and the silence that lasts longest."""
        found = []
        if (ack := row.acknowledged) and self._now < ack.until:
            found.append(
                OnCallResponse(kind="Acknowledged", by=ack.by, reason=ack.reason, until=ack.until)
            )
        findings = [each.incident.finding for each in (row, *self._causes(row)) if not each.ending]
        if silence := next((s for s in self._silences if any(map(s.covers, findings))), None):
            found.append(
                OnCallResponse(
                    kind="Snoozed" if silence.only else "Silenced",
                    by=silence.by,
                    reason=silence.reason,
                    until=silence.until,
                )
            )
        return () if row.ending else tuple(found)

    def _due(self, history: CheckHistory, row: TrackedIncident) -> Iterator[DueNews]:
        finding = row.incident.finding
        audience = {} if row.ending else self._routing.audience(finding)
        # A silence on a cause also covers its downstream incidents. An ending is never held back.
        muted = not row.ending and any(
            self.muting.mutes(each.incident.finding)
            for each in (row, *self._causes(row))
            if not each.ending
        )
        advised = self._advised(row)
        yield from advised
        waiting = {due.destination for due in advised}
        for name in () if muted else sorted((audience.keys() | row.heard.keys()) - waiting):
            news = history.news(row, name, name in audience, self._routing.config)
            acknowledged = row.acknowledged and self._now < row.acknowledged.until
            if news is None or (news is News.REMINDER and acknowledged):
                continue
            heard, recipient = row.heard.get(name), audience.get(name)
            tier = heard.tier if heard and news is News.ENDED else finding.tier
            entry = replace(
                history.entry(row, news, name),
                responses=self.responses(row),
                affected=recipient.affected if recipient else (),
            )
            waits = tier is Tier.INFO and not (takes_events(name) or (heard and heard.advice))
            yield DueNews(
                name,
                row,
                entry,
                thread=heard.thread if heard and not news.announces else None,
                mentions=recipient.mentions if recipient and tier is Tier.CRITICAL else (),
                digest_since=history.due_since(row, entry) if waits else None,
            )

    def _advised(self, row: TrackedIncident) -> list[DueNews]:
        """A person asked for these, so no silence or tier holds them back."""
        if row.advice is None or row.ending:
            return []
        entry = Entry(news=News.ADVISED, incident=row.incident, advice=row.advice)
        advised = []
        for name, affected in self._routing.downstream(row.advice.affected).items():
            heard = row.heard.get(name)
            if not row.claimed_for(name) and not (heard and heard.advice == row.advice.id):
                thread = heard.thread if heard else None
                advised.append(DueNews(name, row, replace(entry, affected=affected), thread))
        return advised

    def _follow(self, due: DueNews, leader: DueNews | None) -> DueNews | None:
        """News of an incident that has a cause: with that cause's alert, in its thread, or none."""
        name, causes, news = due.destination, self._causes(due.row), due.entry.news
        told = [heard for row in causes if (heard := row.heard.get(name))]
        on_its_way = any(row.claimed_for(name) for row in causes)
        if news in (News.ENDED, News.ADVISED) or not (told or leader or on_its_way):
            return due
        if news is News.REMINDER and all(row.incident.finding.learned for row in causes):
            return due  # Its cause is said only once.
        # The cause does the reminding and the paging, at the highest tier of all below it.
        if not news.announces or takes_events(name) or (on_its_way and not leader):
            return None
        if due.digest_since:
            return due
        thread = None if leader else told[-1].thread
        return replace(due, entry=replace(due.entry, news=News.JOINED), thread=thread, mentions=())

"""What a destination has not heard about an incident: a pure function with a named reason."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from tablewatch.config import Config
from tablewatch.copying import record, replace
from tablewatch.messages.findings import Event, Tier
from tablewatch_notifier.planning.routing import takes_events
from tablewatch_notifier.state.tables import Notified, TrackedIncident
from tablewatch_notifier.summary import STABLE_AFTER, Entry, News

CATCH_UP = timedelta(hours=48)
"""How long after an upstream fix its downstream incidents stay grouped under it."""
_FLAPS = 2  # So the third incident in a row is the one that is announced as flapping.


def reminder_wait(config: Config, sent: int) -> timedelta:
    """How long the next reminder waits after so many. By default it doubles, up to a day."""
    if "remind_every" in config.model_fields_set:
        return config.remind_every
    return min(config.remind_every * (1 << min(sent, 10)), timedelta(days=1))


@record()
class CheckHistory:
    """The tracked incidents of one check on one table, oldest first, and the time."""

    rows: Sequence[TrackedIncident]
    now: datetime

    @property
    def stable(self) -> bool:
        """Whether the check has kept its status for long enough not to count as flapping."""
        return all(self.now - row.changed_at >= STABLE_AFTER for row in self.rows)

    @property
    def as_cause(self) -> Sequence[TrackedIncident]:
        """The incidents here under which downstream incidents are grouped.

        A finding can go on naming a cause that no longer reminds or pages: one that was deleted
        while stale, or any at all once the finding's own table cannot be read.
        """
        latest = self.rows[-1]
        if latest.incident.finding.cause or latest.incident.finding.is_reported:
            return ()
        if latest.ending and latest.ending.event is Event.GONE:
            return ()
        if self.now - latest.changed_at < CATCH_UP:
            return self.rows
        return () if latest.ending else (latest,)

    def over(self, row: TrackedIncident, heard: Notified) -> bool:
        """Whether the destination may be told that the incident has ended."""
        return row.ending is not None and (not heard.flapping or self.stable)

    def entry(self, row: TrackedIncident, news: News, destination: str) -> Entry:
        """The incident's entry in a message to the destination."""
        heard, latest = row.heard.get(destination), self.rows[-1]
        flapped = bool(heard and heard.flapping)
        advice = row.advice if heard and heard.advised_only and not news.announces else None
        entry = Entry(news=news, incident=row.incident, flapped=flapped, advice=advice)
        if news not in (News.ENDED, News.STRUCK):
            return entry
        # A run of flapping ends the way its last incident did.
        ending = (latest.ending if flapped else None) or row.ending
        return replace(entry, ending=ending, again=latest.ending is None)

    def news(
        self, row: TrackedIncident, destination: str, routed: bool, config: Config
    ) -> News | None:
        """Why the destination should hear of the incident now, if it should."""
        if row.claimed_for(destination):
            return None
        heard, tier = row.heard.get(destination), row.incident.finding.tier
        if heard is None:
            if row.ending or not routed:
                return None
            if row.flaps < _FLAPS or self.stable:
                return News.OPENED
            return None if self._told_of_flapping(destination, tier) else News.FLAPPING
        if row.ending:
            return News.ENDED if self.over(row, heard) and not heard.ended else None
        if heard.advised_only:
            return News.OPENED if routed else None
        if heard.joined and routed and row.incident.finding.cause is None:
            return News.ALONE
        if tier.rank > heard.tier.rank:
            return News.RAISED
        finding = row.incident.finding
        if routed and heard.predates(finding):
            return News.RENEWED
        if finding.learned or tier is not Tier.CRITICAL:
            return None
        # A reminder that is nearly due may be sent early, along with one that is due.
        wait = reminder_wait(config, heard.reminders) - config.remind_every / 2
        reminds = routed and not takes_events(destination)  # A pager does its own reminding.
        return News.REMINDER if reminds and self.now - heard.at >= wait else None

    def due_since(self, row: TrackedIncident, entry: Entry) -> datetime:
        """When the entry became news."""
        if entry.flapped if row.ending else entry.news is News.OPENED and row.flaps >= _FLAPS:
            return max(each.changed_at for each in self.rows) + STABLE_AFTER
        # `revised_at` moves on for those who have heard, which must not delay the others.
        if row.ending or (entry.news is News.OPENED and row.heard):
            return row.changed_at
        return row.revised_at or row.changed_at

    def _told_of_flapping(self, destination: str, tier: Tier) -> bool:
        told = [
            heard.tier
            for row in self.rows
            if (heard := row.heard.get(destination)) and heard.flapping and not heard.ended
        ]
        told += [
            claim.tier
            for row in self.rows
            for claim in row.claims
            if claim.destination == destination and claim.news is News.FLAPPING
        ]
        return any(each.rank >= tier.rank for each in told)

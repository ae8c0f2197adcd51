"""A `cron` rule: which scheduled time a write counts for."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Self
from zoneinfo import ZoneInfo

from cronsim import CronSim

from tablewatch.config import Config
from tablewatch.config.keys.freshness import Deadline
from tablewatch.config.model import Settings
from tablewatch.times import describe_duration

_MOST_EARLY = timedelta(hours=3)
_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class CronSchedule:
    """A rule's times. They are read on the local clock, but all arithmetic is in UTC."""

    rule: Deadline
    zone: ZoneInfo
    holidays: frozenset[date]

    @classmethod
    def of(cls, rule: Deadline, settings: Settings, config: Config) -> Self:
        """The config's holidays apply only to a schedule that leaves out some day of the week."""
        holidays = settings.holidays if rule.holidays is None else rule.holidays
        if holidays is None:
            weekdays = CronSim(rule.cron, _ANY_TIME).weekdays
            rests = len({day % 7 for day in weekdays if isinstance(day, int)}) < 7
            holidays = config.holidays if rests else ()
        return cls(rule, rule.timezone or config.timezone, frozenset(holidays))

    @property
    def expected(self) -> str:
        """The schedule as a phrase."""
        words = CronSim(self.rule.cron, _ANY_TIME).explain()
        late = f", at most {describe_duration(self.rule.grace)} late" if self.rule.grace else ""
        return f"expected {words[0].lower()}{words[1:]} ({self.zone.key}){late}"

    def due_after(self, write: datetime) -> datetime:
        """The first scheduled time that the write does not count for."""
        due = self._next(write)
        return self._next(due) if write >= self._counts_from(due) else due

    def too_early(self, write: datetime) -> str | None:
        """Says so if the write looks meant for the next scheduled time, but does not count."""
        due = self._next(write)
        before, opens = self._previous(due), self._counts_from(due)
        if not max(before + self.rule.grace, before + (due - before) / 2) < write < opens:
            return None
        return (
            f"which was too early to count for {due.astimezone(self.zone):%a %H:%M}: "
            f"only a load from {opens.astimezone(self.zone):%H:%M} on does"
        )

    def _next(self, after: datetime) -> datetime:
        times = CronSim(self.rule.cron, after.astimezone(self.zone))
        working = (time.astimezone(UTC) for time in times if time.date() not in self.holidays)
        # In the hour that a clock change repeats, the schedule may offer a time that has passed.
        return next(time for time in working if time > after)

    def _previous(self, due: datetime) -> datetime:
        times = CronSim(self.rule.cron, due.astimezone(self.zone), reverse=True)
        return next(times).astimezone(UTC)

    def _counts_from(self, due: datetime) -> datetime:
        before = self._previous(due)
        # A write within the previous time's grace counts for that time, not for this one.
        after_grace = before + self.rule.grace + timedelta.resolution
        return max(due - min((due - before) / 4, _MOST_EARLY), after_grace)

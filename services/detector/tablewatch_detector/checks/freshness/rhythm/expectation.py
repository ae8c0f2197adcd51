"""When a table's next write is due, and when its silence becomes stale."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from tablewatch_detector.checks.freshness.rhythm.history import PAUSE, History
from tablewatch_detector.checks.freshness.rhythm.monthly import Monthly, find_monthly
from tablewatch_detector.checks.freshness.rhythm.past import DAY, HOUR, MINUTE, WEEK, Past, read
from tablewatch_detector.checks.freshness.rhythm.periodic import find_frequent, find_periodic
from tablewatch_detector.checks.freshness.rhythm.schedule import WriteSchedule
from tablewatch_detector.checks.freshness.rhythm.unscheduled import longest_silence, usual_gap
from tablewatch_detector.checks.freshness.rhythm.weekly import find_weekly
from tablewatch_detector.checks.freshness.rhythm.words import describe_length

Sensitivity = Literal["low", "normal", "high"]
_GRACE_FACTOR = {"low": 2.0, "normal": 1.0, "high": 0.75}
_GRACES = (
    (13 * DAY, 20 * HOUR),
    (3 * DAY, 8 * HOUR),
    (18 * HOUR, 3 * HOUR),
    (150 * MINUTE, 150 * MINUTE),
)
"""Pairs of (minimum interval, minimum grace). Shorter intervals get PAUSE, which covers DST."""
_ACCEPTED_WEEKS = 8
"""For how long an accepted silence excuses the same hours of the week."""


@dataclass(frozen=True)
class Expectation:
    """What a table's rhythm says about its next write; times are in UTC."""

    due_at: datetime
    """The next time of its schedule; without one, the usual gap after the newest write."""
    stale_at: datetime
    interval: timedelta
    words: str
    scheduled: bool = False
    rests: bool = False
    """Whether its schedule leaves out days off, so that holidays excuse it."""

    @property
    def grace(self) -> timedelta:
        """How late the next write may be."""
        return self.stale_at - self.due_at


def expect(
    history: History,
    zone: ZoneInfo,
    sensitivity: Sensitivity = "normal",
    holidays: frozenset[date] = frozenset(),
    *,
    rests_on_holidays: bool = False,
) -> Expectation | None:
    """The expectation after the newest write, or None until the rhythm is known.

    Holidays excuse a table that rests on days off, or any table with `rests_on_holidays`.
    """
    past = read(history)
    if past is None or not _is_known(past):
        return None
    factor = _GRACE_FACTOR[sensitivity]
    schedule = _find_schedule(past, zone)
    rests = schedule.rests if schedule else _rests_at_weekends(past, zone)
    days_off = _unproven_weekend(past, zone)
    if rests or rests_on_holidays:
        days_off |= holidays

    def is_day_off(time: int) -> bool:
        return bool(days_off) and _day(time, zone) in days_off

    if schedule:
        interval, words = schedule.interval, schedule.words
        due = _next_due(schedule, past, is_day_off)
        least = next((grace for apart, grace in _GRACES if interval >= apart), PAUSE)
        stale = due + factor * max(least, min(HOUR + 2.5 * schedule.spread, interval / 2))
        stale = max(stale, past.newest + past.lull + 30 * MINUTE)
    else:
        interval = usual_gap(past)
        words = f"written irregularly, typically every {describe_length(interval)}"
        due = past.newest + interval
        limit = max([factor * longest_silence(past), *(1.25 * (b - a) for a, b in past.accepted)])
        stale = past.newest + max(limit, 1.25 * interval)
        if days_off:
            stale += DAY * sum(map(is_day_off, range(past.newest, round(stale) + DAY, DAY)))
    return Expectation(
        due_at=datetime.fromtimestamp(due, UTC),
        stale_at=datetime.fromtimestamp(round(stale), UTC),
        interval=timedelta(seconds=interval),
        words=words,
        scheduled=schedule is not None,
        rests=rests,
    )


def _find_schedule(past: Past, zone: ZoneInfo) -> WriteSchedule | None:
    ahead = datetime.fromtimestamp(past.newest, zone).utcoffset() or timedelta(0)
    offset = round(ahead.total_seconds())
    if past.newest - past.starts[-1] > WEEK:
        return find_frequent(past)
    return (
        find_periodic(past, whole_days=False)
        or find_weekly(past, offset)
        or find_frequent(past)
        or find_monthly(past, offset)
        or find_periodic(past, whole_days=True)
    )


def _next_due(schedule: WriteSchedule, past: Past, is_day_off: Callable[[int], bool]) -> int:
    """The schedule's first time that neither a day off nor an accepted silence excuses."""
    due, soonest, weekly = schedule.after(past.newest), 0, []
    for start, end in past.accepted:
        if start == past.newest or schedule.interval >= 6 * DAY or end - start >= 6 * DAY:
            # Not a weekly pause, so allow a silence of the same length at any time.
            if past.newest - end < max(_ACCEPTED_WEEKS * WEEK, 6 * (end - start)):
                soonest = max(soonest, past.newest + end - start - schedule.interval // 4)
        elif past.newest - end < _ACCEPTED_WEEKS * WEEK:
            margin = min(schedule.interval // 2, PAUSE)
            weekly.append((start + margin, end - start - 2 * margin))
    if due < soonest:
        due = schedule.after(soonest)
    # Accepted silences may cover the whole week between them, and must not excuse it for ever.
    latest = due + WEEK
    while is_day_off(due) or (due < latest and any((due - a) % WEEK < n for a, n in weekly)):
        if isinstance(schedule, Monthly) and is_day_off(due):
            due += DAY  # A monthly load is put off, not left out.
            due += DAY * {5: 2, 6: 1}.get((due + schedule.offset + 3 * DAY) // DAY % 7, 0)
        else:
            due = schedule.after(due + max(0, 15 * MINUTE - schedule.interval))
    return due


def _is_known(past: Past) -> bool:
    """Whether there is enough history: three gaps over about a day, or a silence over two days."""
    if len(past.gaps) < 3:
        return max(past.silences) > 2 * DAY
    return past.newest - past.writes[0] >= DAY - PAUSE


def _rests_at_weekends(past: Past, zone: ZoneInfo) -> bool:
    newest = past.writes[-30:]
    return len(newest) >= 15 and all(_day(write, zone).weekday() < 5 for write in newest)


def _unproven_weekend(past: Past, zone: ZoneInfo) -> frozenset[date]:
    """The coming weekend, if the table's history does not include a weekend yet."""
    if past.newest - past.writes[0] > 5 * DAY:
        return frozenset()
    first, last = _day(past.writes[0], zone), _day(past.newest, zone)
    if not first.weekday() <= last.weekday() < 5:
        return frozenset()
    return frozenset(last + timedelta(days=day - last.weekday()) for day in (5, 6))


def _day(time: int, zone: ZoneInfo) -> date:
    return datetime.fromtimestamp(time, zone).date()

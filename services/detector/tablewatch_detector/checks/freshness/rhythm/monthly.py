"""Schedules that are days of the month, such as the 2nd or the last working day."""

from calendar import monthrange
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from tablewatch_detector.checks.freshness.rhythm.past import (
    BUSY,
    DAY,
    HOUR,
    MONTH,
    UNSEEN,
    Past,
    quantile,
)
from tablewatch_detector.checks.freshness.rhythm.schedule import (
    LEAST_LOADS,
    TOLERANCE,
    HitRecord,
    earliness,
    loads_at,
    spread_of,
    usual_times,
)
from tablewatch_detector.checks.freshness.rhythm.words import DAY_NAMES, join, ordinal

_EPOCH = date(1970, 1, 1).toordinal()
_ANY_HOUR = 11 * HOUR
"""The tolerance for a table that keeps its day, but not its hour."""


class MonthDay(NamedTuple):
    """One day in each month. A negative `number` counts from the month's end."""

    kind: Literal["day", "working day", "weekday", "day or later", "day or earlier"]
    number: int
    weekday: int = 0
    shift: int = 0
    """Days to add, since the job's own calendar may be a day ahead of ours or behind it."""


# Of rules that fit alike, the earlier one here is named.
_MONTH_DAYS = [
    rule._replace(shift=shift)
    for shift in (0, -1, 1)
    for rule in (
        *(MonthDay("day", n) for n in (*range(1, 31), -1, -2)),
        *(MonthDay("working day", n) for n in (*range(1, 11), -1, -2)),
        *(MonthDay("weekday", n, day) for n in (1, 2, 3, 4, -1) for day in range(7)),
        *(MonthDay("day or later", n) for n in range(2, 29)),
        *(MonthDay("day or earlier", n) for n in range(3, 29)),
    )
]


@dataclass(frozen=True, slots=True)
class Monthly:
    """Loads at `clock` after UTC midnight, once in each month that `months` names."""

    loads: Sequence[Sequence[int]]
    """For each load of the month, the numbers of all the rules that fit it equally well."""
    months: tuple[int, int]
    """Every so many months, and one of those months."""
    clock: int
    offset: int
    tolerance: int
    interval: int
    spread: int

    @property
    def words(self) -> str:
        """The schedule as a phrase."""
        rules = [_MONTH_DAYS[rule] for rule in sorted(fits[0] for fits in self.loads)]
        every = "the month" if self.months[0] == 1 else f"every {ordinal(self.months[0])} month"
        days = join([_describe(rule) for rule in rules])
        return f"usually written on {days} of {every}"

    @property
    def rests(self) -> bool:
        """Whether its days are counted in working days."""
        return all(_MONTH_DAYS[fits[0]].kind not in ("day", "weekday") for fits in self.loads)

    def after(self, write: int) -> int:
        """When the next load is due; by the latest rule, while several fit."""
        every, anchor = self.months
        now = _month((write - self.clock) // DAY) - 1
        soonest = write + earliness(self.interval, self.tolerance, self.spread)
        days = (
            [_days(month)[rule] for rule in fits]
            for month in range(now - (now - anchor) % every, now + 2 * every + 2, every)
            for fits in self.loads
        )
        return min(max(x) for x in days if min(x) * DAY + self.clock > soonest) * DAY + self.clock


def find_monthly(past: Past, offset: int) -> Monthly | None:
    """The table's days of the month, if it has any. `offset` is the reader's from UTC."""
    count = len(past.starts)
    if count < LEAST_LOADS or past.newest - past.starts[0] < 56 * DAY:
        return None
    if count > 4 + 17 * (past.newest - past.starts[0]) / MONTH:
        return None
    # First all of the last two years, then only the newest loads, in case the day has changed.
    oldest = next(n for n, end in enumerate(past.ends) if end >= past.newest - 25 * MONTH)
    for first in dict.fromkeys((max(oldest, count - 60), max(oldest, count - 4))):
        starts = past.starts[first:]
        for tolerance in (TOLERANCE, _ANY_HOUR):
            least = max(LEAST_LOADS, len(starts) * 2 // 5)
            clock = next(usual_times(starts, tolerance, least), None)
            if clock is not None and (found := _fit(past, first, clock, tolerance, offset)):
                return found
    return None


def _fit(past: Past, first: int, clock: int, tolerance: int, offset: int) -> Monthly | None:
    loads = loads_at(past, first, clock, tolerance)
    lateness = [past.starts[load] - time for time, load in loads.items()]
    clock = (clock + offset) % DAY - offset  # So that days are those of the reader's calendar.
    left = {(time - clock) // DAY for time in loads}
    if not left or max(left) - min(left) < 56:
        return None
    if 10 * Counter(day % 14 for day in left).most_common(1)[0][1] >= 9 * len(left) > 45:
        return None  # For a few months, a fortnightly load looks like the 1st and 3rd Tuesday.
    months = range(_month((past.starts[first] - clock) // DAY) - 1, _month(past.newest // DAY) + 2)
    apart = quantile([b - a for a, b in pairwise(sorted(left))], 0.6)
    every = round(apart / 30.4) if apart > 80 else 1
    found: list[list[int]] = []
    anchor = made = missed = 0
    while len(left) >= LEAST_LOADS:
        votes = Counter(rule for day in left for rule in _rules(day))
        most = max(votes.values())
        fits = sorted(rule for rule, count in votes.items() if count == most)
        days = {month: _days(month)[fits[0]] for month in months}
        hits = left.intersection(days.values())
        fits = [
            n
            for n in fits
            if _MONTH_DAYS[n].shift == _MONTH_DAYS[fits[0]].shift
            and all(n in _rules(day) for day in hits)
        ]
        anchor = anchor or max(month for month, day in days.items() if day in left)
        due = [day for month, day in days.items() if (month - anchor) % every == 0]
        outcomes = [
            past.silence_at(time, tolerance)
            for day in due
            if (time := day * DAY + clock) >= past.starts[first] - tolerance
        ]
        outcomes = [outcome for outcome in outcomes if outcome != UNSEEN]
        record = HitRecord.of(outcomes)
        # Sum over the days. Loads at a fixed hour are unlikely by chance, so allow one miss.
        together = HitRecord(made + record.made, missed + record.missed - (tolerance == TOLERANCE))
        lately = BUSY in outcomes[-LEAST_LOADS:]
        if most < LEAST_LOADS or record.missed > record.made or not (together.is_usual and lately):
            break
        found.append(fits)
        made, missed = made + most, missed + record.missed
        left -= set(due)
    if len(found) > 4 and missed > made / 12:
        return None  # So many rules can be fitted to almost any days.
    count = len(past.starts) - first
    # With more days to choose from, or any hour allowed, chance alone fits more loads.
    plain = len(found) == 1 and tolerance == TOLERANCE
    among = len(loads) if tolerance == TOLERANCE else count
    if made < max(0.45 * count, 0 if plain else max(0.8 * among, 4 * len(found))):
        return None
    interval = every * MONTH // len(found)
    late, spread = quantile(lateness[-5:]), spread_of(lateness)
    return Monthly(found, (every, anchor), clock + late, offset, tolerance, interval, spread)


def _month(day: int) -> int:
    """The month of a day of the epoch, counted from the year 0."""
    on = date.fromordinal(day + _EPOCH)
    return 12 * on.year + on.month - 1


@lru_cache(maxsize=4096)
def _rules(day: int) -> frozenset[int]:
    """The numbers of the rules that give this day."""
    months = {_month(day - 1), _month(day + 1)}
    return frozenset(n for month in months for n, on in enumerate(_days(month)) if on == day)


@lru_cache(maxsize=256)
def _days(month: int) -> Sequence[int]:
    """The day of the epoch that each rule gives in a month."""
    year, index = divmod(month, 12)
    first = date(year, index + 1, 1).toordinal() - _EPOCH
    days = range(first, first + monthrange(year, index + 1)[1])
    working = [day for day in days if (day + 3) % 7 < 5]

    def pick(rule: MonthDay) -> int:
        among: Sequence[int] = days
        if rule.kind == "working day":
            among = working
        elif rule.kind == "weekday":
            among = [day for day in days if (day + 3) % 7 == rule.weekday]
        day = among[min(rule.number, len(among)) - 1 if rule.number > 0 else rule.number]
        if rule.kind == "day or later":
            return next((each for each in working if each >= day), working[-1])
        if rule.kind == "day or earlier":
            return max(each for each in working if each <= day)
        return day

    return [pick(rule) + rule.shift for rule in _MONTH_DAYS]


def _describe(rule: MonthDay) -> str:
    number = {-1: "last", -2: "second last"}.get(rule.number) or ordinal(rule.number)
    noun = {
        "day": " day" * (rule.number < 0),
        "working day": " working day",
        "weekday": f" {DAY_NAMES[rule.weekday]}",
        "day or later": " (or the next working day)",
        "day or earlier": " (or the working day before)",
    }[rule.kind]
    return f"{('the day before ', '', 'the day after ')[rule.shift + 1]}the {number}{noun}"

"""Schedules that are a fixed interval round the clock, such as every 15 minutes or 3 days."""

from bisect import bisect, bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from tablewatch_detector.checks.freshness.rhythm.history import PAUSE, RECENT
from tablewatch_detector.checks.freshness.rhythm.past import (
    BUSY,
    DAY,
    HOUR,
    MINUTE,
    WEEK,
    Past,
    quantile,
)
from tablewatch_detector.checks.freshness.rhythm.schedule import (
    LEAST_LOADS,
    TOLERANCE,
    HitRecord,
    earliness,
    spread_of,
    stretches,
)
from tablewatch_detector.checks.freshness.rhythm.words import describe_length


@dataclass(frozen=True, slots=True)
class Periodic:
    """A write every `interval`, counted from `anchor`."""

    anchor: int
    interval: int
    early: int
    spread: int = 0
    always_fresh: bool = False
    """Scans keep finding it just written, so that the interval is an estimate."""
    rests: bool = False

    @property
    def words(self) -> str:
        """The schedule as a phrase."""
        if self.always_fresh:
            return "usually found freshly written at each scan"
        return f"usually written every {describe_length(self.interval)}"

    def after(self, write: int) -> int:
        """When the next write is due after one at this time."""
        soonest = write + self.early
        return soonest + self.interval - (soonest - self.anchor) % self.interval


def find_frequent(past: Past) -> Periodic | None:
    """The schedule of a table that is written every three hours or more often, day and night."""
    if not past.steady:
        return None
    step, first = past.step, bisect(past.writes, past.newest - 4 * WEEK, 1) - 1
    span = min(past.newest - past.writes[first], 4 * WEEK)
    limit = max(PAUSE, 1.5 * step)
    outages = sorted(silence for silence in past.silences[first:] if silence > limit)
    busy = past.newest - past.writes[first] - sum(outages)
    # Once a weekend would have come twice, the longest silence is known not to be one.
    lost = sum(min(silence, 3 * DAY) for silence in (outages[:-1] if span > 2 * WEEK else outages))
    # A table that has been busy for a week has a new schedule, whatever came before.
    if busy < max(4 * lost, 20 * HOUR) and past.newest - past.starts[-1] < WEEK:
        return None
    if step < 30 * MINUTE and len(outages) > 3 + span / (3 * DAY):
        return None  # Busy, but with too many lulls for each to be an outage.
    early = 3 * step // 10
    # The newest writes vote on the next time, so that one by hand does not move it.
    votes = [Periodic(write, step, early).after(past.newest) for write in past.writes[-5:]]
    pairs = list(zip(past.gaps[1 - RECENT :], past.silences[1 - RECENT :], strict=True))
    fresh = 2 * sum(silence < gap / 4 > step for gap, silence in pairs) > len(pairs)
    return Periodic(quantile(votes), step, early, always_fresh=fresh)


def find_periodic(past: Past, *, whole_days: bool) -> Periodic | None:
    """The schedule of a table whose loads are a fixed time apart, whatever the calendar says.

    With `whole_days`, only intervals such as 3 days are tried, and without, only such as 7 hours.
    """
    for number, first in enumerate(stretches(past, 150 * WEEK)):
        starts = past.starts[first:][-60:]
        gaps = [later - earlier for earlier, later in pairwise(starts)]
        if len(gaps) < LEAST_LOADS:
            return None
        usual = quantile(gaps, 0.6)
        tolerance = min(max(TOLERANCE, usual // 16), usual // 4, 12 * HOUR)
        alike = [gap for gap in gaps if abs(gap - usual) <= tolerance]
        if len(alike) < max(LEAST_LOADS, 0.4 * len(gaps)):
            continue
        interval = quantile(alike)
        if abs(DAY - interval * round(DAY / interval)) < HOUR:
            continue  # These are times of day, and so a weekly schedule.
        if whole_days != (abs(interval - DAY * round(interval / DAY)) <= TOLERANCE):
            continue
        if whole_days and interval < WEEK and _on_other_days(gaps, interval) > len(gaps) / 6:
            continue
        if number:
            older = [later - earlier for earlier, later in pairwise(past.starts[: first + 1])]
            luck = sum(abs(gap - interval) <= tolerance for gap in older)
            chance = max((luck + 0.5) / (len(older) + 1), 0.1 if interval < WEEK else 0)
            if not HitRecord(len(alike), len(gaps) - len(alike)).beats(chance):
                continue
        for anchor in reversed(starts[-LEAST_LOADS - 1 :]):
            outcomes, lateness = _walk_back(past, starts, anchor, interval, tolerance)
            record = HitRecord.of(outcomes)
            if record.is_usual and record.made >= max(LEAST_LOADS + 1, 0.65 * len(starts)):
                # The newest loads vote on the time, so that one late load does not move it.
                anchor += quantile([0, -lateness[0], -lateness[0] - lateness[1]])
                spread = spread_of(lateness[::-1])
                return Periodic(anchor, interval, earliness(interval, tolerance, spread), spread)
    return None


def _on_other_days(gaps: Sequence[int], interval: int) -> int:
    """How many loads came at the usual hour, but on a day that the interval does not predict."""
    every = max(round(interval / DAY), 1)
    return sum(
        abs(gap - DAY * (days := round(gap / DAY))) <= TOLERANCE and days % every != 0
        for gap in gaps
    )


def _walk_back(
    past: Past, starts: Sequence[int], time: int, interval: int, tolerance: int
) -> tuple[list[int], list[int]]:
    """What happened at each interval before a load, and how late each next load then was."""
    outcomes, lateness = [BUSY], []
    while (time := time - interval) >= starts[0] - tolerance and len(outcomes) < 120:
        start = starts[bisect_left(starts, time - tolerance)]
        if start <= time + tolerance:
            outcomes.append(BUSY)
            lateness.append(time - start)
            time = start
        elif (outcome := past.silence_at(time, 0)) != BUSY:
            outcomes.append(outcome)
    return outcomes, lateness

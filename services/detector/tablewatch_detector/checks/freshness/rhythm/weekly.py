"""Schedules that are times of day, each on some or all days of the week."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise

from tablewatch_detector.checks.freshness.rhythm.past import (
    BUSY,
    DAY,
    HOUR,
    MINUTE,
    SAME_LOAD,
    UNSEEN,
    WEEK,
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
    stretches,
    usual_times,
)
from tablewatch_detector.checks.freshness.rhythm.words import describe_week

_LOOSE = 4 * HOUR
"""The tolerance for a table that keeps its days, but not its hour."""
_ON_CHANGE = 0.55
"""A time of day that explains few of the loads needs a hit rate clearly above this."""
_MOST_RERUNS = 10
"""After this many misses in a row, each followed by a load at an odd hour, a time is dropped."""
_MONDAY = 4 * DAY
"""The first Monday of the epoch."""


@dataclass(frozen=True, slots=True)
class Weekly:
    """Loads as (start, end) from `origin`, a Monday midnight. For one write, start == end."""

    origin: int
    loads: Sequence[tuple[int, int]]
    step: int
    tolerance: int
    interval: int
    spread: int
    early_until: int
    """The clocks have gone forward, so that a load due by this time ends an hour early."""

    @property
    def words(self) -> str:
        """The schedule as a phrase."""
        return f"usually written {describe_week(self.loads, self.step)}"

    @property
    def rests(self) -> bool:
        """Whether a whole day passes between two loads, as it does over a weekend."""
        starts = [*(start for start, _ in self.loads[1:]), self.loads[0][0] + WEEK]
        rest = max(start - end for (_, end), start in zip(self.loads, starts, strict=True))
        return rest > DAY + self.tolerance

    def after(self, write: int) -> int:
        """When the next write is due after one at this time."""
        monday = write - (write - self.origin) % WEEK
        early = earliness(self.interval, self.tolerance, self.spread)
        for week in range(monday - WEEK, monday + 3 * WEEK, WEEK):
            for start, end in self.loads:
                if write < week + start - early:
                    return week + start
                last = week + end - HOUR * (week + start <= self.early_until)
                if end > start and write < last - max(self.step // 2, 30 * MINUTE):
                    return max(write + self.step, week + start)
        raise AssertionError("a weekly schedule has a load in every week")


@dataclass(frozen=True, slots=True)
class _Slot:
    """A time of day that the table keeps, as its times in one week and the loads that made it."""

    times: Sequence[int]
    loads: dict[int, int]
    lateness: Sequence[int]
    record: HitRecord


def find_weekly(past: Past, offset: int) -> Weekly | None:
    """The table's times of the week, if it has any. `offset` is the reader's from UTC."""
    if len(past.starts) < LEAST_LOADS:
        return None
    gaps = [later - earlier for earlier, later in pairwise(past.starts[-30:])]
    apart = quantile(gaps)
    weeks = 26 if apart > 3 * DAY else 12 if apart > 9 * HOUR else 6
    firsts = list(stretches(past, weeks * WEEK))
    found = _search(past, firsts, TOLERANCE, offset)
    varying = sum(HOUR < gap % DAY < DAY - HOUR for gap in gaps) > len(gaps) / 4
    if not found and min(gaps[-LEAST_LOADS:]) > 3 * DAY:
        return _search(past, firsts, _LOOSE, offset)
    if not found and varying and apart > 18 * HOUR:
        return _search(past, firsts[:2], _LOOSE, offset)
    return found


def _search(past: Past, firsts: Sequence[int], tolerance: int, offset: int) -> Weekly | None:
    """The schedule of the longest stretch that has one which explains the newest loads too."""
    newest = range(len(past.starts))[-9:]
    best = None
    for first in firsts:
        starts = past.starts[first:]
        slots = [
            slot
            for clock in usual_times(starts, tolerance, max(LEAST_LOADS, len(starts) // 16))
            if (slot := _slot(past, first, firsts[0], clock, tolerance, offset))
        ]
        # Where a load lasts for days, the others are its restarts after outages.
        lengths = [past.ends[n] - past.starts[n] for slot in slots for n in slot.loads.values()]
        lasting = past.steady and lengths and quantile(lengths, 0.75) > 2 * DAY
        # Writes at random in office hours look like a few long loads a day.
        long = TOLERANCE / 2 if len(slots) > 1 else SAME_LOAD
        bursts = lengths and not past.steady and quantile(lengths, 0.75) > long
        if bursts or (len(lengths) < 0.8 * len(starts) and not lasting):
            # Among many other loads, some fall near any time. Only a punctual time is no accident.
            slots = [slot for slot in slots if spread_of(slot.lateness) < 45 * MINUTE]
            if sum(len(slot.loads) for slot in slots) < max(0.55 * len(starts), LEAST_LOADS + 1):
                slots = [slot for slot in slots if slot.record.beats(_ON_CHANGE)]
        if not slots:
            continue
        made = {load for slot in slots for load in slot.loads.values()}
        found = _schedule(past, slots, tolerance, offset)
        if 3 * len(made.intersection(newest)) >= 2 * len(newest):
            return found
        if not best or len(found.loads) > len(best.loads):
            best = found
    return best


def _slot(
    past: Past, first: int, oldest: int, clock: int, tolerance: int, offset: int
) -> _Slot | None:
    """The days on which the table usually makes this time, judged from load `first` on."""
    loads = loads_at(past, first, clock, tolerance)
    since = past.starts[first] - tolerance
    days = range(since + (clock - since) % DAY, past.newest + tolerance + 1, DAY)
    if 14 * len(loads) < len(days):
        return None
    times, outcomes, kept, off_schedule, resumed = [], [], [], 0, 0
    for weekday in range(7):
        same, start = days[weekday::7], days.start + weekday * DAY
        began = [time for time in same if time in loads]
        if past.steady and began and _is_within_a_load(past, same, loads):
            resumed += len(began)  # It starts at this time only after an outage.
            continue
        # Assume that a weekday is scheduled until scans have observed it twice.
        young = len(days) <= 14
        workday = (start + offset - _MONDAY) % WEEK < 5 * DAY
        if not (same or workday or first == oldest):
            continue  # A new schedule may rest at weekends, whatever the old one did.
        unseen = all(past.silence_at(time, tolerance) == UNSEEN for time in same)
        assumed = unseen or (young and workday)
        if not assumed and len(began) < (1 if young else 2):
            off_schedule += len(began)
            continue
        seen = [BUSY if time in loads else past.silence_at(time, tolerance) for time in same]
        if assumed or _is_kept(seen, len(began)):
            times.append(start)
            # A weekday that was taken up lately was not missed in the weeks before.
            taken_up = len(seen) - len(began) > 4 and set(seen[-len(began) :]) == {BUSY}
            outcomes += seen[-len(began) :] if taken_up else seen
            kept += began
        elif len(began) < max(LEAST_LOADS, 0.75 * (1 + (began[-1] - began[0]) // WEEK)):
            off_schedule += len(began)  # Else it was part of the schedule, and has been given up.
    record = HitRecord.of(outcomes)
    if len(kept) >= 0.65 * (len(past.starts) - first) and record.made > record.missed:
        # Do not count a miss that was followed by a rerun: the load was still expected.
        on_time = set(loads.values())
        record = HitRecord.of([x for x in outcomes if x == BUSY or x + 1 in on_time])
    if not record.is_usual or len(kept) < max(LEAST_LOADS, record.made / 2, 7 * (off_schedule - 1)):
        return None
    others = len(loads) - len(kept) - resumed
    if others > max(1, len(kept) / 12) and record.missed > record.made / 8:
        return None  # Probably an event-driven table that is busier on some weekdays.
    kept.sort()
    if _has_moved(past, times, kept[-1], tolerance):
        return None
    if first > oldest:
        earlier = loads_at(past, oldest, clock, tolerance)
        before = [t for time in times for t in range(time - WEEK, past.starts[oldest], -WEEK)]
        # Loads that lead up to the stretch without a miss belong to the new schedule.
        before = list(dropwhile(earlier.__contains__, sorted(before, reverse=True)))
        chance = (sum(time in earlier for time in before) + 0.5) / (len(before) + 1)
        if not record.beats(chance):
            return None
    lateness = [past.starts[loads[time]] - time for time in kept]
    if len(times) < 7:
        times += _failing_weekday(past, times, clock, tolerance)
    return _Slot(times, {time: loads[time] for time in kept}, lateness, record)


def _has_moved(past: Past, times: Sequence[int], last_made: int, tolerance: int) -> bool:
    """Whether the table is now written at other times. Reruns at odd hours do not show that."""
    weeks = (range(time, past.newest + tolerance + 1, WEEK)[-_MOST_RERUNS:] for time in times)
    outcomes = {past.silence_at(t, tolerance) for week in weeks for t in week if t > last_made}
    missed = len(outcomes - {BUSY, UNSEEN})
    if not LEAST_LOADS <= missed < _MOST_RERUNS:
        return missed >= _MOST_RERUNS
    since = past.starts[bisect(past.starts, last_made + tolerance) :]
    return next(usual_times(since, 30 * MINUTE, LEAST_LOADS), None) is not None


def _failing_weekday(past: Past, times: Sequence[int], clock: int, tolerance: int) -> list[int]:
    """The time on a weekday that used to be made and is still due, since nobody accepted its loss.

    If several weekdays have stopped, the schedule has changed.
    """
    loads = loads_at(past, 0, clock, tolerance)
    stopped = []
    for weekday in {time % WEEK for time in loads} - {time % WEEK for time in times}:
        made = [time for time in loads if time % WEEK == weekday]
        if len(made) > LEAST_LOADS and len(made) >= 0.8 * (1 + (made[-1] - made[0]) // WEEK):
            stopped.append(made[-1])
    if len(stopped) != 1:
        return []
    (last,) = stopped
    if any(
        b > last and (last - tolerance - a) % WEEK < b - a - tolerance for a, b in past.accepted
    ):
        return []
    # A weekday that was taken up when this one stopped has replaced it.
    oldest = {time % WEEK: time for time in reversed(loads)}
    return [last] if all(oldest.get(time % WEEK, 0) < last for time in times) else []


def _is_within_a_load(past: Past, times: range, loads: dict[int, int]) -> bool:
    """Whether at most of these times a load that began earlier was still going on."""
    within = sum(time not in loads and past.silence_at(time, 0) == BUSY for time in times)
    return 2 * within > len(times)


def _is_kept(seen: Sequence[int], began: int) -> bool:
    """Whether a weekday belongs to the schedule: by its last three times if they agree."""
    # An outage of many weeks is one miss.
    outcomes = [b for a, b in pairwise([UNSEEN, *seen]) if b == BUSY or b not in (a, UNSEEN)]
    lately = outcomes[-LEAST_LOADS:].count(BUSY)
    if lately in (0, LEAST_LOADS):
        return lately > 0
    missed = len(outcomes) - outcomes.count(BUSY)
    return 3 * began > len(outcomes) and missed < 3 + len(outcomes) / 4


def _schedule(past: Past, slots: Sequence[_Slot], tolerance: int, offset: int) -> Weekly:
    origin = _MONDAY - offset
    times = [time for slot in slots for time in slot.times]
    loads, spread, early_until = [], 0, 0
    for slot in slots:
        late = quantile(slot.lateness[-5:])
        spread = max(spread, spread_of(slot.lateness))
        lengths = _lengths(past, slot, times) if past.steady else {}
        for time in slot.times:
            start, length = (time + late - origin) % WEEK, _usual_length(lengths, time)
            loads.append((start, start + length if length > TOLERANCE else start))
        if slot.lateness[-1] < late - 30 * MINUTE:
            early_until = max(early_until, max(slot.loads) + tolerance)
    loads.sort()
    starts = [*(start for start, _ in loads), loads[0][0] + WEEK]
    lasting = any(end > start for start, end in loads)
    interval = past.step if lasting else quantile([b - a for a, b in pairwise(starts)])
    return Weekly(origin, loads, past.step, tolerance, max(interval, MINUTE), spread, early_until)


def _lengths(past: Past, slot: _Slot, times: Sequence[int]) -> dict[int, int]:
    """How long the writes went on at each of a slot's newest times, outages aside."""
    lengths = {}
    for time, load in list(slot.loads.items())[-22:]:
        if load + 1 == len(past.starts):
            break  # It may not have ended yet.
        last = load
        if past.ends[load] > past.starts[load]:
            following = time + min((other - time - 1) % WEEK for other in times) - TOLERANCE
            later = range(load + 1, bisect(past.starts, following))
            if later.stop == len(past.starts):
                break
            last = max(
                (n for n in later if past.ends[n] - past.starts[n] > TOLERANCE), default=load
            )
        lengths[time] = past.ends[last] - past.starts[load]
    return lengths


def _usual_length(lengths: dict[int, int], time: int) -> int:
    """How long a load lasts. A weekday that keeps ending early, at one time, is a short day."""
    usual = quantile(list(lengths.values())[-5:]) if lengths else 0
    same = [length for then, length in lengths.items() if (then - time) % WEEK == 0]
    short = sorted(length for length in same[-4:] if length < usual - TOLERANCE)
    if len(short) < min(len(same), LEAST_LOADS):
        return usual
    return next((a for a, b in pairwise(short) if b - a < 30 * MINUTE), usual)

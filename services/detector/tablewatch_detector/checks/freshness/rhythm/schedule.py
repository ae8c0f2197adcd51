"""What every kind of schedule offers, and the test that each must pass."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import log
from typing import Protocol

from tablewatch_detector.checks.freshness.rhythm.past import (
    BUSY,
    DAY,
    MINUTE,
    UNSEEN,
    Past,
    quantile,
)

TOLERANCE = 90 * MINUTE
"""How far from its time a load may begin: enough for a clock change and a varying run time."""
LEAST_LOADS = 3
"""How many loads at one time show a schedule, and how many misses in a row end one."""

_USUALLY = 0.72
"""The share of scheduled times that must have a load. Event-driven tables fall below it."""
_MOST_MISSES = 3
"""One outage counts as at most this many misses, however long it lasts."""
_CONVINCING = 10
"""The log of the odds at which loads show a schedule rather than luck."""


class WriteSchedule(Protocol):
    """The times at which a table is due."""

    @property
    def interval(self) -> int:
        """The usual time from one write to the next."""

    @property
    def spread(self) -> int:
        """By how much the time of a load often differs from that of the one before."""

    @property
    def words(self) -> str:
        """The schedule as a phrase, such as "usually written on weekdays by 06:20"."""

    @property
    def rests(self) -> bool:
        """Whether the table is not written on days off."""

    def after(self, write: int) -> int:
        """When the next write is due after one at this time."""


@dataclass(frozen=True, slots=True)
class HitRecord:
    """How many scheduled times had a load (`made`), and how many had none (`missed`)."""

    made: int
    missed: int

    @classmethod
    def of(cls, outcomes: Sequence[int]) -> "HitRecord":
        """The record for results of `Past.silence_at`."""
        counts = Counter(outcomes)
        made = counts.pop(BUSY, 0)
        counts.pop(UNSEEN, 0)
        return cls(made, sum(min(count, _MOST_MISSES) for count in counts.values()))

    @property
    def is_usual(self) -> bool:
        """Whether the table usually makes these times."""
        return self.made >= max(LEAST_LOADS, _USUALLY * (self.made + self.missed))

    def beats(self, chance: float) -> bool:
        """Whether the hits are too many for luck, if each time is hit with this probability."""
        odds = self.made * log(0.9 / chance) + self.missed * log(0.1 / (1 - chance))
        return odds >= _CONVINCING


def stretches(past: Past, longest: int) -> Iterator[int]:
    """Where each search for a schedule starts: all loads, then the last 32, 12 and 5."""
    count = len(past.starts)
    first = next(n for n, end in enumerate(past.ends) if end >= past.newest - longest)
    yield first
    yield from (count - loads for loads in (32, 12, 5) if count - loads > first)


def earliness(interval: int, tolerance: int, spread: int) -> int:
    """How long before its time a write counts as that load."""
    return max(tolerance, min(interval // 8, DAY), min(3 * spread, 2 * interval // 5))


def spread_of(offsets: Sequence[int]) -> int:
    """How much loads vary, from how late each was. One clock change does not show in it."""
    changes = [abs(later - earlier) for earlier, later in pairwise(offsets[-30:])]
    return quantile(changes, 0.75) if len(changes) >= 4 else 0


def usual_times(starts: Sequence[int], tolerance: int, least: int) -> Iterator[int]:
    """The times of day at which at least so many loads began, the most common first."""
    clocks = sorted([start % DAY for start in starts])
    while len(clocks) >= least:
        circle = clocks + [clock + DAY for clock in clocks]
        most = first = stop = 0
        for n, clock in enumerate(clocks):
            limit = clock + 2 * tolerance
            while circle[stop] <= limit:
                stop += 1
            if stop - n > most:
                most, first = stop - n, n
        if most < least:
            return
        trim = most // 10
        yield (circle[first + trim] + circle[first + most - 1 - trim]) // 2 % DAY
        clocks = clocks[max(first + most - len(clocks), 0) : first] + clocks[first + most :]


def loads_at(past: Past, first: int, clock: int, tolerance: int) -> dict[int, int]:
    """For each time that a load from `first` on began near this time of day, that load."""
    width, opens = 2 * tolerance, clock - tolerance
    return {
        start - since + tolerance: load
        for load, start in enumerate(past.starts[first:], first)
        if (since := (start - opens) % DAY) <= width
    }

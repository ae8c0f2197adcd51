"""Stretches of time, in epoch seconds, and the local days that they fall on."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Self

from tablewatch_statuslog.api import IncidentRecord

DAYS = 90
DEFAULT_DAYS = 30
WINDOWS = (7, DEFAULT_DAYS, DAYS)
"""The periods that a reader can choose, in days. route.js repeats them."""

Span = tuple[int, int]


def seconds(moment: datetime) -> int:
    """A moment in whole epoch seconds."""
    return int(moment.timestamp())


def maybe_seconds(moment: datetime | None) -> int | None:
    """As `seconds`, for a moment that may be unknown."""
    return None if moment is None else seconds(moment)


def span_of(incident: IncidentRecord, now: int) -> Span:
    """From when the incident began until it ended, or until now."""
    end = seconds(incident.ended.happened_at) if incident.ended else now
    return seconds(incident.opened.happened_at), end


def merged(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with overlapping ones joined and empty ones dropped."""
    result: list[Span] = []
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if result and start <= result[-1][1]:
            result[-1] = (result[-1][0], max(end, result[-1][1]))
        else:
            result.append((start, end))
    return result


def overlap(few: Iterable[Span], many: Sequence[Span]) -> list[Span]:
    """The intersection of two lists of spans, which must both be `merged`."""
    shared = []
    for start, end in few:
        index = bisect_right(many, start, key=lambda span: span[1])
        while index < len(many) and many[index][0] < end:
            shared.append((max(start, many[index][0]), min(end, many[index][1])))
            index += 1
    return shared


def gaps(spans: Sequence[Span], start: int, end: int) -> list[Span]:
    """The time from `start` to `end` that is in none of the spans, which are `merged`."""
    edges = [start, *(edge for span in overlap([(start, end)], spans) for edge in span), end]
    return merged(zip(edges[::2], edges[1::2], strict=True))


@dataclass(frozen=True, slots=True)
class Calendar:
    """The last 90 local days, of which today is the last and ends now."""

    dates: tuple[date, ...]
    edges: tuple[int, ...]
    """When each day begins, and then now."""

    @classmethod
    def ending(cls, now: datetime, zone: tzinfo) -> Self:
        """The days up to a moment, on a zone's clock."""
        today = now.astimezone(zone).date()
        dates = tuple(today - timedelta(days=back) for back in reversed(range(DAYS)))
        starts = (seconds(datetime.combine(day, time(), zone)) for day in dates)
        return cls(dates, (*starts, seconds(now)))

    @property
    def start(self) -> int:
        """When the first day begins."""
        return self.edges[0]

    @property
    def now(self) -> int:
        """When the last day ends."""
        return self.edges[-1]

    def start_of_last(self, days: int) -> int:
        """When the period of the last so many days begins."""
        return self.edges[DAYS - days]

    def day_of(self, moment: int) -> int:
        """The index of a moment's day; -1 before the first."""
        return min(bisect_right(self.edges, moment), DAYS) - 1

    def by_day(self, spans: Iterable[Span]) -> dict[int, int]:
        """How many seconds of the spans fall on each day that has any."""
        found: Counter[int] = Counter()
        for start, end in spans:
            for day in range(max(0, self.day_of(start)), self.day_of(end) + 1):
                length = min(end, self.edges[day + 1]) - max(start, self.edges[day])
                if length > 0:
                    found[day] += length
        return dict(found)

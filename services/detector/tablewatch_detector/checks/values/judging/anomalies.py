"""What is unusual about one day, given the days before it.

A measure is flagged when it leaves its usual range by more than a margin. The margin is the
largest of three: a change big enough to matter, a multiple of the measure's own day-to-day
spread, and the sampling error for the day's number of rows.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from statistics import median

from tablewatch_detector.checks.values.judging import measures
from tablewatch_detector.checks.values.judging.categories import has_vanished, on_its_weekdays
from tablewatch_detector.checks.values.judging.measures import value_of
from tablewatch_detector.checks.values.judging.ranges import Series, arcsine, arcsines, usual_range
from tablewatch_detector.checks.values.reading.profile import (
    WHOLE_ROW,
    ColumnProfile,
    DayProfile,
)
from tablewatch_detector.checks.values.reading.traits import TRAITS, TraitGroup

Key = tuple[str, str]
"""A column and a measure."""

MIN_DAYS = 6
"""A measure with fewer past values than this is not judged."""
_MIN_ROWS = 3

# The least change of a share that matters, on the arcsine scale. From 0, 0.4 reaches 4% of rows,
# 0.6 reaches 9%, 1.0 reaches 23% and 2.7 reaches 95%.
_MIN_CHANGE = {
    TraitGroup.MISSING: 0.4,
    TraitGroup.SPELLING: 0.6,
    TraitGroup.FORMAT: 1.0,
    TraitGroup.SIGN: 2.7,
}
_SIGMAS = 3.0
_STANDARD_ERRORS = 4.0


@dataclass(frozen=True, slots=True)
class Anomaly:
    """One measure of one column, outside its usual range."""

    column: str
    measure: str
    value: float
    low: float
    high: float
    middle: float

    @property
    def key(self) -> Key:
        """Identifies the same anomaly on different days."""
        return self.column, self.measure


@dataclass(frozen=True, slots=True)
class Comparison:
    """One day against its baseline."""

    today: DayProfile
    baseline: Sequence[DayProfile]
    """Oldest first."""
    restarts: Mapping[Key, date]
    """For a measure whose change was adopted, the first day that counts."""
    margin_factor: float = 1.0
    """Multiplies every margin."""

    def anomalies(self) -> list[Anomaly]:
        """Every anomaly of the day. Each column's most informative one comes first."""
        found = list(self._duplicates())
        for column in self.today.columns:
            found += self._of_column(column)
        return found

    def series(self, column: str, measure: str) -> Series:
        """A measure's past values; none if they are too few to judge by."""
        first = self.restarts.get((column, measure), date.min)
        values = ((past.day, value_of(past, column, measure)) for past in self.baseline)
        series = [(day, value) for day, value in values if value is not None and day >= first]
        return series if len(series) >= MIN_DAYS else []

    @property
    def _is_small(self) -> bool:
        """A day far smaller than any before, such as a holiday, has its own mix of rows."""
        return self.today.rows < 0.5 * min(day.rows for day in self.baseline)

    def _of_column(self, column: str) -> Iterator[Anomaly]:
        now = self.today.columns[column]
        past = [day.columns[column] for day in self.baseline if column in day.columns]
        yield from self._share(
            column, measures.NULLS, self.today.rows, _MIN_CHANGE[TraitGroup.MISSING]
        )
        past = [each for each in past if each.filled]
        if not now.filled or len(past) < MIN_DAYS:
            return
        # One value for a whole day, such as its month or a holiday flag, is a sample of one.
        daily = now.distinct == 1 and median(each.distinct for each in past) == 1
        changes_daily = daily and len({each.digest for each in past}) > 1
        is_flag = daily and not any(each.size for each in past)
        exempt = {"zero": is_flag, "leading_zero": daily}
        for trait in TRAITS:
            if trait.group is TraitGroup.UNJUDGED or exempt.get(trait.name):
                continue
            if trait.group is TraitGroup.FORMAT:
                yield from self._format(column, trait.name, now.filled)
            elif now.count(trait.name):
                yield from self._share(column, trait.name, now.filled, _MIN_CHANGE[trait.group])
        if past[-1].is_numeric:
            yield from self._size(column, now, daily)
        elif not (daily or self._is_small):
            yield from self._length(column, now)
        if not (daily or self._is_small):
            yield from self._commonest(column, now, past)
            yield from self._vanished(column, now, past)
        if changes_daily or not daily:
            yield from self._frozen(column, now, past)
        if not any(each.count("fraction") for each in past):
            yield from self._never_repeated(column, measures.REPEATS, now.filled)

    def _anomaly(self, column: str, measure: str) -> Anomaly:
        usual = usual_range(self.series(column, measure), self.today.day)
        value = value_of(self.today, column, measure) or 0.0
        numbers = (round(each, 5) for each in (value, usual.low, usual.high, usual.middle))
        return Anomaly(column, measure, *numbers)

    def _share(
        self, column: str, measure: str, rows: int, min_change: float, falls: bool = False
    ) -> Iterator[Anomaly]:
        """A share of rows that has risen, or with `falls` fallen."""
        share = value_of(self.today, column, measure)
        if share is None or (1 - share if falls else share) * rows < _MIN_ROWS - 0.01:
            return
        if not (series := self.series(column, measure)):
            return
        usual = usual_range(arcsines(series), self.today.day)
        if self._is_small and not falls and usual.middle > arcsine(0.05) and share < 1:
            return
        sign = -1 if falls else 1
        beyond = sign * (arcsine(share) - (usual.low if falls else usual.high))
        from_middle = sign * (arcsine(share) - usual.middle)
        # Chance duplicates vary little from day to day; NULLs and zeros come in bursts.
        spreads = _SIGMAS / 2 if measure == measures.DUPLICATES else _SIGMAS
        chance = _STANDARD_ERRORS * max(usual.spread, 1 / math.sqrt(rows))
        margin = self.margin_factor * max(min_change, spreads * usual.spread)
        if (beyond > margin and from_middle > self.margin_factor * chance) or (
            min_change <= _MIN_CHANGE[TraitGroup.MISSING] and self._steps_up(series, share, rows)
        ):
            yield self._anomaly(column, measure)

    def _steps_up(self, series: Series, share: float, rows: int) -> bool:
        """A jump in a table that holds much the same rows each day, where chance plays no part."""
        steps = sorted(abs(b - a) for (_, a), (_, b) in pairwise(series))
        latest = series[-1][1]
        by_chance = math.sqrt(max(latest, 1 / rows) * (1 - latest) / rows)
        if len(steps) < 2 * MIN_DAYS or steps[len(steps) * 3 // 4] > by_chance / 4:
            return False
        margin = max(0.02, 6 / rows, 0.4 * latest, 3 * steps[-3])
        return share - latest > self.margin_factor * margin

    def _format(self, column: str, trait: str, rows: int) -> Iterator[Anomaly]:
        """A format is judged only if nearly all rows had it, or nearly none."""
        latest = value_of(self.baseline[-1], column, trait)
        if latest is not None and not 0.05 < latest < 0.95:
            yield from self._share(
                column, trait, rows, _MIN_CHANGE[TraitGroup.FORMAT], latest > 0.5
            )

    def _size(self, column: str, now: ColumnProfile, daily: bool) -> Iterator[Anomaly]:
        series = self.series(column, measures.SIZE)
        numbers = now.count("number") - now.count("zero")
        if not series or now.size is None or not now.is_numeric or numbers < _MIN_ROWS:
            return
        usual = usual_range(series, self.today.day)
        # A counter such as the day of the month is back at 1, or a monthly total begins again.
        new_month = self.today.day.month != series[-1][0].month
        rising = sum(b >= a for (_, a), (_, b) in pairwise(series)) >= 0.9 * (len(series) - 1)
        if now.size < usual.low and (
            (daily and now.size == 0) or (new_month and rising and usual.spread > 0.02)
        ):
            return
        # A steady column shows a change from miles to kilometres; a noisy one, only tenfold.
        margin = min(0.16 + 8 * usual.spread, max(0.8, 2 * usual.spread))
        chance = _STANDARD_ERRORS * now.size_spread / math.sqrt(min(numbers, now.distinct))
        beyond = max(now.size - usual.high, usual.low - now.size)
        if beyond > self.margin_factor * max(margin, chance, 0.6 * daily):
            yield self._anomaly(column, measures.SIZE)

    def _length(self, column: str, now: ColumnProfile) -> Iterator[Anomaly]:
        series = [(day, math.log10(n)) for day, n in self.series(column, measures.LENGTH) if n]
        if not series or not now.length:
            return
        usual, length = usual_range(series, self.today.day), math.log10(now.length)
        margin = max(0.15 + 8 * usual.spread, 1 / math.sqrt(now.filled))
        if max(length - usual.high, usual.low - length) > self.margin_factor * margin:
            yield self._anomaly(column, measures.LENGTH)

    def _commonest(
        self, column: str, now: ColumnProfile, past: Sequence[ColumnProfile]
    ) -> Iterator[Anomaly]:
        """One value that takes over a varied column: a default, or a reading that is stuck."""
        if min(each.distinct for each in past) >= 3:
            yield from self._share(column, measures.COMMONEST, now.filled, 0.8)

    def _vanished(
        self, column: str, now: ColumnProfile, past: Sequence[ColumnProfile]
    ) -> Iterator[Anomaly]:
        latest = past[-1]
        if not latest.has_categories:
            return
        # Among numbers, one that another has replaced is a year or a version, not a segment.
        if latest.is_numeric and now.distinct >= latest.distinct:
            return
        for key in sorted({key for each in past[-3:] for key in each.common}):
            measure, left = measures.category(key), now.at_most(key)
            if left > 0.25 * max(each.common.get(key, 0) for each in past[-3:]):
                continue
            series = on_its_weekdays(self.series(column, measure), self.today.day)
            rows = {day.day: day.rows for day in self.baseline}
            shares = [(share, rows[day]) for day, share in series]
            judged = len(series) >= MIN_DAYS
            if judged and has_vanished(shares, left, self.today.rows, self.margin_factor):
                yield self._anomaly(column, measure)

    def _frozen(
        self, column: str, now: ColumnProfile, past: Sequence[ColumnProfile]
    ) -> Iterator[Anomaly]:
        """The same set of values as the day before, in a column where that never happened."""
        digests = [digest for _, digest in self.series(column, measures.FROZEN)]
        if len(digests) < 2 * MIN_DAYS or now.digest != digests[-1]:
            return
        # A few small whole numbers, or a few words, can come out the same by chance.
        varied = now.distinct >= 10 or now.count("fraction") or now.count("date")
        if varied and now.filled >= _MIN_ROWS and len(set(digests)) == len(digests):
            yield Anomaly(column, measures.FROZEN, 1.0, 0.0, 0.0, 0.0)

    def _never_repeated(self, column: str, measure: str, rows: int) -> Iterator[Anomaly]:
        series, share = self.series(column, measure), value_of(self.today, column, measure)
        if not series or not share or usual_range(series, self.today.day).high:
            return
        if round(share * rows) >= max(_MIN_ROWS, 0.002 * rows):
            yield self._anomaly(column, measure)

    def _duplicates(self) -> Iterator[Anomaly]:
        found = [
            *self._never_repeated(WHOLE_ROW, measures.DUPLICATES, self.today.rows),
            *self._share(WHOLE_ROW, measures.DUPLICATES, self.today.rows, 0.12),
        ]
        yield from found[:1]

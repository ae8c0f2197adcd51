"""The range in which a table's next value is expected.

The value is forecast by whichever of three methods has fitted this table best: the last value, the
median of the last few, or the median of the same weekday. The band is a few times as wide as the
past errors of that forecast. Errors are ratios, so all sums are done on logarithms.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import expm1, inf, log, log1p, sqrt
from typing import NamedTuple

from tablewatch_detector.checks.volume.baseline import Measure, VolumeBaseline, VolumeSettings
from tablewatch_detector.checks.volume.samples import CAPACITY, RECENT, Sample

LEAST_SAMPLES = 7
_YEAR = 365
_WIDTH_IN_ERRORS = 2.5
_LEAST_FALL, _LEAST_RISE = log(4 / 3), log(3 / 2)
_BEYOND_EXTREMES = 1.25
_FEW = 3
_STEADY = 0.02  # A table whose size usually moves by less holds the same rows at each write.
_WIDTH = {"low": 1.5, "normal": 1.0, "high": 0.7}
# Small counts vary by their square root. Without a row count, so many bytes stand for a row.
_WIDTH_IN_ROOTS = 4.0
_UNITS_PER_ROW = {"row": 1, "byte": 100}
_ENOUGH_TO_EXPECT_ROWS = 20


@dataclass(frozen=True, slots=True)
class Band:
    """The usual value of one load, of the whole table or of one shard, in the baseline's unit."""

    measure: Measure
    low: float
    expected: float
    high: float
    replaced: bool = False
    """Each write holds its own period's data, and says nothing about the size of the next."""


class _Forecast(NamedTuple):
    value: float
    errors: list[float]
    peers: Sequence[float]
    """Past values that are as likely now as they were then."""


def measure_of(baseline: VolumeBaseline, samples: Sequence[Sample]) -> Measure:
    """A table whose writes mostly add, and hardly ever take away, is judged by its loads."""
    if baseline.shard:
        return "shard"
    rises, falls = sum(s.added > 0 for s in samples), sum(s.added < 0 for s in samples)
    return "load" if rises * 2 > len(samples) >= falls * 20 else "size"


def learned_band(
    baseline: VolumeBaseline, samples: Sequence[Sample], day: int, terms: VolumeSettings
) -> Band | None:
    """The band for a write on a local day, as an ordinal; None while too little is known."""
    if len(samples) < LEAST_SAMPLES or _is_first_such_day(samples, day):
        return None
    measure, per_row = measure_of(baseline, samples), _UNITS_PER_ROW[baseline.unit]
    by_load = measure == "load"
    values = [log1p(max(0.0, each.added if by_load else each.size) / per_row) for each in samples]
    forecasts = [] if by_load else [_by_last(values)]
    days = [each.day for each in samples]
    forecasts += [_by_median(values, days, day), *_by_weekday(values, days, day)]
    if len(days) == CAPACITY and len(set(days)) * 2 <= CAPACITY:
        # Of a busy table's earlier days only the extremes are kept, which would inflate the errors.
        forecasts = [each._replace(errors=each.errors[-RECENT:]) for each in forecasts]
    forecast = min(forecasts, key=lambda each: sum(each.errors) / len(each.errors))

    spread = _WIDTH_IN_ERRORS * sorted(forecast.errors)[len(forecast.errors) * 9 // 10]
    width = _WIDTH[terms.sensitivity]
    fall = width * max(_LEAST_FALL, spread, _repeated_deviation(baseline, day, by_load, -1))
    rise = width * max(_LEAST_RISE, spread, _repeated_deviation(baseline, day, by_load, 1))
    expected = expm1(forecast.value)
    margin = width * (1 / 2 + _FEW / len(values))  # A short history has not shown the extremes.
    lowest = min(forecast.value - fall, min(forecast.peers, default=inf) - margin * _LEAST_FALL)
    highest = max(forecast.value + rise, max(forecast.peers, default=0) + margin * _LEAST_RISE)
    # A table's quietest and busiest ordinary writes vary by chance as much as any other.
    usual = [expected, *map(expm1, forecast.peers)]
    least, most = min(usual), max(usual)
    slack = width * _WIDTH_IN_ROOTS * sqrt(most + 1)
    low = min(expm1(lowest), least - width * _WIDTH_IN_ROOTS * sqrt(least + 1))
    high = max(expm1(highest), most + slack)
    low, high = max(0.0, low * per_row), high * per_row
    if measure != "size" and len(values) >= _ENOUGH_TO_EXPECT_ROWS and day - baseline.idle >= _YEAR:
        low = max(low, 1.0)  # However small or erratic, every load so far has added something.
    if by_load:
        # However erratic the loads are, one that adds half of the table again is not among them.
        high = min(high, max(samples[-1].size / 2, per_row * (3 * expm1(max(values)) + slack)))
    replaced = not by_load and bool(forecast.peers) and _median(_by_last(values).errors) > _STEADY
    return Band(measure, low, expected * per_row, high, replaced)


def loads_due(samples: Sequence[Sample], day: int, gap: float) -> float:
    """How many loads usually come in so many seconds, ending on this weekday."""
    if not samples:
        return 1.0
    same = [each.gap for each in samples if (day - each.day) % 7 == 0]
    step = max(_median([each.gap for each in samples]), 1.0)
    usual = max(_median(same), 1.0) if len(same) >= 2 else step
    # Monday's usual gap holds a weekend, but each day beyond it is a whole load that was missed.
    return max(gap / usual, 1 + (gap - usual) / step)


def deviation(baseline: VolumeBaseline, value: float, band: Band) -> int:
    """The value over the expected one, as a logarithm in thousandths."""
    per_row = _UNITS_PER_ROW[baseline.unit]
    return round(1000 * (log1p(max(0.0, value) / per_row) - log1p(band.expected / per_row)))


def shifted(baseline: VolumeBaseline, value: float) -> float:
    """What a value would be if the accepted deviation lasted."""
    per_row = _UNITS_PER_ROW[baseline.unit]
    return max(0.0, expm1(log1p(max(0.0, value) / per_row) + baseline.shift / 1000) * per_row)


def with_extreme(
    baseline: VolumeBaseline, day: int, size: int, by_load: bool
) -> tuple[tuple[int, int, bool], ...]:
    """The extremes with one more deviation: the two largest of each kind, from different days."""
    kept = [each for each in baseline.extremes if day - each[0] < _YEAR]
    if abs(size) * _BEYOND_EXTREMES < 1000 * _LEAST_FALL:
        return tuple(kept)
    alike = [each for each in kept if each[2] == by_load and (each[1] > 0) == (size > 0)]
    # Age counts against a deviation, so that a habit is renewed before it runs out.
    largest, *rest = sorted(
        [*alike, (day, size, by_load)],
        key=lambda each: -abs(each[1]) / _BEYOND_EXTREMES ** ((day - each[0]) / _YEAR),
    )
    second = [each for each in rest if abs(each[0] - largest[0]) > 1][:1]
    return (*(each for each in kept if each not in alike), largest, *second)


def _repeated_deviation(baseline: VolumeBaseline, day: int, by_load: bool, sign: int) -> float:
    """The largest deviation seen twice. A single one may be a fault, and widens nothing."""
    sizes = [
        size * sign
        for when, size, of_load in baseline.extremes
        if of_load == by_load and size * sign > 0 and day - when < _YEAR
    ]
    return min(sizes) / 1000 * _BEYOND_EXTREMES if len(sizes) > 1 else 0.0


def _is_first_such_day(samples: Sequence[Sample], day: int) -> bool:
    """Whether this is a new table's first weekend, or its first working day."""
    weekend = day % 7 in (6, 0)
    return day - samples[0].day < 7 and all((s.day % 7 in (6, 0)) != weekend for s in samples)


def _by_last(values: list[float]) -> _Forecast:
    return _Forecast(values[-1], [abs(b - a) for a, b in pairwise(values)], ())


def _by_median(values: list[float], days: list[int], day: int) -> _Forecast:
    errors = [abs(values[i] - _median(values[max(0, i - 7) : i])) for i in range(3, len(values))]
    ordered = sorted(values)
    # The least and the most may be accidents, such as a backfill, unless they are this weekday's.
    same = (value for value, when in zip(values, days, strict=True) if (day - when) % 7 == 0)
    return _Forecast(_median(values[-7:]), errors, [ordered[1], ordered[-2], *same])


def _by_weekday(values: list[float], days: list[int], day: int) -> list[_Forecast]:
    seen: dict[int, list[float]] = {}
    errors = []
    for value, when in zip(values, days, strict=True):
        earlier = seen.setdefault(when % 7, [])
        if earlier:
            errors.append(abs(value - _median(earlier[-4:])))
        earlier.append(value)
    peers = seen.get(day % 7)
    if not peers or len(errors) < LEAST_SAMPLES or day - days[0] < 14:
        return []
    return [_Forecast(_median(peers[-4:]), errors, peers)]


def _median(values: list[float]) -> float:
    ordered = sorted(values)
    return (ordered[len(ordered) // 2] + ordered[~(len(ordered) // 2)]) / 2

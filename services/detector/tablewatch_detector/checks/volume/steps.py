"""Updating a volume baseline with each write or shard."""

from datetime import date, timedelta
from math import ceil, floor, inf
from statistics import median

from tablewatch.copying import replace
from tablewatch_detector.checks.volume.band import (
    Band,
    deviation,
    learned_band,
    loads_due,
    measure_of,
    shifted,
    with_extreme,
)
from tablewatch_detector.checks.volume.baseline import (
    DOUBLED,
    NEARLY_EMPTY,
    SETTLING,
    Emptied,
    ExcusedRise,
    VolumeAnomaly,
    VolumeBaseline,
    VolumeReading,
    VolumeSettings,
)
from tablewatch_detector.checks.volume.samples import Sample, pack, unpack, with_sample

_MUCH_LOST = 0.25
_REFILLED = 0.5
_EARLY = 0.75  # A write after less than this share of the usual gap need not be a load.
_BACKFILL_LOADS = 3
_EMPTY_HABIT = timedelta(days=35)
_DROP_HABIT = timedelta(days=100)
_IDLE_HABIT = timedelta(days=365)
_BACKFILLS_ADD_UP = timedelta(days=7)
_MOST_SHARDS = 8


def observe(
    baseline: VolumeBaseline, write: VolumeReading, terms: VolumeSettings
) -> VolumeBaseline:
    """The baseline after a table's latest state. One that was seen before changes nothing."""
    at = int(write.at.timestamp())
    if at < baseline.written:
        return baseline
    baseline, size = _with_unit(baseline, write, terms)
    if size is None:
        return baseline
    if (at, size) != (baseline.written, baseline.size):
        if baseline.size is not None:
            day = write.at.astimezone(terms.zone).toordinal()
            baseline = _after_write(baseline, baseline.size, at, day, size, terms)
        baseline = replace(baseline, size=size, written=at)
    breached = _outside_bounds(size, terms) and baseline.unit == "row"
    if breached == bool(baseline.breached):
        return baseline
    if breached:
        return replace(baseline, breached=at, accepted=0)
    return replace(baseline, breached=0, breach_accepted=False)


def observe_shard(
    baseline: VolumeBaseline, day: date, write: VolumeReading, terms: VolumeSettings
) -> VolumeBaseline:
    """The baseline after a complete shard. An earlier shard counts only if it was odd."""
    number, anomaly = day.toordinal(), baseline.anomaly
    new = number > baseline.shard
    if not new and not (anomaly and number in anomaly.shards):
        return baseline
    baseline, size = _with_unit(baseline, write, terms)
    if size is None:
        return baseline
    samples, at = unpack(baseline.samples), int(write.at.timestamp())
    if new:
        baseline = replace(baseline, shard=number, size=size, written=at)
    band = learned_band(baseline, [s for s in samples if s.day < number], number, terms)
    if bounds := terms.bounds:
        low = max(bounds.min_rows or 0, bounds.min_rows_per_load or 0)
        highs = (n for n in (bounds.max_rows, bounds.max_rows_per_load) if n is not None)
        band = Band("shard", low, low, min(highs, default=inf))
    if not new:
        if not (anomaly and band and band.low <= size <= band.high):
            return baseline
        left = tuple(each for each in anomaly.shards if each != number)
        return replace(baseline, anomaly=replace(anomaly, shards=left) if left else None)
    busy = day in terms.busy_days and not bounds and (band is None or size > band.high)
    if day in terms.holidays or busy:
        return baseline
    if band and baseline.shift and not terms.bounds:
        baseline, samples, band = _after_acceptance(baseline, samples, band, size)
    if band is None or band.low <= size <= band.high:
        return _learn(baseline, samples, Sample(number, 0, size, size), None if bounds else band)
    odd = _anomaly(baseline, at, size, band, terms)
    shards = (*odd.shards, number)
    # Past the limit the newest are dropped, and a day that is never seen keeps the finding open.
    shards = shards if len(shards) <= _MOST_SHARDS else (*shards[: _MOST_SHARDS - 1], 0)
    odd = replace(odd, shards=shards, emptied=odd.emptied or not size)
    return replace(baseline, anomaly=odd, accepted=0)


def _with_unit(
    baseline: VolumeBaseline, write: VolumeReading, terms: VolumeSettings
) -> tuple[VolumeBaseline, int | None]:
    """The count to judge by: rows where there are any, and then always the same unit."""
    if baseline.unit == "byte" and terms.bounds and write.rows is not None:
        baseline = VolumeBaseline(accepted=baseline.accepted)  # Bounds are on rows, so start again.
    if baseline.size is None and write.rows is None and write.size_bytes is not None:
        baseline = baseline if terms.bounds else replace(baseline, unit="byte")
    size = write.rows if baseline.unit == "row" else write.size_bytes
    if terms.bounds and baseline.unit == "byte":
        size = None
    if baseline.counted != (size is not None):
        baseline = replace(baseline, counted=size is not None)
    return baseline, size


def _outside_bounds(rows: int, terms: VolumeSettings) -> bool:
    bounds = terms.bounds
    if bounds is None:
        return False
    return rows < (bounds.min_rows or 0) or (bounds.max_rows is not None and rows > bounds.max_rows)


def _after_write(
    baseline: VolumeBaseline, last: int, at: int, day: int, size: int, terms: VolumeSettings
) -> VolumeBaseline:
    emptied, samples = baseline.emptied, unpack(baseline.samples)
    # A refill is judged against the table as it was before, so TRUNCATE and load are one write.
    before = emptied.size_before if emptied else last
    gap = at - (emptied.written_before if emptied else baseline.written)
    band = learned_band(baseline, samples, day, terms)
    # A load often holds the day before, so the day after a holiday is excused as well.
    holiday = any(date.fromordinal(each) in terms.holidays for each in (day, day - 1))
    if size < before * NEARLY_EMPTY:
        if emptied:
            return baseline
        if not _may_be_empty(baseline, at, size, band, holiday, terms):
            return replace(baseline, emptied=Emptied(at, before, baseline.written), accepted=0)
        baseline = replace(baseline, empties=(*baseline.empties[-1:], at))
        sample = Sample(day, gap, size, size - before)
        return baseline if holiday else _learn(baseline, samples, sample, None)
    if emptied and not band and not terms.bounds and size < before * _REFILLED:
        return baseline  # No band can judge this load, and most of what was lost is still missing.
    if emptied:
        lasted = at - emptied.since >= SETTLING.total_seconds()
        empties = (*baseline.empties[-1:], emptied.since) if lasted else baseline.empties
        baseline = replace(baseline, emptied=None, empties=empties)
        if lasted and abs(size - before) <= before * NEARLY_EMPTY:
            return baseline  # Restored as it was, which is not a load that added nothing.
    sample = Sample(day, gap, size, size - before)
    if terms.bounds:
        band = _declared_band(band, terms)
    elif band and baseline.empties and _is_refill(samples, sample, band):
        return baseline if band.measure == "load" else _learn(baseline, samples, sample, None)
    if not emptied and _is_busy(sample, band, terms):
        # A growing table stays this large, so its next write must be judged against this one.
        grows = band is not None and band.measure == "size" and not band.replaced
        return _learn(baseline, samples, sample, None) if grows else baseline
    if band and band.measure == "load":
        after = _judge_load(baseline, samples, sample, at, band, holiday, terms)
    elif band:
        after = _judge_size(baseline, samples, sample, at, band, holiday, terms)
    else:
        after = baseline if holiday else _learn(baseline, samples, sample, None)
    if emptied and after.anomaly and after.anomaly.since == at and after.anomaly.drop:
        # Not all that was lost came back, so this is still the same problem.
        return replace(after, anomaly=replace(after.anomaly, since=emptied.since, emptied=True))
    return after


def _is_busy(sample: Sample, band: Band | None, terms: VolumeSettings) -> bool:
    """Whether a declared busy day, or the day after one, explains a rise. It is not learned."""
    days = map(date.fromordinal, (sample.day, sample.day - 1))
    if terms.bounds or terms.busy_days.isdisjoint(days):
        return False
    if band is None:
        return True
    value = sample.added if band.measure == "load" else sample.size
    return value > band.high and not _doubles(sample, band)


def _doubles(sample: Sample, band: Band) -> bool:
    """Whether a write doubles a table that holds many days, which no holiday or busy day does."""
    return not band.replaced and sample.size >= DOUBLED * (sample.size - sample.added)


def _as_backfill(
    baseline: VolumeBaseline, samples: list[Sample], sample: Sample, at: int, band: Band
) -> ExcusedRise | None:
    """An extra write to a scheduled table that adds many loads, but not half the table again."""
    if sample.added <= max(band.high, _BACKFILL_LOADS * band.expected):
        return None
    is_due = loads_due(samples, sample.day, max(sample.gap, at - (baseline.loaded or at))) >= _EARLY
    # After a load that made up for an outage, a large write is more likely the same one again.
    caught_up = loads_due(samples[:-1], samples[-1].day, samples[-1].gap) >= 1.5
    step = median(each.gap for each in samples)
    regular = sum(_EARLY * step <= each.gap <= step / _EARLY for each in samples)
    if is_due or caught_up or regular < len(samples) * 0.6:
        return None
    was = baseline.excused
    if not (was and was.added and at - was.last < _BACKFILLS_ADD_UP.total_seconds()):
        was = ExcusedRise("backfill", at, at)
    added = was.added + round(sample.added)
    return replace(was, last=at, added=added) if added < sample.size / 3 else None


def _may_be_empty(
    baseline: VolumeBaseline,
    at: int,
    size: int,
    band: Band | None,
    holiday: bool,
    terms: VolumeSettings,
) -> bool:
    if terms.bounds:
        return terms.bounds.min_rows is not None and size >= terms.bounds.min_rows
    if band and band.replaced and (holiday or band.expected <= size):
        return True
    # Queues and staging tables are emptied all the time.
    return _happened_twice(baseline.empties, at, _EMPTY_HABIT)


def _is_refill(samples: list[Sample], sample: Sample, band: Band) -> bool:
    """Whether a write is too large only because the table was empty, as it was allowed to be."""
    value = sample.added if band.measure == "load" else sample.size
    was_empty = sample.size - sample.added < sample.size * NEARLY_EMPTY
    return was_empty and value > band.high and sample.size <= 1.5 * max(s.size for s in samples)


def _happened_twice(times: tuple[int, ...], at: int, within: timedelta) -> bool:
    return len(times) == 2 and at - times[0] < within.total_seconds()


def _declared_band(learned: Band | None, terms: VolumeSettings) -> Band | None:
    bounds = terms.bounds
    if not bounds or (bounds.min_rows_per_load is None and bounds.max_rows_per_load is None):
        return None
    low = bounds.min_rows_per_load or 0
    high = inf if bounds.max_rows_per_load is None else bounds.max_rows_per_load
    forecast = learned.expected if learned and learned.measure == "load" else (low + high) / 2
    return Band("load", low, low if forecast == inf else min(max(forecast, low), high), high)


def _judge_load(
    baseline: VolumeBaseline,
    samples: list[Sample],
    sample: Sample,
    at: int,
    band: Band,
    holiday: bool,
    terms: VolumeSettings,
) -> VolumeBaseline:
    added, loads = sample.added, loads_due(samples, sample.day, sample.gap)
    if baseline.anomaly and _undoes(baseline.anomaly, sample, loads, band):
        return replace(baseline, anomaly=None)
    if baseline.shift and not terms.bounds:
        baseline, samples, band = _after_acceptance(baseline, samples, band, added)
    if baseline.excused and baseline.excused.added and baseline.excused.last == baseline.written:
        # A backfill does not take the place of the load that is due.
        loads = max(loads, min(1, loads_due(samples, sample.day, at - (baseline.loaded or at))))
    low, high = band.low, band.high
    if loads >= 1.5:
        # The step may hold several loads, some of them from busier days than this one.
        busiest = 0.0 if terms.bounds else max(each.added for each in samples)
        high = max(high, busiest) * (round(loads) if terms.bounds else loads)
    elif loads < _EARLY and not terms.bounds:
        low = 0  # A correction between two loads.
    drop = not terms.bounds and -added > _MUCH_LOST * (sample.size - added)
    # A purge, or a month-to-date table.
    if drop and _happened_twice(baseline.drops, at, _DROP_HABIT):
        return replace(baseline, drops=(baseline.drops[-1], at))
    learned = not (terms.bounds or baseline.anomaly)
    if learned and (backfill := _as_backfill(baseline, samples, sample, at, band)):
        return replace(baseline, excused=backfill)
    doubled = added > high and _doubles(sample, band)
    if holiday and not (drop or doubled):
        return baseline
    if not drop and low <= max(added, 0) <= high:
        if added > band.high:
            sample = sample._replace(added=added / loads)
        elif added < band.low:
            return baseline
        return _learn(replace(baseline, loaded=at), samples, sample, None if terms.bounds else band)
    if (
        not drop
        and added <= 0
        and not terms.bounds
        and _happened_twice(baseline.idles, at, _IDLE_HABIT)
    ):
        return replace(baseline, idles=(baseline.idles[-1], at))
    odd = _anomaly(baseline, at, round(added), band, terms, drop)
    if added > high and loads >= 1.5 and not odd.declared:
        odd = replace(odd, deviation=deviation(baseline, added / round(loads), band))
    if doubled and not odd.declared:  # It is news, whatever was wrong already.
        odd = replace(odd, since=at, value=round(added), later=0)
    excess = odd.excess + round(added - band.expected * _loads_expected(loads, added, band))
    before = odd.size_before or round(sample.size - added)
    return replace(baseline, anomaly=replace(odd, excess=excess, size_before=before), accepted=0)


def _loads_expected(loads: float, added: float, band: Band) -> int:
    """How many loads a step should have held."""
    return 0 if loads < _EARLY and not 0 <= added < band.low else max(1, round(loads))


def _undoes(anomaly: VolumeAnomaly, sample: Sample, loads: float, band: Band) -> bool:
    """Whether a write makes up for the odd ones, alone or with the loads that were due."""
    # Rows that came twice are still there after a short load.
    if anomaly.measure != "load" or (anomaly.excess > 0 and sample.added > 0):
        return False
    due = max(1, round(loads))
    ordinary = band.low * due <= sample.added <= min(band.high, 1.5 * band.expected) * due
    counts = [] if ordinary else [due]
    if loads < _EARLY or sample.added < 0 or anomaly.drop:
        counts += [] if ordinary and loads >= _EARLY else [0]
    excess = abs(anomaly.excess)
    tolerance = min(excess / 3, max(band.expected * due / 2, excess / (10 if anomaly.drop else 50)))
    return any(abs(anomaly.excess + sample.added - band.expected * n) <= tolerance for n in counts)


def _judge_size(
    baseline: VolumeBaseline,
    samples: list[Sample],
    sample: Sample,
    at: int,
    band: Band,
    holiday: bool,
    terms: VolumeSettings,
) -> VolumeBaseline:
    if baseline.shift:
        baseline, samples, band = _after_acceptance(baseline, samples, band, sample.size)
    high, loads = band.high, loads_due(samples, sample.day, sample.gap)
    if loads >= 1.5 and not band.replaced:
        high += loads * max(0.0, sum(each.added for each in samples) / len(samples))
    if band.low <= sample.size <= high:
        if baseline.anomaly and baseline.anomaly.measure == "size":
            baseline = replace(baseline, anomaly=None)
        return baseline if holiday else _learn(baseline, samples, sample, band)
    if holiday and not _doubles(sample, band):
        return baseline
    drop = sample.added < 0 and sample.size < band.low
    odd = _anomaly(baseline, at, round(sample.size), band, terms, drop)
    return replace(baseline, anomaly=odd, accepted=0)


def _anomaly(
    baseline: VolumeBaseline,
    at: int,
    value: int,
    band: Band,
    terms: VolumeSettings,
    drop: bool = False,
) -> VolumeAnomaly:
    off = deviation(baseline, value, band)
    high = None if band.high == inf else floor(band.high)
    if anomaly := baseline.anomaly:
        # An open rise, such as a sale or a backfill, must not hide a short load that follows it.
        short = band.measure != "size" and 0 <= value < band.low and not terms.bounds
        if anomaly.is_rise and short:
            anomaly = replace(anomaly, since=at, value=value, low=ceil(band.low), high=high)
            return replace(anomaly, deviation=off, excess=0, size_before=0, later=0, streak=1)
        return replace(anomaly, deviation=off, later=anomaly.later + 1, streak=anomaly.streak + 1)
    declared = terms.bounds is not None
    return VolumeAnomaly(
        at, band.measure, value, ceil(band.low), high, drop, declared=declared, deviation=off
    )


def _after_acceptance(
    baseline: VolumeBaseline, samples: list[Sample], band: Band, value: float
) -> tuple[VolumeBaseline, list[Sample], Band]:
    """Move the history to the accepted level if this value stays there; else keep the old one."""
    low, high = shifted(baseline, band.low), shifted(baseline, band.high)
    if not band.low <= value <= band.high and low <= max(value, 0) <= high:
        band = replace(band, low=low, expected=shifted(baseline, band.expected), high=high)
        if band.measure == "load":
            samples = [each._replace(added=shifted(baseline, each.added)) for each in samples]
        else:
            samples = [each._replace(size=shifted(baseline, each.size)) for each in samples]
        baseline = replace(baseline, samples=pack(samples))
    return replace(baseline, shift=0), samples, band


def _learn(
    baseline: VolumeBaseline, samples: list[Sample], sample: Sample, band: Band | None
) -> VolumeBaseline:
    by_load = (band.measure if band else measure_of(baseline, samples)) == "load"
    extremes, anomaly = baseline.extremes, baseline.anomaly
    if band and (sample.added > 0 or not by_load):
        off = deviation(baseline, sample.added if by_load else sample.size, band)
        extremes = with_extreme(baseline, sample.day, off, by_load)
    return replace(
        baseline,
        samples=with_sample(baseline.samples, samples, sample, by_load),
        extremes=extremes,
        idle=sample.day if sample.added <= 0 else baseline.idle,
        anomaly=replace(anomaly, streak=0) if anomaly and anomaly.streak else anomaly,
    )

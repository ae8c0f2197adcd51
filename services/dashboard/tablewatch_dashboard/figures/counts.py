"""A table's stored row counts, each with the range that was expected of it."""

from datetime import UTC, date, datetime, time
from math import ceil, floor

from tablewatch_dashboard.shapes import VolumeChart
from tablewatch_dashboard.spans import seconds
from tablewatch_detector.api import (
    VolumeBaseline,
    VolumeSettings,
    learned_band,
    measure_of,
    unpack_samples,
)

_FIELDS = ("at", "value", "low", "high", "odd")
Point = tuple[int, int, int | None, int | None, bool]


def counts(baseline: VolumeBaseline, settings: VolumeSettings) -> VolumeChart | None:
    """The normal counts, and the anomaly if one is open; None if there is neither."""
    samples = unpack_samples(baseline.samples)
    measure = measure_of(baseline, samples)
    points: list[Point] = []
    for index, sample in enumerate(samples):
        low, high = _declared(measure, settings)
        band = (
            None
            if settings.bounds
            else learned_band(baseline, samples[:index], sample.day, settings)
        )
        if band and band.measure == measure:
            low, high = ceil(band.low), floor(band.high)
        day = datetime.combine(date.fromordinal(sample.day), time(), settings.zone)
        value = sample.added if measure == "load" else sample.size
        points.append((seconds(day), round(value), low, high, False))
    if (anomaly := baseline.anomaly) and anomaly.measure == measure:
        points.append((anomaly.since, anomaly.value, anomaly.low, anomaly.high, True))
    if (emptied := baseline.emptied) and baseline.size is not None:
        left = baseline.size - (emptied.size_before if measure == "load" else 0)
        day = datetime.fromtimestamp(emptied.since, UTC).astimezone(settings.zone)
        band = learned_band(baseline, samples, day.toordinal(), settings)
        low, high = (ceil(band.low), floor(band.high)) if band else (None, None)
        points.append((emptied.since, left, low, high, True))
    if not points:
        return None
    points.sort(key=lambda point: point[0])
    return {"unit": baseline.unit, "measure": measure, "points": [_FIELDS, *points]}


def _declared(measure: str, settings: VolumeSettings) -> tuple[int | None, int | None]:
    """The config's bounds. A band with only a ceiling starts at 0, and one without has no top."""
    bounds = settings.bounds
    if bounds is None:
        return None, None
    low, high = bounds.min_rows, bounds.max_rows
    if measure == "load":
        low, high = bounds.min_rows_per_load, bounds.max_rows_per_load
    return (None, None) if low is None and high is None else (low or 0, high)

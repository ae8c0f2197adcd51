"""Rises that other tables explain: a busy day such as a sale, or a backfill upstream."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from math import exp
from typing import Literal, Protocol

from tablewatch.copying import replace
from tablewatch_detector.checks.volume.band import LEAST_SAMPLES, learned_band
from tablewatch_detector.checks.volume.baseline import (
    DOUBLED,
    ExcusedRise,
    VolumeBaseline,
    VolumeSettings,
)
from tablewatch_detector.checks.volume.closing import ACCEPTED_AFTER
from tablewatch_detector.checks.volume.samples import sample_count, unpack

_WITHIN = timedelta(hours=36).total_seconds()  # A daily load holds the day before.
_LEAST_SOURCES = 3
_LEAST_SHARE = 0.05  # Of the tables. In a large warehouse, a few rise every day by chance.


class Links(Protocol):
    """The lineage between tables."""

    def __contains__(self, node: str) -> bool: ...

    def parents(self, node: str) -> Sequence[str]:
        """What a table is directly made from."""

    def upstream(self, node: str) -> Sequence[tuple[str, int, str]]:
        """Everything that a table is made from; each item begins with its name."""


def excuse(
    baselines: Mapping[str, VolumeBaseline], lineage: Callable[[], Links], now: datetime
) -> dict[str, VolumeBaseline]:
    """The baselines, by table, whose open rise is explained, with that rise closed."""
    oldest, links = now.timestamp() - _WITHIN, cache(lineage)  # Few scans need the lineage.
    rises = {name: each for name, each in baselines.items() if _has_mild_rise(each, oldest)}
    if not rises:
        return {}
    recent = {
        name: each.excused
        for name, each in baselines.items()
        if each.excused and each.excused.last >= oldest
    }
    # A job that ran twice doubles every load, so such rises are no evidence of a busy day.
    busy = {name for name, each in rises.items() if not _is_about_double(each)}
    busy |= {name for name, rise in recent.items() if rise.cause == "busy day"}
    judged = sum(sample_count(each.samples) >= LEAST_SAMPLES for each in baselines.values())
    if len(busy) >= max(_LEAST_SOURCES, _LEAST_SHARE * judged) and _are_unrelated(busy, links()):
        return {name: _excused(each, "busy day") for name, each in rises.items()}
    backfills = {name: rise.last for name, rise in recent.items() if rise.cause == "backfill"}

    def is_first_rise_since_backfill(name: str, baseline: VolumeBaseline) -> bool:
        assert baseline.anomaly is not None
        before, since = baseline.excused.last if baseline.excused else 0, baseline.anomaly.since
        return any(before < backfills.get(each[0], 0) <= since for each in links().upstream(name))

    return {
        name: _excused(each, "backfill")
        for name, each in rises.items()
        if backfills and is_first_rise_since_backfill(name, each)
    }


def _has_mild_rise(baseline: VolumeBaseline, oldest: float) -> bool:
    """Whether it rose lately, and did not double. A shard holds one day, so that may."""
    anomaly = baseline.anomaly
    if not (anomaly and anomaly.is_rise and anomaly.deviation > 0 and anomaly.since >= oldest):
        return False
    return anomaly.measure == "shard" or anomaly.factor(baseline.size or 0) < DOUBLED


def _is_about_double(baseline: VolumeBaseline) -> bool:
    assert baseline.anomaly is not None
    return abs(exp(baseline.anomaly.deviation / 1000) - 2) <= 2 - DOUBLED


def _are_unrelated(tables: Iterable[str], links: Links) -> bool:
    """Whether enough of them share no dataset, either their own or one upstream."""
    ordered = sorted(tables, key=lambda name: (len(links.parents(name)), name))
    if not any(name in links for name in ordered):
        return False  # Without lineage, they may all be copies of one table.
    sources, taken = 0, set[str]()
    for name in ordered:
        chain = (name, *(each[0] for each in links.upstream(name)))
        if taken.isdisjoint(datasets := {table.rpartition(".")[0] for table in chain}):
            sources, taken = sources + 1, taken | datasets
        if sources == _LEAST_SOURCES:
            return True
    return False


def _excused(baseline: VolumeBaseline, cause: Literal["busy day", "backfill"]) -> VolumeBaseline:
    """Like a declared busy day, the rise does not widen the band."""
    anomaly, was, at = baseline.anomaly, baseline.excused, baseline.written
    assert anomaly is not None
    first = was.first if was and anomaly.since - was.last <= _WITHIN else anomaly.since
    rise = ExcusedRise(cause, first, at if anomaly.streak else anomaly.since)
    baseline = replace(baseline, anomaly=None, accepted=rise.last, excused=rise)
    if rise.last - first >= ACCEPTED_AFTER.total_seconds():  # It is the new level.
        return replace(baseline, samples="", excused=replace(rise, first=rise.last))
    day = datetime.fromtimestamp(at, UTC).toordinal()
    band = learned_band(baseline, unpack(baseline.samples), day, VolumeSettings())
    stays_large = band and band.measure == "size" and not band.replaced
    return replace(baseline, shift=anomaly.deviation) if stays_large else baseline

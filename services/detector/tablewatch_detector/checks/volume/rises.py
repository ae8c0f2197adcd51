"""Rises that other tables explain: a busy day such as a sale, or a backfill upstream."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from math import exp
from statistics import median
from typing import Literal, Protocol

from tablewatch.copying import replace
from tablewatch_detector.checks.volume.band import LEAST_SAMPLES, learned_band
from tablewatch_detector.checks.volume.baseline import (
    DOUBLED,
    ExcusedRise,
    VolumeAnomaly,
    VolumeBaseline,
    VolumeSettings,
)
from tablewatch_detector.checks.volume.closing import ACCEPTED_AFTER
from tablewatch_detector.checks.volume.samples import sample_count, unpack

_WITHIN = timedelta(hours=36).total_seconds()  # A daily load holds the day before.
_LEAST_SOURCES = 3
_MOST_BUSY = 6  # Times the usual. A larger rise is reported, whatever the other tables do.
_LEAST_SHARE = 0.05  # Of the tables. In a large warehouse, a few rise every day by chance.


class Links(Protocol):
    """The lineage between tables."""

    def __contains__(self, node: str) -> bool: ...

    def parents(self, node: str) -> Sequence[str]:
        """What a table is directly made from."""

    def upstream(self, node: str) -> Sequence[tuple[str, int, str]]:
        """Everything that a table is made from; each item begins with its name."""


def excuse(
    baselines: Mapping[str, VolumeBaseline],
    lineage: Callable[[], Links],
    now: datetime,
    critical: Container[str] = (),
) -> dict[str, VolumeBaseline]:
    """The baselines, by table, whose open rise is explained, with that rise closed."""
    oldest, links = now.timestamp() - _WITHIN, cache(lineage)  # Few scans need the lineage.
    rises = {name: rise for name, each in baselines.items() if (rise := _open_rise(each, oldest))}
    if not rises:
        return {}
    recent = {
        name: each.excused
        for name, each in baselines.items()
        if each.excused and each.excused.last >= oldest
    }
    mild = {name: rise for name, rise in rises.items() if _is_mild(rise)}
    busy = {name for name, rise in recent.items() if rise.cause == "busy day"}
    # A job that ran twice doubles every load, so such rises are no evidence of a busy day.
    if mild and not _is_about_double(median(rise.deviation for rise in mild.values())):
        busy |= {name for name, rise in mild.items() if not _is_about_double(rise.deviation)}
    judged = sum(sample_count(each.samples) >= LEAST_SAMPLES for each in baselines.values())
    is_busy_day = len(busy) >= max(_LEAST_SOURCES, _LEAST_SHARE * judged)
    is_busy_day = is_busy_day and _are_unrelated(busy, links())

    def cause(name: str, rise: VolumeAnomaly) -> Literal["busy day", "backfill"] | None:
        sources = [each[0] for each in links().upstream(name)]
        # These must not pass just because tables that have nothing to do with them were busy.
        needs_source = name in critical or rise.measure == "size"
        if is_busy_day and name in mild and not (needs_source and busy.isdisjoint(sources)):
            return "busy day"
        passed_on = any(
            _passes_on(baselines[each], baselines[name]) for each in recent.keys() & sources
        )
        return "backfill" if passed_on else None

    causes = {name: cause(name, rise) for name, rise in rises.items() if recent or is_busy_day}
    return {name: _excused(baselines[name], why) for name, why in causes.items() if why}


def _open_rise(baseline: VolumeBaseline, oldest: float) -> VolumeAnomaly | None:
    """A recent rise that did not double the table. A shard holds one day, so that may double."""
    rise = baseline.anomaly
    if not (rise and rise.is_rise and rise.deviation > 0 and rise.since >= oldest):
        return None
    return rise if rise.measure == "shard" or rise.factor(baseline.size or 0) < DOUBLED else None


def _is_mild(rise: VolumeAnomaly) -> bool:
    """Whether its first and its latest write are both of a size that more customers could bring."""
    return rise.value <= _MOST_BUSY * (rise.high or 0) and exp(rise.deviation / 1000) <= _MOST_BUSY


def _is_about_double(deviation: float) -> bool:
    return abs(exp(deviation / 1000) - 2) <= 2 - DOUBLED


def _passes_on(source: VolumeBaseline, table: VolumeBaseline) -> bool:
    """Whether a table's rise is its first since a source's backfill, and grew it about as much."""
    backfill, rise = source.excused, table.anomaly
    if not (backfill and rise and source.size):
        return False
    is_first = (table.excused.last if table.excused else 0) < backfill.last <= rise.since
    growth = backfill.added / max(1, source.size - backfill.added)
    return is_first and rise.factor(table.size or 0) - 1 <= 2 * growth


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

"""Whether a category has too few rows for chance to explain."""

import math
from collections.abc import Sequence
from datetime import date
from statistics import fmean, median

from tablewatch_detector.checks.values.judging.ranges import Series

_MIN_SHARE = 0.015
_MIN_STEADY_ROWS = 5
_MIN_LOG_ODDS = 7.5  # The log of the odds against chance: about 1 in 1,800.


def has_vanished(
    past: Sequence[tuple[float, int]], remaining: int, rows: int, margin_factor: float
) -> bool:
    """Whether `remaining` of `rows` is too few, given each past day's share and row count."""
    usual = sum(share * size for share, size in past) / sum(size for _, size in past)
    # A category that is dwindling is expected at its recent share.
    expected = rows * min(usual, max(share for share, _ in past[-3:]))
    if expected < _MIN_SHARE * rows or remaining > expected / 4:
        return False
    # It has been as rare before, on days when it should have been about as common.
    as_rare = (share * rows <= 2 * remaining and n * usual >= expected / 2 for share, n in past)
    if sum(as_rare) > 1:
        return False
    # The variance of its count over the mean is 1 by chance alone, and 0 in a fixed list.
    dispersion = fmean(size * (share - usual) ** 2 / usual for share, size in past)
    if dispersion < 0.1:
        return expected - remaining >= margin_factor * _MIN_STEADY_ROWS
    excess = max(dispersion - 1, 0.01) / (usual * fmean(size for _, size in past))
    return _log_odds(remaining, expected, 1 / excess) >= margin_factor * _MIN_LOG_ODDS


def _log_odds(count: int, mean: float, shape: float) -> float:
    """Chernoff's bound on -log P(X <= count), where X is negative binomial."""
    own = count * math.log(count / mean) if count else 0.0
    return own - (count + shape) * math.log((count + shape) / (mean + shape))


def on_its_weekdays(series: Series, day: date) -> Series:
    """A category's shares without the other weekdays on which it is usually absent."""
    absent = {
        weekday
        for weekday in set(range(7)) - {day.weekday()}
        if not median([share for past, share in series if past.weekday() == weekday] or [0])
    }
    return [(past, share) for past, share in series if past.weekday() not in absent]

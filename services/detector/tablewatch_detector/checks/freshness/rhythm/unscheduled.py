"""For a table with no schedule: the silence that its past makes very unlikely."""

from bisect import bisect_left
from math import log

from tablewatch_detector.checks.freshness.rhythm.history import PAUSE
from tablewatch_detector.checks.freshness.rhythm.past import DAY, MONTH, WEEK, Past, quantile

_NEEDLESS = 0.05
"""How many times a month a healthy table may stay silent for longer than its limit."""
_RECENT, _LEAST_LOADS = 90 * DAY, 40
"""Only gaps this recent count, unless they hold fewer loads than this."""
_LONG_WEEKEND = 4 * DAY
_LONGEST = 30
"""The most silences that the limit is estimated from."""


def usual_gap(past: Past) -> int:
    """The median of the newest gaps; a quick run of writes counts as one."""
    gaps = _gaps(past)
    pauses = [gap for gap in gaps if gap >= PAUSE]
    return quantile((pauses if 2 * sum(pauses) > past.newest - past.writes[0] else gaps)[-30:])


def longest_silence(past: Past) -> int:
    """The longest normal silence, from an exponential tail fitted to the longest gaps."""
    enough = past.starts[-_LEAST_LOADS:][0]
    first = bisect_left(past.writes, min(past.newest - _RECENT, enough))
    gaps = sorted(_gaps(past)[first:], reverse=True)
    if len(gaps) < 3:
        return max(2 * gaps[0], 2 * DAY)
    span = past.newest - past.writes[first]
    chances = MONTH / max(span, WEEK) / _NEEDLESS
    pauses = sum(gap >= PAUSE for gap in gaps)
    count = min(max(pauses // 2, 3), _LONGEST, len(gaps))
    floor = gaps[count] if count < len(gaps) else 0
    if span > 4 * WEEK:
        # Cap the longest gap: if it was an outage, it must not make the next one look normal.
        gaps[0] = min(gaps[0], 3 * gaps[1] // 2)
    excess = sum(gaps[:count]) / count - floor
    # The quantile of an exponential tail whose mean is itself known from only a few values.
    values = max(count, 6)
    tail = floor + excess * values * (max(count * chances, 20) ** (1 / values) - 1)
    limit = max(tail, 1.55 * gaps[1], 2 * PAUSE)
    if pauses >= _LONGEST:
        # A few long silences must not stretch it far beyond what writes at random would need.
        at_random = span / pauses * log(max(pauses * chances, 20))
        limit = min(limit, max(1.15 * at_random, _LONG_WEEKEND, 1.1 * gaps[2]))
    return round(limit)


def _gaps(past: Past) -> list[int]:
    """The gaps, less the time that no scan observed."""
    pairs = zip(past.gaps, past.silences, strict=True)
    return [max(60, min(gap, 2 * silence)) for gap, silence in pairs]

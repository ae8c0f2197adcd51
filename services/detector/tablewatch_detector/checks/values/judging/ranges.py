"""The usual range of one measure, from its values on past days."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from statistics import fmean, median

Series = Sequence[tuple[date, float]]
"""A measure's value on each past day that has one, oldest first."""


@dataclass(frozen=True, slots=True)
class Range:
    """Where a measure has been."""

    low: float
    high: float
    middle: float
    spread: float
    """The standard deviation of the values inside the range."""


def usual_range(series: Series, day: date) -> Range:
    """The range without its lowest and highest value, either of which may be an unnoticed fault.

    It always holds the latest value and those of the same weekday, so that neither a trend nor
    a weekly pattern is cut off.
    """
    ordered = sorted(value for _, value in series)
    inner = ordered[1:-1] if len(ordered) >= 10 else ordered
    kept = [value for past, value in series if past.weekday() == day.weekday()]
    ends = [inner[0], inner[-1], series[-1][1], *kept]
    mean = fmean(inner)
    spread = math.sqrt(fmean([(value - mean) ** 2 for value in inner]))
    return Range(min(ends), max(ends), median(ordered), spread)


def arcsine(share: float) -> float:
    """A share on the arcsine scale, where chance moves any share of n rows by about 1/sqrt(n)."""
    return 2 * math.asin(math.sqrt(min(1.0, max(0.0, share))))


def arcsines(series: Series) -> Series:
    """A series of shares on the arcsine scale."""
    return [(day, arcsine(share)) for day, share in series]

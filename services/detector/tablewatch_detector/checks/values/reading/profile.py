"""What is kept of one day of a table: counts and digests, and no row."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

Labels = dict[str, dict[str, str]]
"""By column and short hash, the common values themselves. Read only under `show_values`."""

WHOLE_ROW = "*"
"""The column name of a measure of whole rows, such as duplicates."""
MOST_COMMON = 32
"""How many of a column's most common values are counted."""


def rare_limit(filled: int, distinct: int) -> int:
    """A value with this many rows or fewer is not counted, which keeps the profile small."""
    return 0 if distinct <= MOST_COMMON else max(1, filled // 200)


@dataclass(frozen=True, slots=True, kw_only=True)
class ColumnProfile:
    """One column on one day."""

    filled: int
    """The rows in which it is not NULL."""
    distinct: int
    traits: Mapping[str, int] = field(default_factory=dict)
    """The rows with each trait, by its name. A trait that no row has is left out."""
    size: float | None = None
    """The mean of log10(|x|) over its numbers other than zero, rounded."""
    size_spread: float = 0.0
    """The standard deviation of the same."""
    length: float | None = None
    """The mean length of its text."""
    digest: int = 0
    """A short hash of the set of its values."""
    common: Mapping[str, int] = field(default_factory=dict)
    """The rows that hold each of its most common values, by a short hash of the value."""

    def count(self, trait: str) -> int:
        """The rows that have a trait."""
        return self.traits.get(trait, 0)

    def at_most(self, short_hash: str) -> int:
        """The rows that hold a value; for one that was not counted, the most that could."""
        is_full = self.distinct > MOST_COMMON == len(self.common)
        limit = min(self.common.values()) if is_full else rare_limit(self.filled, self.distinct)
        return self.common.get(short_hash, limit)

    @property
    def has_categories(self) -> bool:
        """Whether its values could name segments, which dates and measurements do not."""
        measured = self.is_numeric and (self.count("fraction") or self.distinct > MOST_COMMON)
        return not (measured or self.count("date"))

    @property
    def is_numeric(self) -> bool:
        """Whether nearly all its values are numbers, whatever the column's type."""
        return self.count("number") > 0.9 * (self.filled - self.count("placeholder"))


@dataclass(frozen=True, slots=True, kw_only=True)
class DayProfile:
    """One day's rows, or the whole table as it was on that day."""

    day: date
    rows: int
    duplicates: int
    """The rows that repeat another row in every column that was read."""
    columns: Mapping[str, ColumnProfile]

"""The query plans that the kinds of check return, and the errors that can stop a query."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tablewatch.errors import TablewatchError
from tablewatch.text import listed

ERROR_MARK = "~tablewatch~"
"""Put around the message of each ERROR() in a user's query, to find it in BigQuery's error."""
_MAX_LISTED = 10

Row = Mapping[str, Any]


class CannotRun(TablewatchError):
    """Why a check has no answer, in words that hold no value from a row."""

    def __init__(self, reason: str, with_values: str | None = None) -> None:
        super().__init__(reason)
        self.with_values = with_values or reason


class BadQuery(CannotRun):
    """BigQuery rejects the statement. A smaller part of it may still run."""


class ReadDenied(BadQuery):
    """The caller may not read a table that the statement names, or may not run queries."""


class ErrorCalled(CannotRun):
    """The query called its own ERROR(). `with_values` is the message that it gave."""


class OverCap(CannotRun):
    """The query would bill more than a cap allows."""

    def __init__(self, reason: str, estimate: int | None = None) -> None:
        super().__init__(reason)
        self.estimate = estimate


@dataclass(frozen=True, slots=True)
class Aggregate:
    """A SQL aggregate that counts failing rows."""

    sql: str
    subject: str
    """The column or condition that it is about."""
    fault: str
    """The words after the count in the finding: `3 rows <fault>`."""
    condition: str = ""
    """What is true of a failing row, where one row can fail alone."""


@dataclass(frozen=True, slots=True)
class CountPlan:
    """Aggregates that must all be zero. Those over the same rows can share a read."""

    rows: str
    """The FROM clause, and any WHERE."""
    aggregates: Sequence[Aggregate]
    expected: str
    evidence: Callable[[Sequence[Aggregate]], str]
    """The query that shows the rows behind the aggregates that failed."""
    parameters: Mapping[str, object] = field(default_factory=dict)
    prelude: str = ""
    """A WITH clause that must stand at the top of the statement."""


@dataclass(frozen=True, slots=True)
class DayListPlan:
    """A query that returns the failing days, and is its own evidence."""

    sql: str
    expected: str
    describe: Callable[[Sequence[Row]], str]


Plan = CountPlan | DayListPlan


def first_few(items: Iterable[object]) -> str:
    """The first few items, and how many more there are."""
    texts = [str(item) for item in items]
    return listed(texts[:_MAX_LISTED], len(texts))

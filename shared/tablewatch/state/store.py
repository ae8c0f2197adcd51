"""The interface of a state store, and the values that it takes and returns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, Protocol, TypeVar, runtime_checkable

from tablewatch.budget import Budget
from tablewatch.errors import Unavailable
from tablewatch.messages.scopes import Scope
from tablewatch.state.tables import Memo, Row, Schema, Table

Key = TypeVar("Key")


class LostRace(Unavailable):
    """Another commit came first, and this one changed nothing."""


class UnknownOutcome(Unavailable):
    """The commit may or may not have been applied."""


@dataclass(frozen=True, slots=True)
class Head(Generic[Memo]):
    """A service's head row: its number of commits, and the value that the last one stored."""

    version: int
    memo: Memo


@dataclass(frozen=True, slots=True)
class Where:
    """A condition: `Where(SCANS.c.scan_id, "=", scan.id)`. `IN` takes a non-empty list."""

    column: Any
    """The column's name. To mypy, `Table.c` gives it the type of the column's values."""
    operator: Literal["=", "!=", "<", ">=", "IN", "IS NOT NULL"]
    value: Any = None


def within(column: Any, scope: Scope) -> list[Where]:
    """The conditions under which a column's value lies in a scope."""
    below = [] if scope.end is None else [Where(column, "<", scope.end)]
    return [Where(column, ">=", scope.start), *below]


@dataclass(frozen=True, slots=True)
class Select:
    """The rows of a table that meet all conditions, in no set order."""

    table: Table[Any]
    where: Sequence[Where] = ()
    newest: tuple[Any, int] | None = None
    """A column and a count: return only the rows with the highest values in that column."""
    without: Sequence[Any] = ()
    """Large columns not to read. Each must have a default, which the rows then hold."""

    def __post_init__(self) -> None:
        self.table.require(*(where.column for where in self.where), *(self.newest or ())[:1])
        self.table.require(*self.without)


@dataclass(frozen=True, slots=True)
class Rows:
    """What was read, by table."""

    by_table: Mapping[Table[Any], list[Any]]

    def __getitem__(self, table: Table[Row]) -> list[Row]:
        return self.by_table[table]


@dataclass(frozen=True, slots=True)
class Change(Generic[Row]):
    """Rows to add or replace by key, and rows to remove. No key may appear twice."""

    table: Table[Row]
    put: Collection[Row] = ()
    delete: Collection[Row] = ()

    @classmethod
    def between(
        cls, table: Table[Row], old: Mapping[Key, Row], new: Mapping[Key, Row]
    ) -> "Change[Row]":
        """The smallest change that turns the old rows into the new."""
        if old is new:
            return cls(table)
        put = [row for key, row in new.items() if (was := old.get(key)) is not row and was != row]
        return cls(table, put, [row for key, row in old.items() if key not in new])

    def __bool__(self) -> bool:
        return bool(self.put or self.delete)


class Store(Protocol):
    """Where the state lives. Every method raises Unavailable when the store cannot be used."""

    def migrate(self, schema: Schema[Any], budget: Budget) -> list[str]:
        """Add the tables and columns that are missing, apply the retention, and say what changed.

        Each step is safe to repeat and to race. The head comes last, so if it exists, so do the
        tables that were declared with it.
        """

    def head(self, schema: Schema[Memo], budget: Budget) -> Head[Memo] | None:
        """The service's head, or None if it has no state yet. Read it before its tables."""

    def read(self, selects: Sequence[Select], budget: Budget) -> Rows:
        """Rows from one or more tables, each named once."""

    def commit(
        self,
        schema: Schema[Memo],
        version: int,
        memo: Memo,
        changes: Sequence[Change[Any]],
        budget: Budget,
    ) -> None:
        """Apply everything or nothing, provided that the head is still at `version`.

        Raises LostRace or UnknownOutcome, after which the caller reloads and decides again.
        """


@runtime_checkable
class AppendingStore(Protocol):
    """A store that can also add rows outside a commit, far more cheaply. Both of ours can."""

    def append(self, table: Table[Row], rows: Sequence[Row], budget: Budget) -> None:
        """Add rows to a table without a key, visible to any later read. One may be added twice."""

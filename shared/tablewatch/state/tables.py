"""State tables, declared by the dataclass of their rows.

A schema only ever gains tables, and columns that have a default. So a migration can be derived
from the existing tables, is safe to repeat, and does not prevent a rollback.
"""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import MISSING, dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from types import GenericAlias, NoneType, SimpleNamespace, UnionType
from typing import Any, Generic, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from pydantic import AwareDatetime, TypeAdapter, ValidationError
from pydantic_core import from_json

from tablewatch.errors import Unavailable

Row = TypeVar("Row")
Memo = TypeVar("Memo")
"""The dataclass that a service stores, as JSON, in the `memo` column of its head row."""

_CACHED_VALUES = 1024
# In this order, since a bool is an int.
_SQL_TYPES: Mapping[Any, str] = {
    bool: "BOOL",
    int: "INT64",
    float: "FLOAT64",
    str: "STRING",
    datetime: "TIMESTAMP",
    AwareDatetime: "TIMESTAMP",
}


@dataclass(frozen=True, slots=True)
class Column:
    """A column, with its BigQuery type. A nested value is stored as JSON text."""

    name: str
    type: str
    nested: bool


def timestamp_text(moment: datetime) -> str:
    """A timestamp as fixed-width UTC text, which both stores read and which sorts by time."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


_TO_TEXT: Mapping[str, Callable[[Any], str]] = {"TIMESTAMP": timestamp_text, "STRING": str}


@dataclass(frozen=True, eq=False)
class Table(Generic[Row]):
    """A table whose columns are the fields of `row`. Without a key, it is append-only.

    The `retention` setting deletes old rows of a partitioned table, unless it is `permanent`.
    A service's decisions must not depend on rows that can be deleted in this way.
    """

    name: str
    row: type[Row]
    description: str
    key: tuple[str, ...] = ()
    partition_by: str | None = None
    cluster_by: str | None = None
    permanent: bool = False
    keep: timedelta | None = None
    """For a partitioned table filled by `append`: its own limit, in place of `retention`."""
    optional: bool = False
    """A state that its owner has not yet migrated may lack the table. It then reads as empty."""

    def __post_init__(self) -> None:
        self.require(*self.key, *filter(None, (self.partition_by, self.cluster_by)))

    def require(self, *columns: object) -> None:
        """Raise ValueError unless the table has all of these columns."""
        for column in columns:
            if column not in self._fields:
                raise ValueError(f"the table {self.name} has no column {column!r}")

    @cached_property
    def c(self) -> Row:
        """The column names as attributes, which mypy checks: `STATUS_LOG.c.noticed_at`."""
        return cast(Row, SimpleNamespace(**{name: name for name in self._fields}))

    @cached_property
    def _fields(self) -> dict[str, dataclasses.Field[Any]]:
        return {field.name: field for field in dataclasses.fields(cast(Any, self.row))}

    @property
    def expires_by(self) -> str | None:
        """The column that dates a row for the `retention` setting, if that applies."""
        return None if self.permanent or self.keep else self.partition_by

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The columns, in the order of the row's fields."""
        hints = get_type_hints(self.row)
        return tuple(_column(name, hints[name]) for name in self._fields)

    @cached_property
    def _writers(self) -> list[tuple[str, Callable[[Any], Any] | None]]:
        """Each column, and what turns its value into a JSON scalar unless it is one."""
        hints = get_type_hints(self.row)

        def writer(column: Column) -> Callable[[Any], Any] | None:
            if column.nested:
                to_json = TypeAdapter(hints[column.name]).serializer.to_json
                return lambda value: to_json(value).decode()
            return _TO_TEXT.get(column.type)

        return [(column.name, writer(column)) for column in self.columns]

    def values(self, row: Row) -> list[Any]:
        """The row as one JSON scalar for each column."""
        return [
            write(value) if (value := getattr(row, name)) is not None and write else value
            for name, write in self._writers
        ]

    @cached_property
    def _readers(self) -> dict[str, Callable[[Any], Any]]:
        """Each column's parser."""
        hints = get_type_hints(self.row)

        def reader(column: Column) -> Callable[[Any], Any]:
            validator = TypeAdapter(hints[column.name]).validator
            if column.nested:
                return validator.validate_json
            read = validator.validate_python

            def read_time(value: Any) -> Any:
                # Pydantic gives each its own time zone object, which makes comparing them slow.
                return (moment := read(value)) and moment.astimezone(UTC)

            # Cached, so that rows share equal strings and timestamps. That saves much memory.
            cached = lru_cache(_CACHED_VALUES, typed=True)
            return cached(read_time if column.type == "TIMESTAMP" else read)

        return {column.name: reader(column) for column in self.columns}

    @cached_property
    def _required(self) -> list[Column]:
        fields = self._fields
        return [
            column
            for column in self.columns
            if fields[column.name].default is fields[column.name].default_factory is MISSING
        ]

    @cached_property
    def _flat_reader(self) -> TypeAdapter[list[Row]] | None:
        """None if a column is nested, or a field that can hold None has another default."""
        hints, plain = get_type_hints(self.row), (None, MISSING)
        optional = [
            field for name, field in self._fields.items() if NoneType in get_args(hints[name])
        ]
        is_flat = not any(column.nested for column in self.columns) and all(
            field.default in plain and field.default_factory in plain for field in optional
        )
        return TypeAdapter(cast(Any, GenericAlias(list, self.row))) if is_flat else None

    def parse_all(self, texts: Iterable[str]) -> list[Row]:
        """`parse` for rows that are each one JSON object."""
        array = f"[{','.join(texts)}]"
        if self._flat_reader:
            with suppress(ValidationError):  # Far faster, but `parse` fills defaults and explains.
                return self._flat_reader.validate_json(array)
        return [self.parse(stored) for stored in from_json(array, cache_strings="keys")]

    def parse(self, stored: Mapping[str, Any]) -> Row:
        """A stored row. Columns of a later release are ignored; NULL is a field's default."""
        fields, readers, name = {}, self._readers, ""
        try:
            for name, value in stored.items():
                if value is not None and name in readers:
                    fields[name] = readers[name](value)
            for column in self._required:
                if (name := column.name) not in fields:
                    fields[name] = readers[name]("null" if column.nested else None)
        except ValueError as error:
            key = ", ".join(str(stored.get(each)) for each in self.key) or "a row"
            problem = _problem(error, name)
            raise Unavailable(f"cannot read {key} in {self.name}: {problem}") from error
        return self.row(**fields)


@dataclass(frozen=True, eq=False)
class Schema(Generic[Memo]):
    """One service's tables, and the type of the small value (`memo`) in its head row."""

    service: str
    memo: type[Memo]
    tables: tuple[Table[Any], ...]

    @property
    def head_table(self) -> str:
        """The name of the one-row table that every commit goes through."""
        return f"{self.service}_head"

    @cached_property
    def _adapter(self) -> TypeAdapter[Memo]:
        return TypeAdapter(self.memo)

    def memo_text(self, memo: Memo) -> str:
        """The memo as it is stored."""
        return self._adapter.dump_json(memo).decode()

    def parse_memo(self, text: str) -> Memo:
        """A stored memo; `{}` is the memo of a service that has not run."""
        try:
            return self._adapter.validate_json(text)
        except ValidationError as error:
            raise Unavailable(f"cannot read {self.head_table}: {_problem(error)}") from error


@dataclass(frozen=True, slots=True)
class View:
    """A query for people to use, in which `${name}` stands for a table or view of the state."""

    name: str
    description: str
    query: str


def _problem(error: ValueError, *path: str) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, (*path, *first['loc'])))}: {first['msg']}"


def _column(name: str, hint: Any) -> Column:
    if get_origin(hint) in (Union, UnionType):
        hint = next(option for option in get_args(hint) if option is not NoneType)
    if get_origin(hint) is Literal:
        hint = type(get_args(hint)[0])
    for kind, sql_type in _SQL_TYPES.items():
        if isinstance(hint, type) and issubclass(hint, kind):
            return Column(name, sql_type, nested=False)
    return Column(name, "STRING", nested=True)

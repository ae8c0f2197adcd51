"""DuckDB, which holds the rows and runs the translated SQL."""

import json
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import duckdb

from tablewatch_sandbox.bigquery.data.schema import Field, duck_type, from_duck
from tablewatch_sandbox.bigquery.errors import invalid_query

# DuckDB's JSON spells timestamps its own way. The value's type says which members to respell, so
# that a string which only looks like a timestamp stays as it is.
_SETUP = r"""
SET GLOBAL TimeZone = 'UTC';
CREATE MACRO farm_fingerprint(x) AS
    CAST(CAST(md5_number_lower(x) AS HUGEINT) - 9223372036854775808 AS BIGINT);
CREATE MACRO bq_divide(a, b) AS
    CASE WHEN b = 0 AND a IS NOT NULL THEN error('division by zero: ' || a || ' / 0')
    ELSE a / b END;
CREATE MACRO bq_time_members(kind) AS
    CASE WHEN NOT regexp_matches(kind, 'VARCHAR|JSON') THEN '()'
    ELSE '("(?:' || list_aggregate(
        list_append(regexp_extract_all(kind, '(\w+)"? TIMESTAMP WITH', 1), '\x00'),
        'string_agg', '|') || ')":)' END;
CREATE MACRO bq_respell(json, kind, fraction, padding) AS regexp_replace(json,
    bq_time_members(kind) || '"(\d{4}-\d\d-\d\d) ([\d:]+' || fraction || ')\+00"',
    '\1"\2T\3' || padding || 'Z"', 'g');
CREATE MACRO bq_to_json_string(x) AS coalesce(
    bq_respell(bq_respell(bq_respell(CAST(to_json(x) AS VARCHAR),
        typeof(x), '\.\d(?:\d{3})?', '00'),
        typeof(x), '\.\d\d(?:\d{3})?', '0'),
        typeof(x), '[.\d]*', ''),
    'null');
"""
_WORDING = [
    # Storage that is newer than a transaction's snapshot.
    (r"name t[0-9a-f]{32} does not exist", "Transaction is aborted due to concurrent update."),
    (r'Referenced column "(.*?)" (?:was )?not found', r"Unrecognized name: \1"),
    (r"NOT NULL constraint failed: \w+\.(.*)", r"Required field \1 cannot be null"),
    (r"Function with name (\S+) does not exist", r"Function not found: \1"),
]


@dataclass(frozen=True)
class Result:
    """A statement's columns and rows."""

    fields: list[Field] = field(default_factory=list)
    rows: list[tuple[Any, ...]] = field(default_factory=list)


class WriteConflict(Exception):
    """Two open transactions changed the same row."""


def open_database(memory_limit: str = "2GB") -> duckdb.DuckDBPyConnection:
    """Return an empty database in memory that can reach neither files nor the network."""
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "enable_external_access": False,
            "temp_directory": "",
            "memory_limit": memory_limit,
            "threads": 1,
        }
    )
    return database.execute(_SETUP)


def literal(text: str) -> str:
    """Quote a string, which must hold no NUL, for DuckDB."""
    return "'" + text.replace("'", "''") + "'"


def constant(kind: Field, value: Any) -> str:
    """Return the SQL for a value that `from_wire` gave."""
    return f"CAST(CAST({literal(json.dumps([value]))} AS JSON) AS {duck_type(kind)}[])[1]"


def rows_from_json(text: str, fields: list[Field]) -> str:
    """Return a query for the rows in a JSON array. `text` is the SQL for that array's text."""
    shape = literal(json.dumps([{f["name"]: duck_type(f) for f in fields}]))
    return f"SELECT r.* FROM (SELECT unnest(from_json({text}, {shape})) AS r)"


def _fetchable(fields: list[Field]) -> str:
    """The SELECT list that drops a result's time zones, which only pytz could fetch."""
    return ", ".join(f"CAST(#{i} AS {duck_type(f, naive=True)})" for i, f in enumerate(fields, 1))


@contextmanager
def _as_bigquery_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.TransactionException as error:
        raise WriteConflict from error
    except duckdb.Error as error:
        message = str(error).split("\n")[0].split(" Error: ", 1)[-1]
        for pattern, wording in _WORDING:
            if match := re.search(pattern, message):
                message = match.expand(wording)
        raise invalid_query(message) from error


class Connection:
    """One job's connection, with its own variables, temporary tables and transaction."""

    def __init__(self, database: duckdb.DuckDBPyConnection) -> None:
        self._duck = database.cursor()
        # A long chain of UNION ALL is as deep as it is long.
        self._duck.execute("SET max_expression_depth = 100000")

    def close(self) -> None:
        """Roll back what is open and drop what is temporary."""
        self._duck.close()

    def run(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        """Run DuckDB SQL whose result has no timestamps."""
        with _as_bigquery_errors():
            return self._duck.execute(sql, parameters).fetchall()

    def columns(self, sql: str) -> list[Field]:
        """Run DuckDB SQL, and return only its result's columns."""
        with _as_bigquery_errors():
            return [from_duck(name, kind) for name, kind, *_ in self._duck.execute(sql).description]

    def query(self, sql: str, *, fetch: bool = True) -> Result:
        """Run a DuckDB query, or without `fetch` only find its columns."""
        with _as_bigquery_errors():
            relation = self._duck.sql(sql)
            fields = list(map(from_duck, relation.columns, relation.types))
            return Result(fields, relation.project(_fetchable(fields)).fetchall() if fetch else [])

    def load(self, into: str, fields: list[Field], rows: list[dict[str, Any]]) -> None:
        """Finish the statement `into` with a SELECT of the rows, which travel as one JSON text."""
        self.run(f"{into} {rows_from_json('?', fields)}", json.dumps(rows, default=str))


@cache
def _database_without_tables() -> duckdb.DuckDBPyConnection:
    return open_database("12GB")  # Enough for the metadata of 100,000 tables.


class Prepared:
    """A query that reads no table, so that DuckDB plans it once for every run and warehouse.

    Each parameter, from `$1` on, must occur once in `sql`, or DuckDB plans every run anew.
    """

    # One thread runs them all. On each job's new thread, DuckDB would map its memory anew.
    _thread = ThreadPoolExecutor(1)

    def __init__(self, sql: str) -> None:
        self._sql, self._fields = sql, list[Field]()
        self._db = Connection(_database_without_tables())

    def run(self, arguments: Sequence[str]) -> Result:
        """Run it with this SQL for each parameter."""
        execute = f"EXECUTE query({', '.join(arguments)})" if arguments else "EXECUTE query"
        return self._thread.submit(self._run, execute).result()

    def _run(self, execute: str) -> Result:
        self._fields = self._fields or self._prepare(execute)
        return Result([dict(each) for each in self._fields], self._db.run(execute))

    def _prepare(self, execute: str) -> list[Field]:
        """Plan the query and return its columns, which DuckDB tells only by running it."""
        self._db.run(f"PREPARE query AS {self._sql}")
        fields = self._db.columns(execute)
        if any(duck_type(each) != duck_type(each, naive=True) for each in fields):
            self._db.run(f"PREPARE query AS SELECT {_fetchable(fields)} FROM ({self._sql})")
        return fields

"""The state in a BigQuery dataset."""

import json
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any

from google.api_core import exceptions as api
from google.cloud import bigquery

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import QueryRows, job_config, limits, query
from tablewatch.clients.cloud import CLOUD_ERRORS, ErrorKind, explain, kind_of
from tablewatch.errors import Unavailable
from tablewatch.state.bigquery_sql import (
    LOST_RACE,
    REVISION,
    Statements,
    is_merged_by_partition,
    revision,
)
from tablewatch.state.store import Change, Head, LostRace, Rows, Select, UnknownOutcome
from tablewatch.state.tables import Memo, Row, Schema, Table, View
from tablewatch.times import utc_now

REQUEST_BYTES = 8_000_000  # Of rows, as they are sent. BigQuery's limit on a request is 10 MB.
_PARSED_TOGETHER = 500
# How BigQuery says that it applied nothing because others were writing to the same tables.
# These have no reason code of their own.
_CONTENTION = (
    LOST_RACE,
    "concurrent update",
    "Could not serialize access",
    "Too many DML statements",
)


@dataclass(frozen=True, slots=True)
class _StagedRows:
    commit_id: str
    based_on: int
    slot: int
    payload: str


def staging_table(schema: Schema[Any]) -> Table[_StagedRows]:
    """Where a service puts the rows of a commit that is too large for one request."""
    return Table(f"{schema.service}_staging", _StagedRows, "Rows of large commits on their way in.")


class BigQueryStore:
    """A Store in a dataset, which is created in `location` if it does not exist."""

    def __init__(
        self,
        client: bigquery.Client,
        project: str,
        dataset: str,
        location: str,
        retention: timedelta | None = None,
    ) -> None:
        self._client, self._retention = client, retention
        self._dataset = bigquery.DatasetReference(project, dataset)
        self._label = f"the state dataset {project}.{dataset}"
        self._new_location = location
        self._location: str | None = None
        self._sql = Statements(project, dataset)

    def migrate(self, schema: Schema[Any], budget: Budget) -> list[str]:
        with self._errors("migrate"):
            steps = self._create_dataset(budget)
            for table in (*schema.tables, staging_table(schema)):
                found = self._find(table.name, budget)
                steps += self._add_columns(table, found, budget)
                steps += self._set_retention(table, found, budget)
                steps += self._clear_expiry(table.name, found, budget)
            if (found := self._find(schema.head_table, budget)) is None:
                self._create(self._sql.create_head(schema), budget)
                steps.append(f"created {schema.head_table}")
            steps += self._clear_expiry(schema.head_table, found, budget)
        return steps

    def define(self, views: Iterable[View], budget: Budget) -> list[str]:
        """Create, in order, the views that are missing or differ, and say which those were."""
        steps = []
        with self._errors("migrate"):
            for view in views:
                found = self._find(view.name, budget)
                if found and REVISION not in found.labels:
                    raise Unavailable(
                        f"{view.name} in {self._label} was not made by Tablewatch, "
                        "which needs the name for a view: rename or drop it"
                    )
                if not found or found.labels[REVISION] != revision(view):
                    self._create(self._sql.create_view(view), budget)
                    steps.append(f"{'replaced' if found else 'created'} the view {view.name}")
                    found = None
                steps += self._clear_expiry(view.name, found, budget)
        return steps

    def head(self, schema: Schema[Memo], budget: Budget) -> Head[Memo] | None:
        with self._errors("read"):
            found = self._head_row(schema, budget)
        return Head(found[0], schema.parse_memo(found[1])) if found else None

    def _head_row(self, schema: Schema[Any], budget: Budget) -> tuple[int, str] | None:
        # Listing rows is free and starts no job.
        fields = [bigquery.SchemaField("version", "INT64"), bigquery.SchemaField("memo", "STRING")]
        table = bigquery.Table(self._dataset.table(schema.head_table), fields)
        try:
            rows = list(self._client.list_rows(table, **limits(budget)))
        except api.NotFound:
            return None
        if len(rows) != 1:
            raise Unavailable(f"{schema.head_table} in {self._label} has {len(rows)} rows, not 1")
        return rows[0]["version"], rows[0]["memo"]

    def read(self, selects: Sequence[Select], budget: Budget) -> Rows:
        found: dict[Table[Any], list[Any]] = {select.table: [] for select in selects}
        with self._errors("read"):
            try:
                rows = self._run(*self._sql.read(selects), budget).tuples()
            except api.NotFound:
                selects = [
                    s for s in selects if not s.table.optional or self._find(s.table.name, budget)
                ]
                if not selects:
                    return Rows(found)
                rows = self._run(*self._sql.read(selects), budget).tuples()
            while batch := list(islice(rows, _PARSED_TOGETHER)):
                budget.timeout(0)
                for slot, same in groupby(batch, key=itemgetter(0)):
                    table = selects[slot].table
                    found[table] += table.parse_all(map(itemgetter(1), same))
        return Rows(found)

    def commit(
        self,
        schema: Schema[Memo],
        version: int,
        memo: Memo,
        changes: Sequence[Change[Any]],
        budget: Budget,
    ) -> None:
        memo_text = schema.memo_text(memo)
        parameters: dict[str, object] = {"version": version, "memo": memo_text}
        room = REQUEST_BYTES - len(json.dumps(parameters))
        for slot, change in enumerate(changes):
            if (column := change.table.partition_by) and is_merged_by_partition(change.table):
                times = (getattr(row, column) for row in (*change.put, *change.delete))
                parameters[f"oldest_{slot}"] = min(times, default=utc_now())
        # A generator: serializing a large commit all at once would more than double its memory.
        batches = ((slot, *batch) for slot, each in enumerate(changes) for batch in _batches(each))
        first, staging = [], None
        for slot, payload, size in batches:
            first.append((slot, payload, size))
            if (room := room - size) < 0:
                break
        try:
            if room >= 0:
                parameters |= {f"rows_{slot}": payload for slot, payload, _ in first}
            else:
                staging, everything = staging_table(schema), chain(first, batches)
                parameters["commit_id"] = self._stage(staging, version, everything, budget)
            script = self._sql.commit(schema, [change.table for change in changes], staging)
            self._run(script, parameters, budget, rerun=False)
        except CLOUD_ERRORS as error:
            problem = f"cannot write to {self._label}: {explain(error)}"
            raise _commit_failure(error)(problem) from error
        self._confirm(schema, version, memo_text, budget)

    def append(self, table: Table[Row], rows: Sequence[Row], budget: Budget) -> None:
        """Stream the rows in, which starts no job and conflicts with nothing."""
        names, target = [column.name for column in table.columns], self._dataset.table(table.name)
        documents = [dict(zip(names, table.values(row), strict=True)) for row in rows]
        with self._errors("append to"):
            if refused := self._client.insert_rows_json(target, documents, **limits(budget)):
                raise Unavailable(f"cannot append to {table.name}: {refused[0]['errors']}")

    def _confirm(self, schema: Schema[Any], version: int, memo: str, budget: Budget) -> None:
        """Read the head back, since a job that reports success may have applied nothing."""
        try:
            found = self._head_row(schema, budget)
        except CLOUD_ERRORS as error:
            problem = f"cannot confirm a write to {self._label}: {explain(error)}"
            raise UnknownOutcome(problem) from error
        if not found or found[0] <= version:
            raise Unavailable(
                f"cannot write to {self._label}: the commit was reported as done, but "
                f"{schema.head_table} did not change; the server must support transactions"
            )
        if found[0] == version + 1 and found[1] != memo:
            raise LostRace(f"cannot write to {self._label}: {LOST_RACE}")

    def _stage(
        self,
        staging: Table[_StagedRows],
        version: int,
        batches: Iterable[tuple[int, str, int]],
        budget: Budget,
    ) -> str:
        commit_id = uuid.uuid4().hex
        for slot, payload, _ in batches:
            row = {"commit_id": commit_id, "version": version, "slot": slot, "payload": payload}
            self._run(self._sql.stage(staging), row, budget)
        return commit_id

    def _run(
        self, sql: str, parameters: Mapping[str, object], budget: Budget, rerun: bool = True
    ) -> QueryRows:
        config = job_config("state", parameters, use_query_cache=False)
        return query(self._client, sql, config, budget, self._locate(budget), rerun=rerun)

    def _create(self, sql: str, budget: Budget) -> None:
        try:
            self._run(sql, {}, budget)
        except api.Conflict:
            return  # Another process created the table while this statement ran.

    def _locate(self, budget: Budget) -> str | None:
        if self._location is None:
            self._location = self._client.get_dataset(self._dataset, **limits(budget)).location
        return self._location

    def _create_dataset(self, budget: Budget) -> list[str]:
        try:
            self._location = None
            self._locate(budget)
        except api.NotFound:
            dataset = bigquery.Dataset(self._dataset)
            dataset.location = self._new_location
            self._client.create_dataset(dataset, exists_ok=True, **limits(budget))
            return [f"created {self._label} in {self._new_location}"]
        return []

    def _add_columns(
        self, table: Table[Any], found: bigquery.Table | None, budget: Budget
    ) -> list[str]:
        if found is None:
            self._create(self._sql.create_table(table), budget)
            return [f"created {table.name}"]
        present = {field.name for field in found.schema}
        if missing := [column for column in table.columns if column.name not in present]:
            self._run(self._sql.add_columns(table, missing), {}, budget)
        return [f"added {table.name}.{column.name}" for column in missing]

    def _set_retention(
        self, table: Table[Any], found: bigquery.Table | None, budget: Budget
    ) -> list[str]:
        if not table.partition_by:
            return []
        wanted = self._retention if table.expires_by else table.keep
        # A new table is checked too, since it inherits its dataset's default.
        found = found or self._find(table.name, budget)
        partitioning = found and found.time_partitioning
        kept = timedelta(milliseconds=(partitioning and partitioning.expiration_ms) or 0)
        if abs(kept - (wanted or timedelta())) < timedelta(seconds=1):
            return []
        self._run(self._sql.expire(table, wanted), {}, budget)
        span = f"for {wanted / timedelta(days=1):g} days" if wanted else "for ever"
        return [f"set {table.name} to keep its rows {span}"]

    def _clear_expiry(self, name: str, found: bigquery.Table | None, budget: Budget) -> list[str]:
        """Tables and views inherit their dataset's default expiry, which would delete the state."""
        found = found or self._find(name, budget)
        if not found or not found.expires:
            return []
        change = bigquery.Table(found.reference)  # Without an etag, so concurrent updates all pass.
        change.expires = None
        self._client.update_table(change, ["expires"], **limits(budget))
        return [f"set {name} never to expire"]

    def _find(self, table: str, budget: Budget) -> bigquery.Table | None:
        try:
            return self._client.get_table(self._dataset.table(table), **limits(budget))
        except api.NotFound:
            return None

    @contextmanager
    def _errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except CLOUD_ERRORS as error:
            raise Unavailable(f"cannot {verb} {self._label}: {explain(error)}") from error


def _commit_failure(error: BaseException) -> type[Unavailable]:
    """Whether the commit lost a race, was refused, or may have been applied."""
    kind = kind_of(error)
    if kind is ErrorKind.RATE_LIMIT or any(sign in str(error) for sign in _CONTENTION):
        return LostRace
    unsure = kind in (ErrorKind.TRANSIENT, ErrorKind.TIMEOUT) or isinstance(error, api.Conflict)
    return Unavailable if isinstance(error, api.ClientError) and not unsure else UnknownOutcome


def _batches(change: Change[Any]) -> Iterator[tuple[str, int]]:
    """The change as JSON arrays that each fit a request, and the bytes that each takes there."""
    rows: list[str] = []
    used = 0
    for action, source in (("put", change.put), ("delete", change.delete)):
        for row in source:
            values = [action, *change.table.values(row)]
            text = json.dumps(values, ensure_ascii=False, separators=(",", ":"))
            size = len(json.dumps(text))  # The client escapes it once more.
            if rows and used + size > REQUEST_BYTES:
                yield f"[{','.join(rows)}]", used
                rows, used = [], 0
            rows.append(text)
            used += size
    yield f"[{','.join(rows)}]", used

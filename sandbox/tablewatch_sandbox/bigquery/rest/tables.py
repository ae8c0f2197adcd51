"""The REST methods of tables and their rows."""

from contextlib import closing
from datetime import timedelta

from flask import request

from tablewatch_sandbox.bigquery import errors
from tablewatch_sandbox.bigquery.data import storage
from tablewatch_sandbox.bigquery.data.catalog import CatalogTable, Name
from tablewatch_sandbox.bigquery.data.schema import Field, checked, paths, quoted
from tablewatch_sandbox.bigquery.data.values import from_wire, millis
from tablewatch_sandbox.bigquery.jobs import Job
from tablewatch_sandbox.bigquery.rest.datasets import check_etag
from tablewatch_sandbox.bigquery.rest.paging import Json, listing, rows_page
from tablewatch_sandbox.bigquery.sql.options import patched
from tablewatch_sandbox.bigquery.sql.plan import Plan
from tablewatch_sandbox.bigquery.sql.session import JobSession
from tablewatch_sandbox.bigquery.state import State

_LISTED = (
    *("labels", "friendlyName", "expirationTime", "requirePartitionFilter"),
    *("timePartitioning", "rangePartitioning", "clustering"),
)
_KINDS = {
    "view": "VIEW",
    "materializedView": "MATERIALIZED_VIEW",
    "externalDataConfiguration": "EXTERNAL",
}
_EDITABLE = {*_LISTED, *_KINDS, "description", "tableConstraints"}


def list_tables(state: State, name: Name) -> Json:
    """tables.list, which tells nothing of modification times, sizes or columns."""
    state.require("tables.list", name)
    tables = state.tables(state.dataset(name))
    page = listing("tables", tables, lambda t: t.name.table, _brief, request.args.to_dict())
    return page | {"totalItems": len(tables)}


def insert(state: State, dataset: Name) -> Json:
    """tables.insert."""
    state.require("tables.create", dataset)
    state.dataset(dataset)
    body, now = request.get_json(), state.clock()
    name = dataset._replace(table=body["tableReference"]["tableId"])
    if state.find(name):
        raise errors.duplicate(f"Table {name}")
    kind = next((kind for key, kind in _KINDS.items() if body.get(key)), "TABLE")
    table = CatalogTable(name, now, now, kind, _schema(body), _edited({}))
    if table.query:
        _compile_view(state, table, table.query)
    elif kind == "TABLE":
        storage.build(state.db, table, table.fields)
    state.add_table(table)
    return _full(state, table)


def get(state: State, name: Name) -> Json:
    """tables.get, also of the hidden table that holds a query's result."""
    job = state.jobs.get((name.project, name.table.removeprefix("anon_")))
    if job and job.result and job.destination == name and name.parent not in state.datasets:
        figures = {"schema": {"fields": job.result.fields}, "numRows": str(len(job.result.rows))}
        return {"tableReference": name.reference(), "type": "TABLE", **figures}
    state.require("tables.get", name)
    resource = _full(state, state.table(name))
    if request.args.get("view") == "BASIC":
        for key in ("numRows", "numBytes", "lastModifiedTime", "streamingBuffer"):
            resource.pop(key, None)
    return resource


def patch(state: State, name: Name) -> Json:
    """tables.patch."""
    state.require("tables.update", name)
    table, body = state.table(name), request.get_json()
    check_etag(table.version)
    if "schema" in body:
        fields = _schema(body)
        if table.kind == "TABLE":
            _check_schema_change(table, fields)
        storage.reshape(state.db, table, fields)
    if query := (body.get("view") or {}).get("query"):
        _compile_view(state, table, query)
    table.settings = _edited(table.settings)
    table.edited(state.clock())
    return _full(state, table)


def delete(state: State, name: Name) -> Json:
    """tables.delete."""
    state.require("tables.delete", name)
    table = state.table(name)
    storage.discard(state.db, table)
    state.remove_table(table)
    return {}


def list_rows(state: State, name: Name) -> Json:
    """tabledata.list."""
    state.require("tables.getData", name)
    table = state.table(name)
    if table.kind not in ("TABLE", "SNAPSHOT"):
        raise errors.invalid(f"Cannot list a table of type {table.kind}.")
    selected = request.args.get("selectedFields")
    columns = ", ".join(map(quoted, selected.split(","))) if selected else "*"
    result = state.db.query(f"SELECT {columns} FROM ({storage.relation(table)})")
    return rows_page(result, request.args)


def insert_rows(state: State, name: Name) -> Json:
    """tabledata.insertAll, which reports bad rows in a successful answer."""
    state.require("tables.updateData", name)
    table, body, now = state.table(name), request.get_json(), state.clock()
    if table.kind != "TABLE" or not table.fields:
        raise errors.invalid(f"Cannot add rows to {name}: it is not a table with a schema.")
    record = {"name": name.table, "type": "RECORD", "fields": table.fields}
    known = {field["name"].lower() for field in table.fields}
    good, bad = {}, {}
    for index, row in enumerate(body.get("rows", [])):
        values = row["json"]
        if body.get("ignoreUnknownValues"):
            values = {key: value for key, value in values.items() if key.lower() in known}
        try:
            good[index] = row.get("insertId"), from_wire(values, record)
        except ValueError as error:
            bad[index] = {"reason": "invalid", "message": str(error)}
    if bad and not body.get("skipInvalidRows"):
        bad |= {index: {"reason": "stopped", "message": ""} for index in good}
        good = {}
    recent = now - timedelta(minutes=1)
    state.insert_ids = {key: at for key, at in state.insert_ids.items() if at > recent}
    rows = []
    for insert_id, values in good.values():
        if not insert_id or (table, insert_id) not in state.insert_ids:
            state.insert_ids[table, insert_id] = now
            rows.append(values)
    if rows:
        storage.stream(state.db, table, rows, now)
        minute = now.replace(second=0, microsecond=0)
        state.streamed[name, minute, "total_requests"] += 1
        state.streamed[name, minute, "total_rows"] += len(rows)
        state.streamed[name, minute, "total_input_bytes"] += table.buffer[-1].size
    failures = [{"index": index, "errors": [bad[index]]} for index in sorted(bad)]
    return {"insertErrors": failures} if failures else {}


def _schema(body: Json) -> list[Field]:
    return checked((body.get("schema") or {}).get("fields", []))


def _edited(settings: Json) -> Json:
    settings = patched(settings, {k: v for k, v in request.get_json().items() if k in _EDITABLE})
    if settings.get("timePartitioning", {}).pop("requirePartitionFilter", None):
        settings["requirePartitionFilter"] = True
    return settings


def _compile_view(state: State, view: CatalogTable, query: str) -> None:
    job = Job(view.name.project, view.created, view.created)
    with closing(JobSession(state, job)) as session:
        view.fields = session.db.query(Plan(session, job).select(query), fetch=False).fields
    if view.kind == "MATERIALIZED_VIEW":
        view.refreshed, state.materialized[view] = state.clock(), job.referenced


def _check_schema_change(table: CatalogTable, fields: list[Field]) -> None:
    """A patch may only add columns that can be empty, and relax required ones."""
    old, new = dict(paths(table.fields)), dict(paths(fields))
    for path in old | new:
        before, after = old.get(path), new.get(path)
        if not after:
            problem = f"Field {path} is missing in new schema"
        elif not before:
            if after["mode"] != "REQUIRED" or not old or "." in path:
                continue
            problem = f"Cannot add required fields to an existing schema. (field: {path})"
        elif before["type"] != after["type"]:
            problem = f"Field {path} has changed type from {before['type']} to {after['type']}"
        elif after["mode"] != before["mode"].replace("REQUIRED", "NULLABLE") and (
            after["mode"] != before["mode"]
        ):
            problem = f"Field {path} has changed mode from {before['mode']} to {after['mode']}"
        else:
            continue
        raise errors.invalid(f"Provided Schema does not match Table {table.name}. {problem}")


def _brief(table: CatalogTable) -> Json:
    return {
        "kind": "bigquery#table",
        "id": str(table.name),
        "tableReference": table.name.reference(),
        "type": table.kind,
        "creationTime": str(millis(table.created)),
    } | {key: value for key in _LISTED if (value := table.settings.get(key))}


def _full(state: State, table: CatalogTable) -> Json:
    resource = {
        **table.settings,
        **_brief(table),
        "etag": str(table.version),
        "location": state.dataset(table.name).location,
        "schema": {"fields": table.fields},
        "numRows": str(table.rows),
        "numBytes": str(table.size),
    }
    if table.modified:
        resource["lastModifiedTime"] = str(millis(table.modified))
    if table.kind == "MATERIALIZED_VIEW" and table.refreshed:
        refresh = {"lastRefreshTime": str(millis(table.refreshed))}
        resource["materializedView"] = resource.get("materializedView", {}) | refresh
    if table.buffer:
        resource["streamingBuffer"] = {
            "estimatedRows": str(sum(write.rows for write in table.buffer)),
            "estimatedBytes": str(sum(write.size for write in table.buffer)),
            "oldestEntryTime": str(millis(table.buffer[0].at)),
        }
    return resource

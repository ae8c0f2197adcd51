"""The rows of `__TABLES__` and the INFORMATION_SCHEMA views."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any, NamedTuple

from tablewatch_sandbox.bigquery import errors
from tablewatch_sandbox.bigquery.data.catalog import CatalogTable, Dataset, Name, Write
from tablewatch_sandbox.bigquery.data.engine import rows_from_json
from tablewatch_sandbox.bigquery.data.schema import Field, paths, read_columns, sql_type
from tablewatch_sandbox.bigquery.data.storage import partition_pattern
from tablewatch_sandbox.bigquery.data.values import EPOCH, millis
from tablewatch_sandbox.bigquery.jobs import Job
from tablewatch_sandbox.bigquery.metadata.views import METADATA_VIEWS
from tablewatch_sandbox.bigquery.sql.tokens import Reader
from tablewatch_sandbox.bigquery.state import State

Row = dict[str, Any]

REGION_ONLY = {"TABLE_STORAGE", "JOBS", "STREAMING_TIMELINE", "WRITE_API_TIMELINE", "SCHEMATA"}
_READ = ("tables.list", "tables.get")
_PERMISSIONS = {
    "__TABLES__": ("tables.getData", "tables.list"),
    "SCHEMATA": ("datasets.get",),
    "TABLES": (*_READ, "routines.get", "routines.list"),
    "TABLE_OPTIONS": (*_READ, "routines.get", "routines.list"),
    "PARTITIONS": (*_READ, "tables.getData"),
    "JOBS": ("jobs.listAll",),
    "STREAMING_TIMELINE": ("tables.list",),
    "WRITE_API_TIMELINE": ("tables.list",),
}
_JOINED_COLUMNS = """\
WITH _shared AS MATERIALIZED ({rows})
SELECT t.table_catalog, t.table_schema, t.table_name,
  c.* EXCLUDE (table_catalog, table_schema, table_name, _shape)
FROM _shared AS t JOIN _shared AS c ON c._shape = t._shape
WHERE t.table_name IS NOT NULL AND c.table_name IS NULL"""


class Filters(NamedTuple):
    """What a query asks for, so that what it would drop is not generated."""

    tables: set[str] | None
    datasets: list[str] | None
    created_since: object
    query_text: bool


def view_rows(
    state: State, view: str, scope: Name, location: str, filters: Filters
) -> Iterable[Row]:
    """Return a view's rows for a dataset or a project's region."""
    datasets = [state.dataset(scope)] if scope.dataset else _regional(state, scope, location)
    for permission in _PERMISSIONS.get(view, _READ):
        state.require(permission, scope._replace(table=view) if scope.dataset else scope)
        # A regional view needs the permission on all that it covers.
        for dataset in datasets if view != "JOBS" else []:
            state.require(permission, dataset.name)
    only, asked, created_since, query_text = filters
    if asked:
        datasets = [dataset for dataset in datasets if dataset.name.dataset in asked]
    match view:
        case "JOBS":
            since = state.clock() - timedelta(days=180)
            if isinstance(created_since, datetime) and created_since.tzinfo:
                since = max(since, created_since)
            return (
                _job(job, query_text)
                for job in state.jobs.values()
                if job.project == scope.project
                and (job.location or "US").lower() == location.lower()
                and job.created >= since
            )
        case "SCHEMATA":
            return map(_schema, datasets)
        case "STREAMING_TIMELINE":
            return _streaming(state, {dataset.name for dataset in datasets})
        case "WRITE_API_TIMELINE":
            return []  # Nothing here speaks the gRPC API whose writes it counts.
        case "TABLE_STORAGE":
            return _storage(state, scope.project, location, datasets)
    tables = [t for d in datasets for t in state.tables(d) if not only or t.name.table in only]
    if view == "__TABLES__":
        return map(_legacy, tables)
    if view == "COLUMNS":
        return _shared_columns(tables)
    if view == "PARTITIONS" and len(tables) > 1000:
        raise errors.invalid_query(
            "INFORMATION_SCHEMA.PARTITIONS query attempted to read too many tables. "
            "Please add more restrictive filters."
        )
    describe = _partitions if view == "PARTITIONS" else _PER_TABLE[view]
    return (_key(table) | row for table in tables for row in describe(table))


def relation(view: str, text: str) -> str:
    """Return DuckDB's query for a view. `text` is the SQL for its `view_rows` as JSON."""
    rows = rows_from_json(text, _fields(view))
    return _JOINED_COLUMNS.format(rows=rows) if view == "COLUMNS" else rows


@cache
def _fields(view: str) -> list[Field]:
    columns = METADATA_VIEWS[view] | ({"_shape": "INT64"} if view == "COLUMNS" else {})
    return read_columns(Reader(", ".join(f"{name} {kind}" for name, kind in columns.items())))


def _regional(state: State, scope: Name, location: str) -> list[Dataset]:
    return [
        dataset
        for name, dataset in state.datasets.items()
        if name.project == scope.project
        and dataset.location.lower() == location.lower()
        and not dataset.linked
    ]


def _key(table: CatalogTable) -> Row:
    return dict(zip(("table_catalog", "table_schema", "table_name"), table.name, strict=True))


def _reference(name: Name) -> Row:
    return dict(zip(("project_id", "dataset_id", "table_id"), name, strict=True))


def _table_type(table: CatalogTable) -> str:
    if "cloneDefinition" in table.settings:
        return "CLONE"
    return "BASE TABLE" if table.kind == "TABLE" else table.kind.replace("_", " ")


def _yes(condition: bool) -> str:
    return "YES" if condition else "NO"


def _legacy(table: CatalogTable) -> Row:
    return _reference(table.name) | {
        "creation_time": millis(table.created),
        "last_modified_time": millis(table.modified or EPOCH),
        "row_count": table.rows,
        "size_bytes": table.size,
        "type": {"VIEW": 2, "EXTERNAL": 3}.get(table.kind, 1),
    }


def _schema(dataset: Dataset) -> Row:
    return {
        "catalog_name": dataset.name.project,
        "schema_name": dataset.name.dataset,
        "location": dataset.location,
        "creation_time": dataset.created,
        "last_modified_time": dataset.modified,
    }


def _storage(state: State, project: str, location: str, datasets: list[Dataset]) -> Iterator[Row]:
    region = f"region-{location.lower()}"
    if (project, region) not in state.storage_enabled:
        raise errors.invalid_query(
            f"INFORMATION_SCHEMA.TABLE_STORAGE hasn't been enabled for project {project}. "
            f"Consider using the following SQL to enable data collection: ALTER PROJECT "
            f"`{project}` SET OPTIONS (`{region}.enable_info_schema_storage` = TRUE)"
        )
    horizon = state.clock() - state.storage_lag
    for dataset in datasets:
        live = [(table, None) for table in state.tables(dataset)]
        for table, deleted in [*live, *dataset.deleted.values()]:
            writes = table.writes
            if state.storage_lag:
                if table.created > horizon:
                    continue
                writes = [write for write in writes if write.at <= horizon]
                deleted = deleted if deleted and deleted <= horizon else None
            if table.kind in ("VIEW", "EXTERNAL"):
                continue
            at, rows, size = writes[-1] if writes else Write(EPOCH, 0, 0)
            yield _key(table) | {
                "project_id": project,
                "creation_time": table.created,
                "total_rows": rows,
                "total_logical_bytes": size,
                "active_logical_bytes": size,
                "storage_last_modified_time": at if rows or size else None,
                "deleted": deleted is not None,
                "table_type": _table_type(table),
                "table_deletion_time": deleted,
            }


def _tables(table: CatalogTable) -> Iterator[Row]:
    columns = ",\n".join(f"  {f['name']} {sql_type(f)}" for f in table.fields)
    noun = {"TABLE": "TABLE", "EXTERNAL": "EXTERNAL TABLE", "SNAPSHOT": "SNAPSHOT TABLE"}
    body = f"AS {table.query}" if table.query else f"(\n{columns}\n)"
    yield {
        "table_type": _table_type(table),
        "is_insertable_into": _yes(table.kind == "TABLE"),
        "is_typed": "NO",
        "creation_time": table.created,
        "ddl": f"CREATE {noun.get(table.kind, _table_type(table))} `{table.name.dotted}`\n{body};",
    }


def _options(table: CatalogTable) -> Iterator[Row]:
    def option(name: str, kind: str, value: str) -> Row:
        return {"option_name": name, "option_type": kind, "option_value": value}

    text = partial(json.dumps, ensure_ascii=False)
    if labels := table.settings.get("labels"):
        pairs = ", ".join(f"STRUCT({text(key)}, {text(value)})" for key, value in labels.items())
        yield option("labels", "ARRAY<STRUCT<STRING, STRING>>", f"[{pairs}]")
    for name, key in (("description", "description"), ("friendly_name", "friendlyName")):
        if key in table.settings:
            yield option(name, "STRING", text(table.settings[key]))
    if expiry := table.settings.get("expirationTime"):
        moment = (EPOCH + timedelta(milliseconds=int(expiry))).isoformat(timespec="milliseconds")
        yield option("expiration_timestamp", "TIMESTAMP", f'TIMESTAMP "{moment[:-6]}Z"')
    if lifetime := table.settings.get("timePartitioning", {}).get("expirationMs"):
        yield option("partition_expiration_days", "FLOAT64", str(int(lifetime) / 86_400_000))
    if table.settings.get("requirePartitionFilter"):
        yield option("require_partition_filter", "BOOL", "true")


def _shared_columns(tables: Iterable[CatalogTable]) -> Iterator[Row]:
    """A row for each table, and for each column of each distinct schema, to join on `_shape`."""
    shapes: dict[str, int] = {}
    for table in tables:
        shape = repr((table.fields, table.settings.get("clustering"), table.partition_column))
        if shape not in shapes:
            shapes[shape] = len(shapes)
            yield from (row | {"_shape": shapes[shape]} for row in _columns(table))
        yield _key(table) | {"_shape": shapes[shape]}


def _columns(table: CatalogTable) -> Iterator[Row]:
    clustering = table.settings.get("clustering", {}).get("fields", [])
    fields = list(enumerate(table.fields, 1))
    if table.partition_column == "_PARTITIONTIME":
        fields.append((0, {"name": "_PARTITIONTIME", "type": "TIMESTAMP", "mode": "NULLABLE"}))
    for position, field in fields:
        name = field["name"]
        yield {
            "column_name": name,
            "ordinal_position": position or None,
            "is_nullable": _yes(field["mode"] == "NULLABLE"),
            "data_type": sql_type(field),
            "is_hidden": _yes(not position),
            "is_system_defined": _yes(not position),
            "is_partitioning_column": _yes(name == table.partition_column),
            "clustering_ordinal_position": (
                clustering.index(name) + 1 if name in clustering else None
            ),
        }


def _field_paths(table: CatalogTable) -> Iterator[Row]:
    for path, field in paths(table.fields):
        yield {
            "column_name": path.split(".")[0],
            "field_path": path,
            "data_type": sql_type(field),
            "description": field.get("description"),
        }


def _views(table: CatalogTable) -> Iterator[Row]:
    if table.kind == "VIEW":
        yield {"view_definition": table.query, "use_standard_sql": "YES"}


def _materialized_views(table: CatalogTable) -> Iterator[Row]:
    if table.kind == "MATERIALIZED_VIEW":
        yield {"last_refresh_time": table.refreshed, "refresh_watermark": table.refreshed}


def _partitions(table: CatalogTable) -> Iterator[Row]:
    """Without a partition column, all rows are in the partition of the table's last write."""
    if table.kind != "TABLE" or not table.rows or not table.writes:
        return
    at = table.writes[-1].at
    whole = at.strftime(partition_pattern(table)) if table.partition_column else None
    counts: dict[Any, int] = {name: rows for name, (rows, _) in table.partitions.items()}
    for partition, rows in (counts or {whole: table.rows}).items():
        yield {
            "partition_id": partition,
            "total_rows": rows,
            "total_logical_bytes": table.size * rows // table.rows,
            "last_modified_time": table.partition_writes.get(partition, at),
            "storage_tier": "ACTIVE",
        }


def _streaming(state: State, datasets: set[Name]) -> Iterable[Row]:
    rows: dict[object, Row] = {}
    for (name, minute, figure), count in state.streamed.items():
        if name.parent in datasets:
            row = rows.setdefault((name, minute), _reference(name) | {"start_timestamp": minute})
            row[figure] = count
    return rows.values()


def _job(job: Job, query_text: bool) -> Row:
    counts = job.changes._asdict() if job.changes else {}
    labels, is_query = job.configuration.get("labels", {}), job.job_type == "QUERY"
    row = {
        "creation_time": job.created,
        "start_time": None if job.state == "PENDING" else job.created,
        "end_time": job.ended if job.state == "DONE" else None,
        "project_id": job.project,
        "user_email": job.user_email,
        "job_id": job.id,
        "job_type": job.job_type,
        "statement_type": job.statement_type,
        "priority": "INTERACTIVE" if is_query else None,
        "query": job.query.get("query") if query_text else None,
        "state": job.state,
        "parent_job_id": job.parent,
        "transaction_id": job.transaction_id,
        "total_bytes_processed": job.bytes_processed if is_query else None,
        "total_bytes_billed": job.bytes_billed,
        "cache_hit": False if is_query else None,
        "error_result": job.error and job.error.detail(),
        "destination_table": job.destination and _reference(job.destination),
        "referenced_tables": [_reference(name) for name in job.referenced],
        "labels": [{"key": key, "value": value} for key, value in labels.items()],
        "dml_statistics": {f"{kind}_row_count": n for kind, n in counts.items()} or None,
    }
    return {column: value for column, value in row.items() if value is not None}


_PER_TABLE: dict[str, Callable[[CatalogTable], Iterator[Row]]] = {
    "TABLES": _tables,
    "TABLE_OPTIONS": _options,
    "COLUMN_FIELD_PATHS": _field_paths,
    "VIEWS": _views,
    "MATERIALIZED_VIEWS": _materialized_views,
}

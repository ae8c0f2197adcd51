"""Writing a job's rows to its destination, by its dispositions and partition decorator."""

import uuid
from typing import Any

from tablewatch_sandbox.bigquery import errors
from tablewatch_sandbox.bigquery.data import storage
from tablewatch_sandbox.bigquery.data.catalog import CatalogTable, Name
from tablewatch_sandbox.bigquery.data.schema import Field, quoted
from tablewatch_sandbox.bigquery.sql.session import JobSession

LAYOUT = ("timePartitioning", "rangePartitioning", "clustering")


def referenced(reference: dict[str, str]) -> Name:
    """Return the name in a REST table reference, with any partition decorator."""
    return Name(reference["projectId"], reference["datasetId"], reference["tableId"])


def split_decorator(name: Name) -> tuple[Name, str]:
    """Return the table and the partition that `t$20260102` names."""
    table, _, partition = name.table.partition("$")
    return name._replace(table=table), partition


def write(
    session: JobSession, target: Name, fields: list[Field], select: str, options: dict[str, Any]
) -> CatalogTable:
    """Write the query's rows, all or none; `options` is the job's REST configuration."""
    state, db = session.state, session.db
    name, partition = split_decorator(target)
    disposition = options.get("writeDisposition", "WRITE_EMPTY")
    table = _open(session, name, fields, options)
    replaces = disposition in ("WRITE_TRUNCATE", "WRITE_TRUNCATE_DATA")
    if disposition != "WRITE_TRUNCATE" or partition:
        fields = _merged(table, fields, options.get("schemaUpdateOptions") or [])
    # Staged first, so that rows which do not fit leave the table as it was.
    staged = CatalogTable(Name(""), table.created, None)
    storage.build(db, staged, fields)
    db.run(f"INSERT INTO {staged.storage} BY NAME ({select})")
    new = storage.relation(staged)
    if partition:
        _check_partition(session, table, partition, new)
    old = partition_rows(table, partition)
    occupied = db.run(f"SELECT 1 FROM ({old}) LIMIT 1") if partition else table.rows
    if occupied and disposition == "WRITE_EMPTY":
        raise errors.duplicate(f"Table {target}")
    if replaces and not partition:
        storage.build(db, table, fields, new)
        table.rows, table.size = table.stored_rows, sum(table.column_bytes.values())
        table.ingested, table.buffer = {}, []
    else:
        if replaces or not table.storage:
            kept = f"{storage.relation(table)} EXCEPT ALL ({old})"
            storage.build(db, table, table.fields, kept)
        storage.reshape(db, table, fields)
        db.run(f"INSERT INTO {table.storage} {new}")
    if partition and table.partition_column == "_PARTITIONTIME":
        table.ingested[partition] = copy = f"t{uuid.uuid4().hex}"
        earlier = "" if replaces else f" UNION ALL BY NAME ({old})"
        db.run(f"CREATE TABLE {copy} AS {new}{earlier}")
    rows, size = storage.measure(db, table)
    table.written(state.clock(), max(0, table.rows + rows), max(0, table.size + size))
    if state.find(name) is not table:
        state.add_table(table)
    state.refresh_views_of(table)
    return table


def partition_rows(table: CatalogTable, partition: str) -> str:
    """Return a query for the rows of one partition, or for all rows if none is given."""
    rows = storage.relation(table)
    if not partition:
        return rows
    if not table.partition_column:
        raise errors.invalid(
            f"Cannot read partition information from a table that is not partitioned: {table.name}"
        )
    if not (partition.lstrip("-").isdecimal() or partition in ("__NULL__", "__UNPARTITIONED__")):
        raise errors.invalid(f'Invalid partition ID "{partition}".')
    if table.partition_column != "_PARTITIONTIME":
        return f"SELECT * FROM ({rows}) WHERE {storage.partition_id(table)} = '{partition}'"
    empty = f"SELECT * FROM ({rows}) WHERE false"
    if partition not in table.ingested:
        return empty
    columns = ", ".join(quoted(field["name"]) for field in table.fields)
    loaded = f"{empty} UNION ALL BY NAME SELECT * FROM {table.ingested[partition]}"
    return f"SELECT {columns} FROM ({loaded}) INTERSECT ALL {rows}"


def _open(
    session: JobSession, name: Name, fields: list[Field], options: dict[str, Any]
) -> CatalogTable:
    """Return the destination, or a new table that is not yet in the catalog."""
    state = session.state
    state.require("tables.updateData", name)
    if session.dataset(name).linked:
        raise errors.access_denied(f"Dataset {name.parent}: Linked datasets are read-only.")
    if table := state.find(name):
        if table.kind != "TABLE":
            raise errors.invalid(f"{name} is not allowed for this operation: it is a {table.kind}.")
        table.fields = table.fields or fields
        return table
    if options.get("createDisposition") == "CREATE_NEVER":
        raise errors.not_found(f"Table {name}")
    state.require("tables.create", name.parent)
    settings = {key: options[key] for key in LAYOUT if options.get(key)}
    return CatalogTable(name, state.clock(), state.clock(), fields=fields, settings=settings)


def _merged(table: CatalogTable, given: list[Field], allowed: list[str]) -> list[Field]:
    """Return the table's columns after an append of rows with the given columns."""
    fields = {field["name"].lower(): field for field in table.fields}
    for field in given:
        name, problem = field["name"], None
        if not (known := fields.get(name.lower())):
            fields[name.lower()] = field
            if "ALLOW_FIELD_ADDITION" not in allowed:
                problem = f"Cannot add fields (field: {name})"
        elif known["type"] != field["type"]:
            problem = f"Field {name} has changed type from {known['type']} to {field['type']}"
        elif "ALLOW_FIELD_RELAXATION" in allowed and field["mode"] == "NULLABLE":
            fields[name.lower()] = known | {"mode": known["mode"].replace("REQUIRED", "NULLABLE")}
        if problem:
            raise errors.invalid(f"Provided Schema does not match Table {table.name}. {problem}")
    return list(fields.values())


def _check_partition(session: JobSession, table: CatalogTable, partition: str, rows: str) -> None:
    if table.partition_column in (None, "_PARTITIONTIME"):
        return
    key = storage.partition_id(table)
    if session.db.run(f"SELECT 1 FROM ({rows}) WHERE {key} != ? LIMIT 1", partition):
        raise errors.invalid(
            "Some rows belong to different partitions rather than destination partition "
            + partition
        )

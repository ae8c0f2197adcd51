"""CREATE, ALTER and DROP."""

from typing import Any

from tablewatch_sandbox.bigquery import errors
from tablewatch_sandbox.bigquery.data import storage
from tablewatch_sandbox.bigquery.data.catalog import CatalogTable, Dataset, Name
from tablewatch_sandbox.bigquery.data.schema import checked, read_column, read_columns, read_type
from tablewatch_sandbox.bigquery.sql.options import partitioning, with_options
from tablewatch_sandbox.bigquery.sql.plan import Plan
from tablewatch_sandbox.bigquery.sql.tokens import Reader
from tablewatch_sandbox.bigquery.state import State

VERBS = ("CREATE", "ALTER", "DROP")
_KINDS = {
    "TABLE": "TABLE",
    "VIEW": "VIEW",
    "MATERIALIZED VIEW": "MATERIALIZED_VIEW",
    "EXTERNAL TABLE": "EXTERNAL",
    "SNAPSHOT TABLE": "SNAPSHOT",
}
_WIDENINGS = {"INTEGER": ("NUMERIC", "BIGNUMERIC", "FLOAT"), "NUMERIC": ("BIGNUMERIC", "FLOAT")}


def run(plan: Plan, reader: Reader) -> None:
    """Run a DDL statement."""
    verb = reader.expect(*VERBS)
    replace = bool(reader.take("OR REPLACE"))
    temporary = bool(reader.take("TEMP", "TEMPORARY"))
    noun = reader.expect("SCHEMA", "PROJECT", *_KINDS)
    plan.job.statement_type = f"{verb}_{noun}".replace(" ", "_")
    lenient = bool(reader.take("IF NOT EXISTS", "IF EXISTS"))
    session = plan.session
    path = session.job.project if reader.sees("SET OPTIONS") else reader.path()
    if session.began and not temporary and path not in session.temporary:
        raise errors.invalid_query(
            "DDL statements that create, alter or drop permanent entities are not supported "
            "inside a transaction."
        )
    if verb == "CREATE" and noun in _KINDS:
        name = Name("", "", path) if temporary else session.name(path)
        _create_table(plan, reader, name, _KINDS[noun], replace=replace, lenient=lenient)
    elif plan.job.dry_run:
        return
    elif noun == "PROJECT":
        _alter_project(plan, reader, path)
    else:
        try:
            if noun == "SCHEMA":
                _schema(plan, reader, verb, Name.parse(path, 2, session.job.project))
            elif verb == "ALTER":
                _alter_table(plan, reader, session.table(path, "tables.update"))
            else:
                _drop_table(plan, session.table(path, "tables.delete"), _KINDS[noun])
        except errors.BigQueryError as error:
            if not lenient or error.reason != ("duplicate" if verb == "CREATE" else "notFound"):
                raise


def drop_dataset(state: State, dataset: Dataset, *, contents: bool) -> None:
    """Delete a dataset, which must be empty unless its contents are to go too."""
    if state.tables(dataset) and not contents:
        raise errors.BigQueryError(400, "resourceInUse", f"Dataset {dataset.name} is still in use")
    for table in dataset.tables.values():
        storage.discard(state.db, table)
    del state.datasets[dataset.name]


def _alter_project(plan: Plan, reader: Reader, project: str) -> None:
    state = plan.session.state
    state.require("config.update", Name(project))
    reader.expect("SET")
    for option, sql in reader.options().items():
        region, _, name = option.partition(".")
        if name == "enable_info_schema_storage":
            enabled = state.storage_enabled
            (enabled.add if plan.value(sql) else enabled.discard)((project, region))


def _schema(plan: Plan, reader: Reader, verb: str, name: Name) -> None:
    state, job = plan.session.state, plan.session.job
    if verb == "CREATE":
        state.require("datasets.create", Name(name.project))
        settings = with_options(plan, {}, reader.options())
        reader.finish()
        location = settings.pop("location", job.location or "US")
        job.location = job.location or location
        state.create_dataset(name, location, settings)
    elif verb == "ALTER":
        state.require("datasets.update", name)
        dataset = plan.session.dataset(name)
        reader.expect("SET")
        dataset.settings = with_options(plan, dataset.settings, reader.options())
        dataset.modified, dataset.version = state.clock(), dataset.version + 1
    else:
        state.require("datasets.delete", name)
        drop_dataset(state, plan.session.dataset(name), contents=bool(reader.take("CASCADE")))


def _create_table(
    plan: Plan, reader: Reader, name: Name, kind: str, *, replace: bool, lenient: bool
) -> None:
    session, state, job = plan.session, plan.session.state, plan.job
    if name.dataset:
        state.require("tables.create", name.parent)
        session.dataset(name)
        job.destination = name
    old = state.find(name) if name.dataset else session.temporary.get(name.table)
    if old and lenient:
        return
    if old and not replace:
        raise errors.duplicate(f"Table {name}")
    if old and old.kind != kind:
        raise errors.invalid(f"{name} is not allowed for this operation: it is a {old.kind}.")
    now = state.clock()
    table = CatalogTable(name, now, now, kind)
    select = _read_definition(plan, reader, table)
    if job.dry_run:
        return
    if kind in ("TABLE", "SNAPSHOT"):
        storage.build(session.db, table, table.fields, select)
        table.written(now, *storage.measure(session.db, table))
    if kind == "MATERIALIZED_VIEW":
        table.refreshed, state.materialized[table] = now, job.referenced
    if table.query:
        job.bytes_billed = job.bytes_processed = 0
    if name.dataset:
        state.add_table(table)
        state.refresh_views_of(table)
    else:
        session.temporary[name.table] = table
    if old:
        storage.discard(session.db, old)


def _read_definition(plan: Plan, reader: Reader, table: CatalogTable) -> str | None:
    """Fill in the table's columns and settings, and return the query for its rows."""
    select = None
    settings: dict[str, Any] = {}
    if how := reader.take("CLONE", "COPY", "LIKE"):
        base = plan.session.table(reader.path(), "tables.getData")
        table.fields, settings = base.fields, dict(base.settings)
        select = None if how == "LIKE" else storage.relation(base)
        for inherited in ("snapshotDefinition", "cloneDefinition"):
            settings.pop(inherited, None)
        # Billed nothing. In JOBS, only its referenced table tells it from a new empty table.
        plan.job.referenced = [base.name] if select and base.name.dataset else []
        if how == "CLONE":
            key = "snapshotDefinition" if table.kind == "SNAPSHOT" else "cloneDefinition"
            settings[key] = {"baseTableReference": base.name.reference()}
    elif reader.take("("):
        table.fields = read_columns(reader)
        reader.expect(")")
    if reader.take("PARTITION BY"):
        settings |= partitioning(reader.until("CLUSTER BY", "OPTIONS", "AS"))
    if reader.take("CLUSTER BY"):
        columns = reader.until("OPTIONS", "AS").split(",")
        settings["clustering"] = {"fields": [column.strip().strip("`") for column in columns]}
    table.settings = with_options(plan, settings, reader.options())
    if reader.take("AS"):
        query = reader.until()
        select = plan.select(query)
        table.fields = table.fields or checked(plan.session.db.query(select, fetch=False).fields)
        if table.kind == "TABLE":
            plan.job.statement_type = "CREATE_TABLE_AS_SELECT"
        else:
            key = "view" if table.kind == "VIEW" else "materializedView"
            table.settings.setdefault(key, {})["query"] = query
    reader.finish()
    if not table.fields and table.kind != "EXTERNAL" and not how:
        raise errors.invalid_query("No column definitions in CREATE TABLE")
    return select


def _drop_table(plan: Plan, table: CatalogTable, kind: str) -> None:
    if table.kind != kind and (kind, table.kind) != ("TABLE", "EXTERNAL"):
        raise errors.invalid(f"Cannot drop {table.name} which has type {table.kind} as a {kind}.")
    storage.discard(plan.session.db, table)
    if table.name.dataset:
        plan.job.destination = table.name
        plan.session.state.remove_table(table)
    else:
        del plan.session.temporary[table.name.table]


def _alter_table(plan: Plan, reader: Reader, table: CatalogTable) -> None:
    state = plan.session.state
    plan.job.destination = table.name
    if reader.take("RENAME TO"):
        name = table.name._replace(table=reader.path().rpartition(".")[2])
        if state.find(name):
            raise errors.duplicate(f"Table {name}")
        old, table.name = table.name, name
        state.add_table(table)
        del state.dataset(name).tables[old.table]
    elif reader.take("SET"):
        table.settings = with_options(plan, table.settings, reader.options())
    else:
        columns = {field["name"].lower(): dict(field) for field in table.fields}
        _alter_column(plan, reader, columns)
        while reader.take(","):
            _alter_column(plan, reader, columns)
        reader.finish()
        renamed = {f["name"].lower(): f.pop("was") for f in columns.values() if "was" in f}
        storage.reshape(plan.session.db, table, checked(list(columns.values())), renamed)
    reader.finish()
    table.edited(state.clock())


def _alter_column(plan: Plan, reader: Reader, columns: dict[str, dict[str, Any]]) -> None:
    action = reader.expect("ADD", "DROP", "ALTER", "RENAME")
    reader.expect("COLUMN")
    lenient = reader.take("IF NOT EXISTS", "IF EXISTS")
    if action == "ADD":
        added = read_column(reader)
        if added["name"].lower() in columns and not lenient:
            raise errors.invalid_query(f"Column already exists: {added['name']}")
        if added["mode"] == "REQUIRED":
            raise errors.invalid_query("Cannot add required fields to an existing schema.")
        columns.setdefault(added["name"].lower(), added)
        return
    name = reader.word()
    if name.lower() not in columns and not lenient:
        raise errors.invalid_query(f"Column not found: {name}")
    field = columns.get(name.lower(), {})
    if action == "DROP":
        columns.pop(name.lower(), None)
    elif action == "RENAME":
        reader.expect("TO")
        field |= {"was": name, "name": reader.word()}
    elif reader.take("DROP NOT NULL"):
        field["mode"] = "NULLABLE"
    elif reader.take("SET DATA TYPE"):
        new, old = read_type(reader), field.get("type", "")
        if old and new["type"] not in (old, *_WIDENINGS.get(old, ())):
            raise errors.invalid_query(
                "ALTER TABLE ALTER COLUMN SET DATA TYPE requires that the existing column type "
                f"({old}) is assignable to the new type ({new['type']})"
            )
        field |= {key: value for key, value in new.items() if key != "mode"}
    else:
        reader.expect("SET")
        field["description"] = plan.value(reader.options().get("description", "NULL"))

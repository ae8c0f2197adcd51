"""INSERT, UPDATE, DELETE, MERGE and TRUNCATE."""

from collections import Counter

from sqlglot import exp

from tablewatch_sandbox.bigquery import billing, errors
from tablewatch_sandbox.bigquery.data import storage
from tablewatch_sandbox.bigquery.data.catalog import CatalogTable
from tablewatch_sandbox.bigquery.data.engine import WriteConflict
from tablewatch_sandbox.bigquery.data.schema import Field, quoted
from tablewatch_sandbox.bigquery.jobs import Changes
from tablewatch_sandbox.bigquery.sql.dialect import Node, parse, raw, render
from tablewatch_sandbox.bigquery.sql.plan import Plan
from tablewatch_sandbox.bigquery.sql.session import JobSession, aborted
from tablewatch_sandbox.bigquery.sql.tokens import Reader
from tablewatch_sandbox.bigquery.sql.translation import path_of

VERBS = ("INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE")


def prepare(session: JobSession, sql: str) -> None:
    """Give a statement's target its storage now, since a snapshot misses tables made after it."""
    reader = Reader(sql)
    if reader.take(*VERBS):
        reader.take("INTO", "FROM", "TABLE")
        path = reader.path()
        table = session.state.find(session.name(path)) if "." in path else None
        if table and not table.storage:
            storage.build(session.db, table, table.fields)


def run(plan: Plan, reader: Reader) -> None:
    """Run a DML statement, in a transaction of its own unless one is open."""
    session, job = plan.session, plan.job
    verb = reader.expect(*VERBS)
    job.statement_type = "TRUNCATE_TABLE" if verb == "TRUNCATE" else verb
    reader.take("INTO", "FROM", "TABLE")
    sql = reader.sql
    if verb in ("DELETE", "TRUNCATE"):
        sql = f"DELETE FROM {reader.until()}" + " WHERE TRUE" * (verb == "TRUNCATE")
    tree = parse(sql)
    target = tree.this.this if isinstance(tree.this, exp.Schema) else tree.this
    if verb in ("UPDATE", "DELETE") and not tree.args.get("where"):
        raise errors.invalid_query(f"{verb} must have a WHERE clause")
    table = _writable(session, path_of(target))
    alone = not session.began
    while alone and verb != "INSERT" and session.is_locked(table):
        session.state.lock.wait()
        table = _writable(session, path_of(target))
    job.destination = table.name
    if verb not in ("INSERT", "TRUNCATE"):
        plan.read(table, billing.columns_named(tree), list(billing.conditions(tree)))
    for insert in list(tree.find_all(exp.Insert)):
        _name_members(insert, table)
        _add_defaults(insert, table)
    for update in tree.find_all(exp.Update):
        for assignment in update.expressions:
            _assign_to_column(assignment, target.alias_or_name)
    tree = plan.compile(tree, target)
    if not table.storage:
        storage.build(session.db, table, table.fields)
    if verb != "INSERT":
        target.set("alias", exp.TableAlias(this=exp.to_identifier(target.alias_or_name)))
    for key, value in (("this", exp.to_identifier(table.storage)), ("db", None), ("catalog", None)):
        target.set(key, value)
    if job.dry_run:
        session.db.run(f"EXPLAIN {_render(tree)}")
        return
    if alone:
        session.begin()
    try:
        job.changes = _merge(session, tree) if verb == "MERGE" else _change(session, tree)
    except WriteConflict:
        raise aborted(table) from None
    mutated = bool(job.changes.updated or job.changes.deleted)
    if mutated and table.buffer:
        raise errors.invalid_query(
            f"UPDATE or DELETE statement over table {table.name.dotted} would affect rows in the "
            "streaming buffer, which is not supported"
        )
    # TRUNCATE also clears a row count and size that `put_table` set without real rows.
    emptied = verb == "TRUNCATE" and alone
    if emptied:
        table.rows, table.size = table.stored_rows, sum(table.column_bytes.values())
    session.wrote(table, changed=any(job.changes) or emptied, mutated=mutated)
    if alone:
        session.commit()


def _writable(session: JobSession, path: str) -> CatalogTable:
    table = session.table(path, "tables.updateData")
    if table.name.dataset and session.dataset(table.name).linked:
        raise errors.access_denied(f"Dataset {table.name.parent}: Linked datasets are read-only.")
    if table.kind != "TABLE":
        raise errors.invalid_query(
            f"DML statements are only supported over tables, but {table.name} is a {table.kind}."
        )
    return table


def _assign_to_column(assignment: Node, alias: str) -> None:
    """DuckDB assigns only to a bare column, so setting a member replaces the whole struct."""
    path = [part.name for part in assignment.this.parts]
    path = path[1:] if len(path) > 1 and path[0].lower() == alias.lower() else path
    value = assignment.expression
    while len(path) > 1:
        member = exp.PropertyEQ(this=exp.to_identifier(path.pop()), expression=value)
        struct = raw(".".join(map(quoted, [alias, *path])))
        value = exp.Anonymous(this="struct_update", expressions=[struct, member])
    assignment.set("this", exp.column(path[0]))
    assignment.set("expression", value)


def _name_members(insert: Node, table: CatalogTable) -> None:
    """BigQuery matches inserted structs to columns by position, and DuckDB by name."""
    fields = table.fields
    if isinstance(insert.this, exp.Schema | exp.Tuple):
        by_name = {field["name"].lower(): field for field in fields}
        fields = [by_name.get(column.name.lower(), {}) for column in insert.this.expressions]
    source = insert.expression
    for row in source.expressions if isinstance(source, exp.Values) else filter(None, [source]):
        for value, field in zip(list(row.expressions), fields, strict=False):
            _name_as(value.unalias(), field.get("fields", []))


def _name_as(value: Node, members: list[Field]) -> None:
    if isinstance(value, exp.Array):
        for item in list(value.expressions):
            _name_as(item, members)
    elif isinstance(value, exp.Struct | exp.Tuple) and len(value.expressions) == len(members):
        struct = value.replace(exp.Struct())
        for item, member in zip(value.expressions, members, strict=True):
            inner = item.expression if isinstance(item, exp.PropertyEQ) else item
            name = exp.to_identifier(member["name"])
            struct.append("expressions", exp.PropertyEQ(this=name, expression=inner))
            _name_as(inner, member.get("fields", []))


def _add_defaults(tree: Node, table: CatalogTable) -> None:
    """Spell out the default of each column that an INSERT's column list leaves out."""
    if not isinstance(tree.this, exp.Schema | exp.Tuple):
        return
    listed = {column.name.lower() for column in tree.this.expressions}
    for field in table.fields:
        if (default := field.get("defaultValueExpression")) and field["name"].lower() not in listed:
            tree.this.append("expressions", exp.to_identifier(field["name"]))
            if isinstance(tree.expression, exp.Tuple):  # The one row of a MERGE's INSERT.
                tree.expression.append("expressions", parse(default))
            else:
                source = exp.Subquery(this=tree.expression)
                tree.set("expression", exp.select("*", parse(default)).from_(source))


def _render(tree: Node) -> str:
    for insert in tree.find_all(exp.Insert):
        if isinstance(insert.this, exp.Var | exp.Column) and insert.this.name.upper() == "ROW":
            insert.replace(raw("INSERT"))
    return render(tree)


def _change(session: JobSession, tree: Node) -> Changes:
    kind = {exp.Insert: "inserted", exp.Update: "updated", exp.Delete: "deleted"}
    [(count,)] = session.db.run(_render(tree))
    return Changes(**{next(v for k, v in kind.items() if isinstance(tree, k)): count})


def _merge(session: JobSession, tree: Node) -> Changes:
    source = tree.args["using"]
    alias = exp.to_identifier(source.alias or "_source", quoted=True).sql("duckdb")
    session.db.run(f"CREATE OR REPLACE TEMP TABLE merged AS SELECT * FROM {render(source)}")
    tree.set("using", raw(f"merged AS {alias}"))
    matched = [when for when in tree.args["whens"].expressions if when.args.get("matched")]
    if any(isinstance(when.args["then"], exp.Update) for when in matched):
        target = tree.this
        applies = " OR ".join(
            f"({render((when.args.get('condition') or exp.true()).copy())})" for when in matched
        )
        if session.db.run(
            f"SELECT 1 FROM {render(target.copy())} JOIN merged AS {alias} "
            f"ON {render(tree.args['on'].copy())} WHERE {applies} "
            f"GROUP BY {render(target.args['alias'].this.copy())}.rowid HAVING count(*) > 1 LIMIT 1"
        ):
            raise errors.invalid_query(
                "UPDATE/MERGE must match at most one source row for each target row"
            )
    done = Counter(row[0] for row in session.db.run(f"{_render(tree)} RETURNING merge_action"))
    return Changes(done["INSERT"], done["UPDATE"], done["DELETE"])

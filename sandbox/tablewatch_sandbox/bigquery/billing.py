"""How much of a table a statement reads."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlglot import exp

from tablewatch_sandbox.bigquery import errors
from tablewatch_sandbox.bigquery.data.catalog import CatalogTable
from tablewatch_sandbox.bigquery.sql.dialect import Node, adapt, render
from tablewatch_sandbox.bigquery.sql.session import JobSession

MINIMUM_BYTES = 10 * 1024 * 1024
# From one recorded query of a small project's whole job history: 591 TB estimated, 24 GB billed.
JOBS_BILLED_PER_DAY = 125 * 10**6
JOBS_ESTIMATED_PER_DAY = 3 * 10**12
_JOBS_KEPT = timedelta(days=180)


def days_of_jobs(now: datetime, since: object, until: object) -> float:
    """How many days of JOBS a query reads; only bounds on `creation_time` prune it."""
    start, end = now - _JOBS_KEPT, now
    if isinstance(since, datetime) and since.tzinfo:
        start = max(start, since)
    if isinstance(until, datetime) and until.tzinfo:
        end = min(end, until)
    return max(0.0, (end - start) / timedelta(days=1))


def conditions(tree: Node) -> Iterator[Node]:
    """Yield the terms that are ANDed in each of the statement's WHERE and ON clauses."""
    pending = [
        node.this if isinstance(node, exp.Where) else node.args.get("on")
        for node in tree.find_all(exp.Where, exp.Join, exp.Merge)
    ]
    while pending:
        term = pending.pop()
        if isinstance(term, exp.And | exp.Paren):
            pending.extend(term.iter_expressions())
        elif term:
            yield term


def columns_named(tree: Node) -> set[str]:
    """Return every name that the statement may read as a column, with `*` for all."""
    names = {part.name.lower() for column in tree.find_all(exp.Column) for part in column.parts}
    if any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star)):
        names.add("*")
    return names


def bytes_read(
    session: JobSession, table: CatalogTable, columns: set[str], terms: list[Node]
) -> int:
    """Estimate from the columns' size and the partition filter, which the table may require."""
    weights = table.column_bytes or {field["name"].lower(): 1 for field in table.fields}
    read = sum(weight for name, weight in weights.items() if name in columns or "*" in columns)
    share = read / (sum(weights.values()) or 1)
    filters = [term for term in terms if _prunes(session, table, term)]
    if filters:
        share *= _share_of_rows(session, table, filters)
    elif table.settings.get("requirePartitionFilter"):
        raise errors.invalid_query(
            f"Cannot query over table '{table.name.dotted}' without a filter over column(s) "
            f"'{table.partition_column}' that can be used for partition elimination"
        )
    return round(table.size * share)


def suffixes_read(session: JobSession, suffixes: list[str], terms: list[Node]) -> set[str]:
    """Return the suffixes of a wildcard's tables that constant filters on `_TABLE_SUFFIX` keep."""
    filters = [
        term
        for term in terms
        if not term.find(exp.Select) and _columns_of(session, term) == {"_table_suffix"}
    ]
    if not filters or not suffixes:
        return set(suffixes)
    select = "SELECT * FROM (SELECT unnest(?) AS _table_suffix) WHERE "
    return {
        suffix for (suffix,) in session.db.run(select + _condition_sql(session, filters), suffixes)
    }


def _columns_of(session: JobSession, term: Node) -> set[str]:
    return {column.name.lower() for column in term.find_all(exp.Column)} - set(session.variables)


def _condition_sql(session: JobSession, filters: list[Node]) -> str:
    condition = exp.and_(*filters)
    for column in condition.find_all(exp.Column):
        column.set("table", None)
    return render(adapt(condition, session.bindings()))


def _prunes(session: JobSession, table: CatalogTable, term: Node) -> bool:
    if not table.partition_column or term.find(exp.Select):
        return False
    named = _columns_of(session, term)
    named = {"_partitiontime" if name == "_partitiondate" else name for name in named}
    return named == {table.partition_column.lower()}


def _share_of_rows(session: JobSession, table: CatalogTable, filters: list[Node]) -> float:
    if not table.stored_rows or table.partition_column == "_PARTITIONTIME":
        # With no rows to try the filter on, take it to keep one day of the table's life.
        return 1 / max(1, (session.state.clock() - table.created).days)
    condition = _condition_sql(session, filters)
    [(kept,)] = session.db.run(f"SELECT count(*) FROM {table.storage} WHERE {condition}")
    return float(kept / table.stored_rows)

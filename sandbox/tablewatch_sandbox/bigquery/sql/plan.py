"""Compiling one statement: finding its tables, and checking the cost of reading them."""

import json
from datetime import UTC, datetime
from typing import Any

from sqlglot import exp

from tablewatch_sandbox.bigquery import billing, errors
from tablewatch_sandbox.bigquery.data import storage
from tablewatch_sandbox.bigquery.data.catalog import CatalogTable, Name
from tablewatch_sandbox.bigquery.data.engine import Result, literal
from tablewatch_sandbox.bigquery.data.schema import quoted
from tablewatch_sandbox.bigquery.data.values import EPOCH, to_python
from tablewatch_sandbox.bigquery.jobs import Job
from tablewatch_sandbox.bigquery.metadata import rows as metadata
from tablewatch_sandbox.bigquery.metadata.views import METADATA_VIEWS
from tablewatch_sandbox.bigquery.sql.dialect import Node, adapt, name_columns, parse, render
from tablewatch_sandbox.bigquery.sql.session import JobSession
from tablewatch_sandbox.bigquery.sql.tokens import Reader
from tablewatch_sandbox.bigquery.sql.translation import (
    is_metadata,
    path_of,
    substitute,
    translate,
    view_named,
)

_MAX_TABLES = 1000
_MAX_VIEW_DEPTH = 16
_MAX_META_TABLES = 25  # BigQuery does not publish its threshold.


def _may_read(node: exp.Table, column: str) -> bool:
    """Whether the SELECT over a table names the column, a `*` or the whole row."""
    if "named" not in node.meta:  # Kept, because a repeated query comes with the same nodes.
        node.meta["named"] = billing.columns_named(node.parent_select or node.root())
    return not {column, "*", node.alias_or_name.lower()}.isdisjoint(node.meta["named"])


class Plan:
    """Compiles one statement for DuckDB; its reads are recorded on `job`."""

    def __init__(self, session: JobSession, job: Job) -> None:
        self.session, self.job = session, job
        self._read: dict[Name, int] = {}
        self._resources: set[str] = set()
        self._overestimate = 0
        self._meta_tables = 0

    def select(self, sql: str) -> str:
        """Return the DuckDB SQL of a query."""
        reader = Reader(sql)
        if not any(map(reader.sees, ("SELECT", "WITH", "("))):
            raise reader.unexpected()
        tree = parse(sql)
        name_columns(tree)
        return render(self.compile(tree))

    def run(self, sql: str, *, fetch: bool = True) -> Result:
        """Run a query, or without `fetch` only find its columns."""
        session = self.session
        known = fetch and not session.declared and translate(sql, session.parameters)
        if not known:
            return session.db.query(self.select(sql), fetch=fetch)
        rows = [self._metadata(node, known.terms) for node in known.views]
        self._charge()
        return known.run(session.parameters, rows)

    def value(self, sql: str) -> Any:
        """Return the value of an expression."""
        result = self.run(f"SELECT {sql}")
        return to_python(result.rows[0][0], result.fields[0])

    def compile(self, tree: Node, target: exp.Table | None = None) -> Node:
        """Turn the tree into DuckDB's, all but the name of its DML target, within the byte cap."""
        self._resolve(tree, target, [], 0)
        self._charge()
        return adapt(tree, self.session.bindings())

    def read(self, table: CatalogTable, columns: set[str], terms: list[Node]) -> None:
        """Note that the statement reads these columns of a table, under these conditions."""
        if table.name.dataset:
            size = billing.bytes_read(self.session, table, columns, terms)
            self._read[table.name] = max(size, self._read.get(table.name, 0))

    def _charge(self) -> None:
        job = self.job
        job.referenced = [name for name in self._read if name.table]
        job.bytes_processed = sum(self._read.values())
        billed = sum(max(size, billing.MINIMUM_BYTES) for size in self._read.values())
        cap = self.session.job.query.get("maximumBytesBilled")
        if job.dry_run:
            job.bytes_processed += self._overestimate
            return
        if self._meta_tables > _MAX_META_TABLES:
            raise errors.BigQueryError(
                403,
                "rateLimitExceeded",
                "Exceeded rate limits: too many concurrent dataset meta table reads per project "
                "for this project.",
            )
        if cap and (needed := billed + self._overestimate) > int(cap):
            raise errors.BigQueryError(
                400,
                "bytesBilledLimitExceeded",
                f"Query exceeded limit for bytes billed: {cap}. {needed} or higher required.",
            )
        job.bytes_billed = billed
        self.session.state.usage.legacy_reads += self._meta_tables
        self._meta_tables = 0

    def _resolve(self, tree: Node, target: Node | None, outer: list[Node], depth: int) -> None:
        if depth > _MAX_VIEW_DEPTH:
            raise errors.invalid_query("Too many levels of nested views.")
        nodes = [node for node in tree.find_all(exp.Table) if node is not target]
        ctes = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
        aliases = {node.alias for node in nodes if node.alias}
        columns, terms = billing.columns_named(tree), [*billing.conditions(tree), *outer]
        for node in nodes:
            path = path_of(node)
            if path.lower() in ctes:
                continue
            self._resources.add(path)
            if len(self._resources) > _MAX_TABLES:
                raise errors.BigQueryError(
                    400,
                    "resourcesExceeded",
                    "Resources exceeded during query execution: Too many tables, views and "
                    f"user-defined functions for query: Max: {_MAX_TABLES}",
                )
            if is_metadata(path):
                sql = metadata.relation(view_named(path)[1], self._metadata(node, terms))
            elif path.endswith("*"):
                sql = self._wildcard(path, columns, terms)
            elif node.db in aliases - {node.alias} and not node.catalog:
                array = exp.column(node.name, node.db)
                alias = exp.TableAlias(columns=[exp.to_identifier(node.alias_or_name)])
                node.replace(exp.Unnest(expressions=[array], alias=alias))
                continue
            else:
                table = self.session.table(path, "tables.getData")
                sql = self._rows(table, columns, terms, depth)
            substitute(node, sql)

    def _rows(self, table: CatalogTable, columns: set[str], terms: list[Node], depth: int) -> str:
        if table.query:
            tree = parse(table.query)
            self._resolve(tree, None, terms, depth + 1)
            return render(adapt(tree, self.session.bindings()))
        self.read(table, columns, terms)
        sql = storage.relation(table)
        if table.partition_column == "_PARTITIONTIME":
            day = (table.writes[-1].at if table.writes else EPOCH).date()
            for name, kind in (("_PARTITIONTIME", "TIMESTAMPTZ"), ("_PARTITIONDATE", "DATE")):
                if name.lower() in columns:
                    sql = f"SELECT *, {kind} '{day}' AS {name} FROM ({sql})"
        return sql

    def _wildcard(self, path: str, columns: set[str], terms: list[Node]) -> str:
        name, state = self.session.name(path), self.session.state
        state.require("tables.getData", name)
        prefix, selects = name.table[:-1], []
        tables = state.tables(self.session.dataset(name))
        matching = [table for table in tables if table.name.table.startswith(prefix)]
        suffixes = [table.name.table.removeprefix(prefix) for table in matching]
        billed = billing.suffixes_read(self.session, suffixes, terms)
        for table in matching:
            if table.query:
                raise errors.invalid_query(
                    f"Views cannot be queried through prefix. First view {table.name}."
                )
            suffix = f", '{table.name.table.removeprefix(prefix)}' AS {quoted('_TABLE_SUFFIX')}"
            if table.name.table.removeprefix(prefix) in billed:
                rows = self._rows(table, columns, terms, 0)
            else:
                rows = storage.relation(table)
            selects.append(f"SELECT *{suffix * ('_table_suffix' in columns)} FROM ({rows})")
        if not selects:
            raise errors.invalid_query(f"{name} does not match any table.")
        return " UNION ALL BY NAME ".join(selects)

    def _metadata(self, node: exp.Table, terms: list[Node]) -> str:
        """Count the cost of reading a metadata view, and return its rows as a literal of JSON."""
        session, path = self.session, path_of(node)
        qualifier, view = view_named(path)
        scope = Name.parse(qualifier or "region-us", 2, session.job.project)
        missing = f"Table {scope}.INFORMATION_SCHEMA.{view}"
        if regional := scope.dataset.lower().startswith("region-"):
            region = scope.dataset[len("region-") :].lower()
            location = session.job.location or (region.upper() if len(region) == 2 else region)
            session.job.location, scope = location, Name(scope.project)
            if location.lower() != region or view in ("PARTITIONS", "__TABLES__"):
                raise errors.not_found(missing, location)
        else:
            dataset = session.dataset(scope)
            location = dataset.location
            if "externalDatasetReference" in dataset.settings:
                raise errors.invalid_query(f"{view} is not supported for external datasets.")
        if view not in METADATA_VIEWS or (view in metadata.REGION_ONLY and not regional):
            raise errors.not_found(missing, location)
        only = self._tables_asked_for(terms) if view == "PARTITIONS" else None
        filters = metadata.Filters(
            only,
            self._compared_to(node, exp.In, "table_schema"),
            self._compared_to(node, exp.GTE, "creation_time"),
            query_text=view == "JOBS" and _may_read(node, "query"),
        )
        external = {
            name.dataset
            for name, each in (session.state.datasets.items() if regional else ())
            if name.project == scope.project and "externalDatasetReference" in each.settings
        }
        rows = [
            row
            for row in metadata.view_rows(session.state, view, scope, location, filters)
            if row.get("table_schema") not in external
            # Only TABLE_STORAGE shows hidden datasets.
            and (view == "TABLE_STORAGE" or not row.get("table_schema", "").startswith("_"))
        ]
        if view == "JOBS":
            until = self._compared_to(node, exp.LT, "creation_time")
            days = billing.days_of_jobs(session.state.clock(), filters.created_since, until)
            size = max(billing.MINIMUM_BYTES, round(days * billing.JOBS_BILLED_PER_DAY))
            self._read[Name(path)] = max(size, self._read.get(Name(path), 0))
            self._overestimate += round(max(days, 1) * billing.JOBS_ESTIMATED_PER_DAY)
        elif view != "__TABLES__":
            self._read[Name(path)] = billing.MINIMUM_BYTES
        elif not self.job.dry_run:
            self._meta_tables += 1
        return literal(json.dumps(rows, default=str))

    def _compared_to(self, node: exp.Table, operator: type[Node], column: str) -> Any:
        """The parameter to which the WHERE directly over this table compares a column, if any."""
        where = node.parent_select and node.parent_select.args.get("where")
        if not where or not isinstance(node.parent, exp.From):
            return None
        for term in where.this.flatten() if isinstance(where.this, exp.And) else [where.this]:
            if isinstance(term, operator) and isinstance(own := term.this, exp.Column):
                array = term.args.get("unnest")
                given = array.expressions[0] if array else term.args.get("expression")
                is_ours = own.name == column and own.table in ("", node.alias)
                if is_ours and isinstance(given, exp.Parameter):
                    return self._parameter(given.name)
        return None

    def _parameter(self, name: str) -> Any:
        kind, value = self.session.parameters.get(f"@{name.lower()}", ({}, None))
        if isinstance(value, str) and kind["type"] == "TIMESTAMP":
            moment = datetime.fromisoformat(value)
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return value

    def _tables_asked_for(self, terms: list[Node]) -> set[str]:
        names: set[str] = set()
        for term in terms:
            if isinstance(term, exp.EQ | exp.In) and term.this.name.lower() == "table_name":
                for given in list(term.iter_expressions())[1:]:
                    given = given.expressions[0] if isinstance(given, exp.Unnest) else given
                    if not given.find(exp.Column):
                        value = Plan(self.session, self.job).value(given.sql("bigquery"))
                        names.update(value if isinstance(value, list) else [value])
        return names

"""What lasts from one statement of a job to the next: variables, location and transaction."""

from datetime import datetime
from typing import Any, NamedTuple

from tablewatch_sandbox.bigquery import errors
from tablewatch_sandbox.bigquery.data import storage
from tablewatch_sandbox.bigquery.data.catalog import CatalogTable, Dataset, Name
from tablewatch_sandbox.bigquery.data.engine import Connection, constant
from tablewatch_sandbox.bigquery.data.schema import Field, duck_type
from tablewatch_sandbox.bigquery.jobs import Job
from tablewatch_sandbox.bigquery.sql.dialect import Bindings
from tablewatch_sandbox.bigquery.state import State


class Parameter(NamedTuple):
    """A query parameter's type, and its value as `from_wire` gives it."""

    kind: Field
    value: Any


class JobSession:
    """One job's view of the warehouse."""

    def __init__(self, state: State, job: Job) -> None:
        self.state, self.job = state, job
        self._db: Connection | None = None
        self.parameters: dict[str, Parameter] = {}
        self.variables: dict[str, str] = {}
        self.declared: dict[str, Field] = {}
        self.temporary: dict[str, CatalogTable] = {}
        self.began: datetime | None = None
        self.transaction_id: str | None = None
        self._written: dict[CatalogTable, bool] = {}
        self._storage: dict[CatalogTable, str | None] = {}

    @property
    def db(self) -> Connection:
        """The job's connection, with its parameters set. Queries of metadata do not open it."""
        if not self._db:
            self._db = Connection(self.state.database)
            for name, (kind, value) in self.parameters.items():
                self.set_variable(name, kind, constant(kind, value))
        return self._db

    def bindings(self) -> Bindings:
        """Return what statements can name; the time stands still in a transaction."""
        values = {name: f"getvariable('{own}')" for name, own in self.variables.items()}
        return Bindings(self.began or self.state.clock(), values)

    def add_parameter(self, kind: Field, value: Any) -> None:
        """Make a query parameter known, before the first statement runs."""
        name = f"@{kind['name']}".lower()
        self.parameters[name] = Parameter(kind, value)
        self.variables.setdefault(name, f"v{len(self.variables)}")

    def set_variable(self, name: str, kind: Field, sql: str) -> None:
        """Set a variable, `@parameter` or `@@system_variable` to a DuckDB expression's value."""
        own = self.variables.setdefault(name, f"v{len(self.variables)}")
        self.db.run(f"SET VARIABLE {own} = CAST(({sql}) AS {duck_type(kind)})")

    def name(self, path: str) -> Name:
        """Complete a table's name from the job's project and default dataset."""
        default = self.job.query.get("defaultDataset") or {}
        project = default.get("projectId") or self.job.project
        if default and "." not in path:
            path = f"{default['datasetId']}.{path}"
        return Name.parse(path, 3, project)

    def dataset(self, name: Name) -> Dataset:
        """Return a dataset in the job's location, which the first one fixes if it was not given."""
        known = self.state.datasets.get(name.parent)
        self.job.location = self.job.location or (known.location if known else "US")
        return self.state.dataset(name, self.job.location)

    def table(self, path: str, permission: str) -> CatalogTable:
        """Return a table on which the permission is held."""
        if table := self.temporary.get(path.removeprefix("_SESSION.")):
            return table
        name = self.name(path)
        self.state.require(permission, name)
        self.dataset(name)
        table = self.state.table(name, self.job.location)
        external = table.settings.get("externalDataConfiguration", {})
        on_drive = external.get("sourceFormat") == "GOOGLE_SHEETS"
        if on_drive and permission == "tables.getData" and not self.job.may_read_drive:
            raise errors.BigQueryError(
                403,
                "accessDenied",
                "Access Denied: BigQuery BigQuery: Permission denied while getting Drive "
                "credentials.",
            )
        return table

    def begin(self) -> None:
        """Open a transaction on a snapshot of now."""
        if self.began:
            raise errors.invalid_query("Nested transactions are not supported.")
        self.db.run("BEGIN")
        # DuckDB takes its snapshot at the first read, not at BEGIN.
        self.db.run("SELECT farm_fingerprint('')")
        self.began = self.state.clock()
        self.state.mutating[self], self.state.committed_since[self] = set(), set()

    def is_locked(self, table: CatalogTable) -> bool:
        """Whether another open transaction has mutated the table."""
        return any(table in held for who, held in self.state.mutating.items() if who is not self)

    def wrote(self, table: CatalogTable, *, changed: bool, mutated: bool) -> None:
        """Record a write. Updates and deletes conflict with those of others on the same table."""
        if mutated:
            if self.is_locked(table) or table in self.state.committed_since[self]:
                raise aborted(table)
            self.state.mutating[self].add(table)
        self._storage.setdefault(table, table.storage)
        self._written[table] = changed or self._written.get(table, False)

    def commit(self) -> None:
        """Make the transaction's writes, and the new row counts and sizes, visible."""
        for table, written_to in self._storage.items():
            if table.storage != written_to:  # DDL has replaced what the transaction wrote to.
                raise aborted(table)
        self.db.run("COMMIT")
        for tables in self.state.committed_since.values():
            tables |= self.state.mutating[self]
        now = self.state.clock()
        for table, changed in self._written.items():
            if changed and table.storage:
                rows, size = storage.measure(self.db, table)
                table.written(now, max(0, table.rows + rows), max(0, table.size + size))
                self.state.refresh_views_of(table)
            else:
                table.edited(now)
        self._end()

    def rollback(self) -> None:
        """Undo the transaction."""
        self.db.run("ROLLBACK")
        self._end()

    def close(self) -> None:
        """End the job, undoing a transaction that is still open."""
        if self._db:
            self._db.close()
        self._end()

    def _end(self) -> None:
        self.began, self._written, self._storage = None, {}, {}
        self.transaction_id = None
        self.state.mutating.pop(self, None)
        self.state.committed_since.pop(self, None)
        self.state.lock.notify_all()


def aborted(table: CatalogTable) -> errors.BigQueryError:
    """The error of a transaction that conflicts with another."""
    return errors.invalid_query(
        f"Transaction is aborted due to concurrent update against table {table.name}."
    )

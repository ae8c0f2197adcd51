"""Datasets and tables: their names, their metadata, and who may see them."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from tablewatch_sandbox.bigquery import errors
from tablewatch_sandbox.bigquery.data.schema import Field
from tablewatch_sandbox.bigquery.data.values import millis

_NAME_CATEGORIES = ("L", "M", "N", "Pc", "Pd", "Zs")


class Name(NamedTuple):
    """A table's name, or a dataset's or project's when the later parts are empty."""

    project: str
    dataset: str = ""
    table: str = ""

    @classmethod
    def parse(cls, text: str, parts: int, project: str = "") -> "Name":
        """Read a name of so many parts, of which the project may be left out."""
        domain, colon, rest = text.rpartition(":")
        found = rest.split(".")
        found[0] = domain + colon + found[0]
        if len(found) == parts - 1 and project:
            found.insert(0, project)
        if len(found) != parts:
            raise errors.invalid(
                f'Table "{text}" must be qualified with a dataset (e.g. dataset.table).'
                if parts == 3
                else f'Invalid dataset ID "{text}".'
            )
        return cls(*found)

    @property
    def parent(self) -> "Name":
        """The name of the table's dataset."""
        return Name(self.project, self.dataset)

    @property
    def dotted(self) -> str:
        """The name as SQL spells it."""
        return ".".join(filter(None, self))

    def reference(self) -> dict[str, str]:
        """Return the name as the REST API's reference object."""
        keys = ("projectId", "datasetId", "tableId")
        return {key: part for key, part in zip(keys, self, strict=True) if part}

    def __str__(self) -> str:
        return f"{self.project}:{self.dataset}" + (f".{self.table}" if self.table else "")


class Write(NamedTuple):
    """A table's row count and size after a change to its data."""

    at: datetime
    rows: int
    size: int


@dataclass(slots=True, eq=False)
class CatalogTable:
    """A table of any kind; `settings` holds its editable REST properties."""

    name: Name
    created: datetime
    modified: datetime | None
    kind: str = "TABLE"
    fields: list[Field] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    rows: int = 0
    size: int = 0
    writes: list[Write] = field(default_factory=list)
    buffer: list[Write] = field(default_factory=list)
    refreshed: datetime | None = None
    version: int = 0
    # The DuckDB table, if there is one yet, and what it held when last measured.
    storage: str | None = None
    stored_rows: int = 0
    column_bytes: dict[str, int] = field(default_factory=dict)
    # By partition: its rows and a digest of them, and when those last changed.
    partitions: dict[str, tuple[int, int]] = field(default_factory=dict)
    partition_writes: dict[str, datetime] = field(default_factory=dict)
    # By ingestion-time partition: the DuckDB table of the rows sent to it with a decorator.
    ingested: dict[str, str] = field(default_factory=dict)

    @property
    def query(self) -> str | None:
        """The definition of a view of either kind."""
        definition = self.settings.get("view") or self.settings.get("materializedView") or {}
        return definition.get("query")

    @property
    def partition_column(self) -> str | None:
        """The column or pseudocolumn that partitions the table."""
        spec = self.settings.get("timePartitioning") or self.settings.get("rangePartitioning")
        return spec.get("field") or "_PARTITIONTIME" if spec else None

    def edited(self, now: datetime) -> None:
        """Record a change of metadata only."""
        self.modified = now
        self.version += 1

    def written(self, now: datetime, rows: int, size: int) -> None:
        """Record a change of data."""
        self.edited(now)
        self.rows, self.size = rows, size
        self.writes = [*self.writes[-15:], Write(now, rows, size)]
        self.partition_writes = dict.fromkeys(self.partitions, now) | self.partition_writes


@dataclass(slots=True, eq=False)
class Dataset:
    """A dataset; `settings` holds its editable REST properties."""

    name: Name
    location: str
    created: datetime
    modified: datetime
    linked: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    version: int = 0
    tables: dict[str, CatalogTable] = field(default_factory=dict)
    deleted: dict[str, tuple[CatalogTable, datetime]] = field(default_factory=dict)


class Catalog:
    """Every dataset and table, as of the clock."""

    def __init__(self, clock: Callable[[], datetime]) -> None:
        self.clock = clock
        self.datasets: dict[Name, Dataset] = {}
        self.denied: set[tuple[str, str]] = set()
        self.storage_enabled: set[tuple[str, str]] = set()
        self.storage_lag = timedelta(0)
        self.streaming_lag = timedelta(minutes=5)

    def allows(self, permission: str, name: Name) -> bool:
        """Whether the permission is denied neither on the resource nor above it."""
        return not self.denied or not any(
            (permission, scope) in self.denied
            for scope in (name.project, name.parent.dotted, name.dotted)
        )

    def require(self, permission: str, name: Name) -> None:
        """Refuse unless the permission is held."""
        if self.allows(permission, name):
            return
        if not name.dataset:
            raise errors.access_denied(
                f"Project {name.project}: User does not have bigquery.{permission} "
                f"permission in project {name.project}."
            )
        kind = "table" if name.table else "dataset"
        raise errors.access_denied(
            f"{kind.title()} {name}: Permission bigquery.{permission} denied on {kind} {name} "
            "(or it may not exist)."
        )

    def dataset(self, name: Name, location: str | None = None) -> Dataset:
        """Return the dataset of that name or table, which must be in the location if given."""
        found = self.datasets.get(name.parent)
        if not found or (location and location.lower() != found.location.lower()):
            raise errors.not_found(f"Dataset {name.parent}", location)
        return found

    def create_dataset(self, name: Name, location: str, settings: dict[str, Any]) -> Dataset:
        """Create a dataset."""
        if not re.fullmatch(r"\w{1,1024}", name.dataset, re.ASCII):
            raise errors.invalid(
                f'Invalid dataset ID "{name.dataset}". Dataset IDs must be alphanumeric '
                "(plus underscores) and must be at most 1024 characters long."
            )
        if name in self.datasets:
            raise errors.duplicate(f"Dataset {name}")
        now = self.clock()
        location = location.upper() if len(location) == 2 else location.lower()
        self.datasets[name] = Dataset(name, location, now, now, settings=settings)
        return self.datasets[name]

    def find(self, name: Name) -> CatalogTable | None:
        """Return the table, if it exists."""
        dataset = self.datasets.get(name.parent)
        table = dataset.tables.get(name.table) if dataset else None
        return (
            table
            if dataset and table and self._apply_due_changes(dataset, table, self.clock())
            else None
        )

    def table(self, name: Name, location: str | None = None) -> CatalogTable:
        """Return the table, or fail."""
        self.dataset(name, location)
        if table := self.find(name):
            return table
        raise errors.not_found(f"Table {name}", location)

    def tables(self, dataset: Dataset) -> list[CatalogTable]:
        """Return the dataset's tables in the order of their names."""
        now = self.clock()
        ordered = map(dataset.tables.__getitem__, sorted(dataset.tables))
        return [table for table in ordered if self._apply_due_changes(dataset, table, now)]

    def add_table(self, table: CatalogTable) -> None:
        """Add a table, replacing any with the same name."""
        text = table.name.table
        if not 0 < len(text.encode()) <= 1024 or not all(
            unicodedata.category(letter).startswith(_NAME_CATEGORIES) for letter in set(text)
        ):
            raise errors.invalid(f'Invalid table ID "{text}".')
        dataset = self.dataset(table.name)
        partitioning = table.settings.get("timePartitioning")
        if partitioning and (lifetime := dataset.settings.get("defaultPartitionExpirationMs")):
            table.settings["timePartitioning"] = {"expirationMs": lifetime} | partitioning
        elif lifetime := dataset.settings.get("defaultTableExpirationMs"):
            table.settings.setdefault("expirationTime", str(millis(table.created) + int(lifetime)))
        dataset.tables[text] = table
        dataset.deleted.pop(text, None)

    def remove_table(self, table: CatalogTable) -> None:
        """Delete a table, which TABLE_STORAGE then lists as deleted."""
        dataset = self.dataset(table.name)
        dataset.deleted[table.name.table] = dataset.tables.pop(table.name.table), self.clock()

    def _apply_due_changes(self, dataset: Dataset, table: CatalogTable, now: datetime) -> bool:
        """Apply the changes that are due by now, and return whether the table still exists."""
        while table.buffer and table.buffer[0].at + self.streaming_lag <= now:
            at, rows, size = table.buffer.pop(0)
            at = max(at + self.streaming_lag, table.modified or at)
            table.written(at, table.rows + rows, table.size + size)
        expiry = table.settings.get("expirationTime")
        if expiry and int(expiry) <= millis(now):
            dataset.deleted[table.name.table] = dataset.tables.pop(table.name.table), now
            return False
        return True

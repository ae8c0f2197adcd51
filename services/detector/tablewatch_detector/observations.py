"""What a scan reads from the warehouse, and the interface through which it reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Protocol

from tablewatch.budget import Budget
from tablewatch.config import Rulebook
from tablewatch.copying import record
from tablewatch.names import TableName
from tablewatch_detector.checks.schema import SchemaReading
from tablewatch_detector.state.detector import DetectorState, JobProgress
from tablewatch_detector.state.profile import Buffer, Kind

TABLE_STORAGE = "TABLE_STORAGE"
LEGACY_TABLES = "__TABLES__"
TABLES_GET = "tables.get"
REFRESH = "materialized view refresh"
STREAMING = "streaming"

EXACT_SOURCES = (TABLE_STORAGE, REFRESH)
"""Sources whose time moves with the data alone. The others' also moves when a label is edited."""

OUT_OF_TIME = "the scan ran out of time before it came to this table"

Outcome = Literal["wrote", "unchanged", "failed", "running"]

NOTHING: Mapping[Any, Any] = {}
"""The empty mapping that all tables share, since a dict of its own would cost each 64 bytes."""


@record(kw_only=True)
class MetadataReading:
    """What one source says about when a table last changed."""

    source: str
    at: datetime | None
    rows: int | None = None
    size: int | None = None
    definition: str | None = None
    """A digest of what an edit can change: description, labels, schema and options."""
    buffer: Buffer | None = None

    @property
    def exact(self) -> bool:
        """Whether the time is that of a write, and not perhaps of an edit."""
        return self.source in EXACT_SOURCES


@record()
class JobGroup:
    """A table's latest jobs that have the same outcome, account and pipeline step."""

    outcome: Outcome
    user: str
    by_person: bool
    """Neither a service account nor a known scheduler started them."""
    step: str | None
    """The values of the labels that name their step in Airflow, dbt, Dataform or a transfer."""
    times: Sequence[datetime]
    """When they ended, oldest first."""


@dataclass(slots=True, kw_only=True)
class TableObservation:
    """All that one scan learned about a watched table, or about a family of shards.

    The warehouse's reader fills it in, source by source. Nothing else changes it.
    """

    name: TableName
    kind: Kind = Kind.TABLE
    location: str = "US"
    labels: Mapping[str, str] = field(default_factory=lambda: NOTHING)
    created_at: datetime | None = None
    expiring: bool = False
    partitioned: bool = False
    shard: str | None = None
    """A family's newest shard, which is the table that the other fields describe."""
    shard_births: Sequence[datetime] = ()
    earlier_shards: Sequence[str] = ()
    """The last few shards before the newest, oldest first."""
    shard_readings: Mapping[str, MetadataReading] = field(default_factory=lambda: NOTHING)
    """Those of them that were read."""
    shard_created: Mapping[str, datetime] = field(default_factory=lambda: NOTHING)
    """When the last few of them were made."""
    late_shards: Sequence[str] = ()
    """Shards that were missing and now exist."""
    is_copy: bool = False
    """It is the only dated table named after another, like `orders_20261224` beside `orders`."""
    reading: MetadataReading | None = None
    problem: str | None = None
    """Why there is no reading."""
    second_reading: MetadataReading | None = None
    unconfirmed: bool = False
    """The table looks newly stale by a source that lags, and no other source answered."""
    job_writes: Sequence[datetime] = ()
    """When jobs wrote it, oldest first."""
    earlier_job_writes: Sequence[datetime] = ()
    """The same, from a part of the past that earlier scans had left unread."""
    jobs: Sequence[JobGroup] = ()
    partitions_written_at: datetime | None = None
    streamed_at: datetime | None = None
    """The last minute in which rows were streamed into it."""
    newest_row: datetime | None = None
    """Under a `column` rule, the newest time found in that column."""
    column_problem: str | None = None
    schema: SchemaReading | None = None
    """None if it was not asked for."""

    @property
    def physical(self) -> TableName:
        """The name under which BigQuery knows the table."""
        return self.name._replace(table=self.shard) if self.shard else self.name


@dataclass(frozen=True, slots=True, kw_only=True)
class Observations:
    """One reading of the warehouse. A known table that is neither here nor hidden is missing."""

    tables: Mapping[TableName, TableObservation]
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """The projects and datasets whose tables are hidden, each with the reason."""
    absent: Mapping[str, str] = field(default_factory=dict)
    """The projects and datasets that `watch` names and that are not there, each with the reason."""
    bystanders: Sequence[tuple[str, ...]] = ()
    """Other names that exist: all datasets, and tables not watched under their own name."""
    empty_datasets: Mapping[str, str] = field(default_factory=dict)
    """The location of each watched dataset that was listed and has no watched table."""
    unlisted: Sequence[str] = ()
    """Every watched project and dataset whose listing failed."""
    strain: float = 0.0
    """The fraction of its time that the reading used, apart from waiting for quota."""
    jobs_read: Mapping[str, datetime] = field(default_factory=dict)
    """For each project and location, up to when its job history has now been read."""
    jobs_progress: Mapping[str, JobProgress] = field(default_factory=dict)
    warnings: Sequence[str] = ()

    def hidden_by(self, parts: Sequence[str]) -> str | None:
        """The unreadable project or dataset that a name lies in, if any."""
        places = (parts[0], ".".join(parts[:2]))
        return next((place for place in places if place in self.unreadable), None)


class WarehouseReader(Protocol):
    """Reads the metadata of the watched tables."""

    def observe(
        self, rulebook: Rulebook, state: DetectorState, now: datetime, budget: Budget, /
    ) -> Observations:
        """Read what the config watches, as far as access and time allow.

        Raises Unavailable only when there are no usable credentials.
        """

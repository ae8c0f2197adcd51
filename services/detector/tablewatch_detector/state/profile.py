"""What the detector stores about one table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from pydantic import AwareDatetime

from tablewatch.copying import record
from tablewatch.messages.findings import Status
from tablewatch_detector.checks.freshness.rhythm import History
from tablewatch_detector.checks.schema import SchemaBaseline
from tablewatch_detector.checks.volume import VolumeBaseline


class Kind(StrEnum):
    """A table's type, as BigQuery's API spells it."""

    TABLE = "TABLE"
    VIEW = "VIEW"
    MATERIALIZED_VIEW = "MATERIALIZED_VIEW"
    EXTERNAL = "EXTERNAL"
    SNAPSHOT = "SNAPSHOT"

    @property
    def is_written(self) -> bool:
        """Whether its metadata can tell when new data came."""
        return self in _WRITTEN


_WRITTEN = (Kind.TABLE, Kind.MATERIALIZED_VIEW)


@dataclass(frozen=True, slots=True)
class Buffer:
    """Streamed rows that have not reached a table's storage yet."""

    oldest: AwareDatetime
    rows: int


@dataclass(frozen=True, slots=True)
class MissingShards:
    """The shards that a family skipped and that have neither come nor been accepted."""

    names: tuple[str, ...] = ()
    since: AwareDatetime | None = None
    changed_at: AwareDatetime | None = None
    """When a scan last added or removed one."""
    accepted: bool = False
    latest_since: AwareDatetime | None = None
    """Like `since`, but for the shards that were added last."""


@record(kw_only=True)
class JobRecord:
    """What job history has shown of a table, besides the times of its writes."""

    writers: tuple[str, ...] = ()
    """The accounts behind its last few writes."""
    step: str | None = None
    """The pipeline step that last wrote it, by the job's labels."""
    manual_at: AwareDatetime | None = None
    """The last write by a person's own job."""
    automated_at: AwareDatetime | None = None
    """The last write by anything else."""
    empty_run_at: AwareDatetime | None = None
    """When its usual job last succeeded and changed no rows."""
    failures: tuple[AwareDatetime, ...] = ()
    """When its jobs failed, since the last success."""
    fixed_at: AwareDatetime | None = None
    """When a success last followed a failure."""
    retry_seconds: tuple[int, ...] = ()
    """How long that took, the last few times."""


class Exemption(StrEnum):
    """Why a table is listed but never alerts."""

    BY_HAND = "by_hand"
    COPY = "copy"


@dataclass(frozen=True, slots=True)
class PlannedChange:
    """From `accept --for`: changes to the table are accepted in advance, until some time."""

    until: AwareDatetime
    checks: tuple[str, ...]
    by: str
    reason: str


@record(kw_only=True)
class Profile:
    """What is known about one table. It changes only when something happens to the table."""

    table_name: str
    first_seen: AwareDatetime
    kind: Kind = Kind.TABLE
    labels: Mapping[str, str] = field(default_factory=dict)
    expiring: bool = False
    shard: str | None = None
    """The newest shard that the family has had."""
    missing_shards: MissingShards | None = None
    jobs: JobRecord | None = None
    exemption: Exemption | None = None

    last_write: AwareDatetime | None = None
    noticed_at: AwareDatetime | None = None
    """When a scan found that write."""
    source: str | None = None
    """The metadata source that gave the time of that write."""
    history: History = field(default_factory=History)

    # The metadata as last read. Comparing with it tells a write from an edit.
    created_at: AwareDatetime | None = None
    modified_at: AwareDatetime | None = None
    row_count: int | None = None
    size_bytes: int | None = None
    definition: str | None = None
    buffer: Buffer | None = None

    time_column: str | None = None
    newest_row: AwareDatetime | None = None

    stale_at: AwareDatetime | None = None
    due_at: AwareDatetime | None = None
    """The next time of its learned schedule; None if it has none, or a rule sets its deadline."""
    expected: str | None = None
    usual_seconds: int | None = None
    """The usual time between writes, once the rhythm is known."""
    terms: str | None = None
    """A digest of the settings from which the deadline was worked out."""
    dormant_since: AwareDatetime | None = None
    retired_at: AwareDatetime | None = None
    """When a person retired it. The next write clears this."""
    silence_accepted_at: AwareDatetime | None = None
    """When a person accepted its present silence. The next write clears this."""
    loader_accepted_at: AwareDatetime | None = None
    """When a person last accepted the silence of its whole dataset, under `any_in`."""
    status: Status | None = None
    """Its freshness when that was last known; None if it was not being judged."""

    unread_after: AwareDatetime | None = None
    """Set while scans cannot read the table: the last scan that could."""
    missing_since: AwareDatetime | None = None
    gone_at: AwareDatetime | None = None
    """When a second scan missed it."""

    changed_at: AwareDatetime | None = None
    """When its rows last changed: the last write, or a deletion since."""
    held_rows: int | None = None
    """The row count after that change."""
    volume_baseline: VolumeBaseline | None = None
    schema_baseline: SchemaBaseline | None = None
    values_accepted_at: AwareDatetime | None = None
    """Unusual values that were found up to this time have been accepted."""
    accepted_at: AwareDatetime | None = None
    """When a person last accepted something about it."""
    accepted_by: str | None = None
    accepted_because: str | None = None
    planned: PlannedChange | None = None
    renamed_to: str | None = None
    """For a table that is missing: the name that it has now."""

    @property
    def has_open_problem(self) -> bool:
        """Whether its volume or its schema has a problem that is still open."""
        volume, schema = self.volume_baseline, self.schema_baseline
        return bool((volume and volume.is_open) or (schema and schema.broken))

"""What was seen of one table at one moment. Every list and text in it is bounded."""

from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import urlencode

from pydantic import AwareDatetime

from tablewatch.messages.findings import Status
from tablewatch_detector.state.profile import Kind

UNCOMMITTED = "uncommitted"
"""The reason given to a statement that succeeded in a transaction which did not."""

MAX_JOBS = 5
MAX_NEIGHBOURS = 12
MAX_PARTITIONS = 8
MAX_TEXT_BYTES = 600

_REFUSALS = ("quotaExceeded", "rateLimitExceeded", "billingNotEnabled", "blocked")


class MatchCertainty(StrEnum):
    """How sure it is that a job was for the table. POSSIBLE never decides an answer."""

    CERTAIN = "certain"
    LIKELY = "likely"
    POSSIBLE = "possible"


@dataclass(frozen=True, slots=True, kw_only=True)
class JobRef:
    """Where to find a job, and who ran it when."""

    project: str
    location: str
    id: str
    user: str | None = None
    created: AwareDatetime
    ended: AwareDatetime | None = None

    @property
    def url(self) -> str:
        """Its page in the BigQuery console."""
        job = f"bq:{self.location}:{self.id}"
        query = urlencode({"project": self.project, "j": job, "page": "queryresults"}, safe=":")
        return f"https://console.cloud.google.com/bigquery?{query}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Attempt:
    """A job that failed or has not ended."""

    job: JobRef
    state: str
    """PENDING, RUNNING or DONE."""
    reason: str | None = None
    """BigQuery's code for the error, which holds no values, or UNCOMMITTED."""
    error: str | None = None
    sureness: MatchCertainty = MatchCertainty.CERTAIN
    matched_by: str | None = None
    """Why it is thought to be this table's job; None if the table is its destination."""

    @property
    def refused(self) -> bool:
        """Whether BigQuery turned the job away for a quota or for billing."""
        return self.reason in _REFUSALS


@dataclass(frozen=True, slots=True, kw_only=True)
class WriteRun:
    """A job that wrote the table, or all the statements of one script that did."""

    job: JobRef
    bytes_read: int | None = None
    rows_written: int | None = None
    """Inserted and updated. Job history counts rows for DML alone."""
    rows_deleted: int | None = None


@dataclass(frozen=True, slots=True)
class UsualRange:
    """The least, the median and the most of a figure over earlier runs."""

    low: int
    median: int
    high: int
    runs: int

    def is_near(self, value: int) -> bool:
        """Whether a value is within a factor of two of anything seen before."""
        return self.low <= 2 * value and value <= 2 * self.high


class ScheduleState(StrEnum):
    """Whether a schedule still starts runs."""

    ACTIVE = "active"
    PAUSED = "paused"
    DELETED = "deleted"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class ScheduledWriter:
    """The scheduled query, transfer or Dataform workflow config that last wrote the table."""

    name: str
    state: ScheduleState
    problem: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Neighbour:
    """A table that feeds this one or is made from it, directly or through views."""

    table: str
    kind: Kind | None = None
    """None if it is not watched."""
    last_write: AwareDatetime | None = None
    status: Status | None = None
    """Its freshness."""
    has_rhythm: bool = False
    odd_volume: str | None = None


@dataclass(frozen=True, slots=True)
class Partition:
    """A partition, and the rows that it holds."""

    id: str
    rows: int
    written: AwareDatetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """All that the five questions are answered from."""

    table: str
    kind: Kind = Kind.TABLE
    at: AwareDatetime
    overdue: bool = False
    window_start: AwareDatetime
    """Just after the last write if the table is overdue, else just before it."""
    last_write: AwareDatetime | None = None

    projects: tuple[str, ...] = ()
    """Those whose job history was read."""
    history_start: AwareDatetime | None = None
    jobs_problem: str | None = None
    """Why some or all of the job history is missing."""
    attempts_problem: str | None = None
    """Why failed jobs that name no destination may have been missed."""
    run: WriteRun | None = None
    """The latest in the window."""
    previous: WriteRun | None = None
    """The latest before it."""
    usual_bytes: UsualRange | None = None
    usual_rows: UsualRange | None = None
    attempts: tuple[Attempt, ...] = ()
    """The most certain matches first, and among those the latest."""
    schedule: ScheduledWriter | None = None
    failed_pipelines: tuple[str, ...] = ()

    inputs: tuple[Neighbour, ...] = ()
    input_count: int = 0
    volume_status: Status | None = None
    volume_reason: str | None = None
    broken_schema: str | None = None
    """How its columns changed, if that breaks queries."""
    failed_checks: tuple[str, ...] = ()
    """The declared checks that its rows fail."""
    unusual_values: str | None = None
    """Which columns the values check has flagged, if it is failing."""
    partitions: tuple[Partition, ...] = ()
    """Those written in the window, the latest first."""
    partition_count: int = 0
    partitions_problem: str | None = None
    consumers: tuple[Neighbour, ...] = ()
    consumer_count: int = 0
    dashboards: tuple[str, ...] = ()

    @property
    def open_attempts(self) -> list[Attempt]:
        """The attempts that no successful run has followed."""
        run = self.run and self.run.job
        return [a for a in self.attempts if not run or (a.job.ended or self.at) >= run.created]

    @property
    def sure_attempts(self) -> list[Attempt]:
        """The open attempts that are certainly or likely this table's."""
        return [each for each in self.open_attempts if each.sureness is not MatchCertainty.POSSIBLE]

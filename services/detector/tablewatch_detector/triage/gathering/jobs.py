"""The jobs of one project and location that concern some tables. Query text is never read."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from google.cloud.bigquery import Client, Row

from tablewatch.budget import Budget
from tablewatch_detector.naming import SHARD_SUFFIX
from tablewatch_detector.triage.evidence import UNCOMMITTED, JobRef
from tablewatch_detector.warehouse.calls import FailedCall
from tablewatch_detector.warehouse.history.jobs import REACH
from tablewatch_detector.warehouse.history.windows import OVERLAP, JobReader, why_unreadable
from tablewatch_detector.warehouse.history.writes import JOBS_WITH_WRITES
from tablewatch_detector.warehouse.together import Region

MAX_UNSUCCESSFUL = 2000
_JOBS_KEPT = 24  # Jobs kept for each table and kind: before its window, in it, and unsuccessful.
_LEARNED_FROM = timedelta(days=35)

_COLUMNS = """\
job_id, parent_job_id, user_email, creation_time, IFNULL(applied_at, end_time) AS end_time,
    state, job_type, statement_type, destination, applied_at IS NOT NULL AS succeeded,
    error_result.reason AS reason, SUBSTR(error_result.message, 1, 2000) AS message, labels,
    referenced_tables, total_bytes_processed, dml_statistics"""

_WRITERS = """\
WITH windows AS (
  SELECT name, @starts[OFFSET(place)] AS window_start FROM UNNEST(@tables) AS name
  WITH OFFSET AS place
), jobs AS (
  SELECT {columns}, wrote
  FROM {jobs}
), named AS (
  SELECT *, IF(destination IN UNNEST(@tables), destination,
    REPLACE(REGEXP_REPLACE(destination, @shard_suffix, '*'), '.*', '.2*')) AS subject
  FROM jobs
  WHERE wrote OR NOT succeeded
), latest AS (
  SELECT named.*
  FROM named JOIN windows ON windows.name = named.subject
  WHERE succeeded OR end_time IS NULL OR end_time >= window_start
  QUALIFY ROW_NUMBER() OVER (
    PARTITION BY subject, succeeded, end_time >= window_start ORDER BY creation_time DESC) <= @kept
)
SELECT latest.*, script.labels AS script_labels
FROM latest
LEFT JOIN (SELECT job_id, labels FROM jobs WHERE statement_type = 'SCRIPT') AS script
  ON script.job_id = latest.parent_job_id"""

# A SELECT outside a script, with its result in a hidden dataset, writes no table.
_UNSUCCESSFUL = """\
SELECT {columns}
FROM {jobs}
WHERE (state != 'DONE' OR error_result IS NOT NULL)
  AND job_type != 'EXTRACT'
  AND NOT EXISTS (SELECT 1 FROM UNNEST(labels) AS label WHERE label.key = 'tablewatch')
  AND NOT IFNULL(statement_type = 'SELECT' AND parent_job_id IS NULL
    AND STARTS_WITH(target.dataset_id, '_'), FALSE)
ORDER BY creation_time DESC
LIMIT {most}"""


@dataclass(frozen=True, slots=True, kw_only=True)
class JobRow:
    """One row of job history."""

    ref: JobRef
    parent: str | None = None
    state: str = "DONE"
    statement: str | None = None
    reason: str | None = None
    message: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    destination: str | None = None
    referenced: tuple[str, ...] = ()
    bytes_read: int | None = None
    rows_written: int | None = None
    rows_deleted: int | None = None

    @property
    def succeeded(self) -> bool:
        """Whether it ended without an error and, if in a transaction, was committed."""
        return self.state == "DONE" and self.reason is None and self.message is None

    @property
    def run_id(self) -> str:
        """What the statements of one script share."""
        return self.parent or self.ref.id


@dataclass(frozen=True, slots=True)
class RegionJobs:
    """What was found since `start`."""

    start: datetime
    by_table: Mapping[str, list[JobRow]]
    """The jobs whose destination is each table."""
    unsuccessful: list[JobRow]
    """Jobs that failed or have not ended, whatever their destination; the latest first."""
    unsuccessful_problem: str | None = None


def read_region(
    client: Client,
    region: Region,
    windows: Mapping[str, datetime],
    max_bytes: int | None,
    now: datetime,
    budget: Budget,
) -> RegionJobs | FailedCall:
    """The tables' jobs, as far back as the byte cap and the time allow, then the failed jobs."""

    def text(sql: str) -> str:
        return sql.format(columns=_COLUMNS, jobs=JOBS_WITH_WRITES, most=MAX_UNSUCCESSFUL)

    opened = min(windows.values())
    values = {"tables": list(windows), "starts": list(windows.values()), "kept": _JOBS_KEPT}
    values["shard_suffix"] = f"{SHARD_SUFFIX}$"
    reader = JobReader(client, region, "triage", max_bytes, now, budget)
    found = reader.latest(text(_WRITERS), values, max(opened - _LEARNED_FROM, now - REACH))
    if isinstance(found, FailedCall):
        return found
    by_table, start = defaultdict(list), found[1]
    for row in found[0]:
        by_table[row["subject"]].append(_job(region, row))
    # This window lies within the one above, so it bills no more.
    rows = reader.window(text(_UNSUCCESSFUL), {}, max(start, opened - OVERLAP), now)
    if isinstance(rows, FailedCall):
        return RegionJobs(start, by_table, [], why_unread(region, rows))
    truncated = f"only the latest {MAX_UNSUCCESSFUL:,} failed jobs of {region[0]} were looked at"
    unsuccessful = [_job(region, row) for row in rows]
    return RegionJobs(
        start, by_table, unsuccessful, truncated if len(rows) >= MAX_UNSUCCESSFUL else None
    )


def why_unread(region: Region, failure: FailedCall) -> str:
    """What is missing, and what would fix it."""
    reason = why_unreadable(failure)
    return f"the job history of {region[0]} in {region[1]} cannot be read: {reason}"


def _job(region: Region, row: Row) -> JobRow:
    labels = [*(row.get("script_labels") or ()), *(row["labels"] or ())]
    counts = {key: count or 0 for key, count in (row["dml_statistics"] or {}).items()}
    # Other statements may carry the struct too, with nothing counted in it.
    counted = bool(counts) and row["statement_type"] in ("INSERT", "UPDATE", "DELETE", "MERGE")
    uncommitted = row["state"] == "DONE" and not (
        row["succeeded"] or row["reason"] or row["message"]
    )
    return JobRow(
        ref=JobRef(
            project=region[0],
            location=region[1],
            id=row["job_id"],
            user=row["user_email"],
            created=row["creation_time"],
            ended=row["end_time"],
        ),
        parent=row["parent_job_id"],
        state=row["state"],
        statement=row["statement_type"],
        reason=UNCOMMITTED if uncommitted else row["reason"],
        message=row["message"],
        labels={label["key"]: label["value"] for label in labels},
        destination=row["destination"],
        referenced=tuple(
            f"{each['project_id']}.{each['dataset_id']}.{each['table_id']}"
            for each in row["referenced_tables"] or ()
        ),
        bytes_read=row["total_bytes_processed"] if row["job_type"] == "QUERY" else None,
        rows_written=(
            counts["inserted_row_count"] + counts["updated_row_count"] if counted else None
        ),
        rows_deleted=counts["deleted_row_count"] if counted else None,
    )

"""Trial readings of the regional views: whether they work, and what scans would bill for them."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from google.cloud.bigquery import Client

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import job_config, query
from tablewatch.config import Config
from tablewatch_detector.warehouse.calls import FailedCall, attempt, regional
from tablewatch_detector.warehouse.history.windows import DAY, OVERLAP
from tablewatch_detector.warehouse.together import Region

_QUERY_SECONDS = 60.0
_JOB_READINGS = 2  # A scan reads job history for rhythms and again for lineage.

# Each reads the columns that a scan does, so as to bill what a scan would.
_STORAGE = """\
SELECT MAX(TO_JSON_STRING(STRUCT(table_schema, table_name, storage_last_modified_time,
  creation_time, total_rows, total_logical_bytes, deleted)))
FROM {view}"""
_JOBS = """\
SELECT MAX(TO_JSON_STRING(STRUCT(end_time, state, error_result, job_type, statement_type,
  user_email, labels, destination_table, referenced_tables, dml_statistics, job_id, parent_job_id,
  transaction_id)))
FROM {view}
WHERE creation_time >= @since"""


class QueryCosts:
    """Runs real queries, since a dry run may not notice that a view is off or closed to us."""

    def __init__(self, client: Client, config: Config, now: datetime) -> None:
        self._client, self._every, self._now = client, config.scan_every, now
        self._window = min(config.scan_every + OVERLAP, DAY)
        self.storage: list[int] = []
        """The bytes that each reading of TABLE_STORAGE billed."""
        self.jobs: list[int] = []
        """The same for job history."""

    def read_storage(self, region: Region) -> BaseException | None:
        """Read a region's TABLE_STORAGE, and return the error if there is one."""
        sql = _STORAGE.format(view=regional(*region, "TABLE_STORAGE"))
        return self._run(sql, {}, region, self.storage)

    def read_jobs(self, region: Region) -> BaseException | None:
        """Read as much job history as a scan does, up to a day, and return any error."""
        sql = _JOBS.format(view=regional(*region, "JOBS"))
        return self._run(sql, {"since": self._now - self._window}, region, self.jobs)

    def bytes_in(self, period: timedelta) -> int:
        """What the scans of such a period would bill, if each read what has been read so far."""
        windows = (self._every + OVERLAP) / self._window
        scan = sum(self.storage) + _JOB_READINGS * windows * sum(self.jobs)
        return round(scan * (period / self._every))

    def _run(
        self, sql: str, parameters: Mapping[str, object], region: Region, billed: list[int]
    ) -> BaseException | None:
        def run(text: str) -> None:
            job, budget = job_config("doctor", parameters), Budget(_QUERY_SECONDS)
            billed.append(query(self._client, text, job, budget, region[1]).bytes_billed())

        failure = attempt(run, sql)
        return failure.error if isinstance(failure, FailedCall) else None

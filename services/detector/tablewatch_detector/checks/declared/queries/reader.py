"""The checks' calls to BigQuery: priced first, capped, and with errors that leak no row."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from google.api_core import exceptions as api
from google.cloud import bigquery

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import dry_run, job_config, limits, query
from tablewatch.clients.cloud import CLOUD_ERRORS, ErrorKind, explain, kind_of, reasons
from tablewatch.errors import OutOfTime
from tablewatch.names import TableName
from tablewatch_detector.checks.declared.queries.plans import (
    ERROR_MARK,
    BadQuery,
    CannotRun,
    ErrorCalled,
    OverCap,
    ReadDenied,
    Row,
)
from tablewatch_detector.checks.declared.queries.spending import DailyByteBudget, billable, size

_PURPOSE = "check"
_LATE_START = 0.75  # A query is late if it starts with less than this share of the time left.
# These are about the caller or the service. Any other error of a running job may quote a row.
_WITHOUT_VALUES = (api.Forbidden, api.Unauthorized, api.NotFound, api.TooManyRequests)
_NOT_THE_QUERY = (
    ErrorKind.TRANSIENT,
    ErrorKind.RATE_LIMIT,
    ErrorKind.TIMEOUT,
    ErrorKind.API_DISABLED,
)
# A subquery in one condition can name a table that is gone or forbidden.
_REFUSALS: Mapping[ErrorKind, type[CannotRun]] = {
    ErrorKind.INVALID: BadQuery,
    ErrorKind.NOT_FOUND: BadQuery,
    ErrorKind.DENIED: ReadDenied,
    ErrorKind.NO_SCOPE: ReadDenied,
}


class CheckQueries:
    """Raises CannotRun for whatever BigQuery refuses, and OutOfTime when the budget is spent."""

    def __init__(self, client: bigquery.Client, budget: Budget) -> None:
        self._client, self._budget, self._total_seconds = client, budget, budget.remaining()
        self._tables: dict[TableName, bigquery.Table] = {}

    def table(self, name: TableName) -> bigquery.Table:
        """A table's columns and partitioning."""
        if name not in self._tables:
            reference = bigquery.DatasetReference(name.project, name.dataset).table(name.table)
            with self._translating_errors():
                self._tables[name] = self._client.get_table(reference, **limits(self._budget))
        return self._tables[name]

    def price(self, sql: str, parameters: Mapping[str, object], cap: int) -> tuple[int, int]:
        """The bytes that a query would bill and the number of tables it reads, from a dry run."""
        config = job_config(_PURPOSE, parameters, use_query_cache=False)
        with self._translating_errors():
            job = dry_run(self._client, sql, config, self._budget)
        tables = len(job.referenced_tables)
        estimate = billable(job.total_bytes_processed or 0, tables)
        if estimate > cap:
            # The estimate is left out: it grows with the table, and the finding would never settle.
            raise OverCap(f"it would bill more than its cap of {size(cap)} (max_bytes)", estimate)
        return estimate, tables

    def run(
        self, sql: str, parameters: Mapping[str, object], cap: int, byte_budget: DailyByteBudget
    ) -> tuple[list[Row], int]:
        """A query's rows, and the bytes that it billed."""
        estimate, tables = self.price(sql, parameters, cap)
        max_billed = min(cap, byte_budget.reserve(estimate))
        # A job that is cancelled, or whose answer is lost, may be billed in full.
        billed = estimate
        config = job_config(_PURPOSE, parameters, maximum_bytes_billed=max_billed)
        try:
            with self._translating_errors(running=True):
                try:
                    result = query(self._client, sql, config, self._budget)
                except (api.ClientError, api.InternalServerError, OutOfTime) as error:
                    if kind_of(error) is not ErrorKind.TIMEOUT:
                        billed = 0  # It failed or never began, and neither is billed.
                    raise
                if (processed := result.total_bytes_processed) is not None:
                    billed = billable(processed, tables) if processed else 0
                return [dict(row.items()) for row in result], billed
        finally:
            byte_budget.settle(estimate, billed)

    @contextmanager
    def _translating_errors(self, running: bool = False) -> Iterator[None]:
        late = self._budget.remaining() < self._total_seconds * _LATE_START
        try:
            yield
        except CLOUD_ERRORS as error:
            # A late query's timeout is not its own fault. The next scan runs it first.
            ran_out = late and kind_of(error) is ErrorKind.TIMEOUT
            if ran_out or self._budget.remaining() <= 0:
                raise OutOfTime("ran out of time before the check was done") from None
            # Not chained: a logged traceback would print BigQuery's own words.
            raise _cannot_run(error, running) from None


def _cannot_run(error: BaseException, running: bool) -> CannotRun:
    if isinstance(error, api.RetryError) and error.cause:
        error = error.cause
    if running and ERROR_MARK in (message := getattr(error, "message", "")):
        return ErrorCalled("the query called ERROR()", message.split(ERROR_MARK)[1])
    explanation, kind = explain(error), kind_of(error)
    if not isinstance(error, api.GoogleAPICallError) or kind in _NOT_THE_QUERY:
        return CannotRun(explanation)
    if kind is ErrorKind.OVER_CAP:
        return OverCap("it would bill more than max_bytes or checks_max_bytes_per_day allows")
    refusal = _REFUSALS.get(kind, CannotRun)
    if not running or isinstance(error, _WITHOUT_VALUES):
        return refusal(explanation)
    code = next(iter(reasons(error)), error.code)
    return refusal(
        f"the query failed as it ran ({code}); BigQuery's message may quote a row, "
        "so read it in the job history or set show_values",
        explanation,
    )

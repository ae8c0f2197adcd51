"""The BigQuery client, and calls that end within a handler's time."""

import os
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from datetime import UTC, date, datetime, timedelta
from itertools import chain, repeat
from typing import Any, TypedDict

from google.api_core import exceptions as api
from google.api_core.retry import Retry
from google.auth.credentials import AnonymousCredentials
from google.auth.transport.requests import AuthorizedSession
from google.cloud import bigquery
from google.cloud.bigquery.table import RowIterator
from requests.adapters import HTTPAdapter
from tenacity import (
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    stop_before_delay,
    wait_chain,
    wait_random,
)

from tablewatch.budget import Budget
from tablewatch.clients.cloud import (
    CLOUD_ERRORS,
    DRIVE_SCOPE,
    ErrorKind,
    credentials,
    explain,
    kind_of,
    reasons,
)
from tablewatch.errors import OutOfTime

Json = dict[str, Any]

_CONNECTIONS = 32
_PAGE_ROWS = 10_000  # A page's parsed JSON takes 250 bytes a cell.
_REQUEST_SECONDS = 60.0
_RETRY_SECONDS = 10.0
_QUERY_SECONDS = 180.0
_POLL_SECONDS = 10.0  # How long BigQuery may hold a request before it answers "still running".
_MARGIN_SECONDS = 5.0  # The least time by which an answer may come later than that.
_RERUN_PAUSES = (0.5, 2.0, 5.0)
# The job failed through no fault of its own, and only a new job can succeed. All are HTTP 400.
_RERUN_REASONS = {"jobBackendError", "jobInternalError", "jobRateLimitExceeded"}
# In this order, since a bool is an int and a datetime is a date.
_TYPES: Sequence[tuple[type, str]] = (
    (bool, "BOOL"),
    (int, "INT64"),
    (float, "FLOAT64"),
    (datetime, "TIMESTAMP"),
    (date, "DATE"),
    (str, "STRING"),
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SCALARS: Mapping[str, Callable[[str], object]] = {
    "STRING": str,
    "INTEGER": int,
    "BOOLEAN": lambda text: text.lower() == "true",
    "TIMESTAMP": lambda text: _EPOCH + timedelta(microseconds=int(text)),
}


class Limits(TypedDict):
    """The `retry` and `timeout` arguments that the client's methods take."""

    retry: Retry
    timeout: float


def connect(project: str) -> bigquery.Client:
    """A client whose jobs are billed to `project`, with connections enough for concurrent calls."""
    options = None
    if host := os.environ.get("BIGQUERY_EMULATOR_HOST"):
        options = {"api_endpoint": host.rstrip("/") if "://" in host else f"http://{host}"}
    # BigQuery reads a table on Google Sheets with the caller's token.
    identity = AnonymousCredentials() if host else credentials(DRIVE_SCOPE)
    session = AuthorizedSession(identity)
    for scheme in ("https://", "http://"):
        session.mount(scheme, HTTPAdapter(pool_maxsize=_CONNECTIONS))
    return bigquery.Client(project, identity, _http=session, client_options=options)


def limits(budget: Budget) -> Limits:
    """Limits for one API call. The client's own are no timeout and ten minutes of retries."""
    timeout = budget.timeout(_REQUEST_SECONDS)
    retry = bigquery.DEFAULT_RETRY.with_timeout(min(_RETRY_SECONDS, timeout))
    return {"retry": retry.with_delay(initial=0.25, maximum=4.0), "timeout": timeout}


def job_config(
    purpose: str, parameters: Mapping[str, object] | None = None, **settings: Any
) -> bigquery.QueryJobConfig:
    """A job's settings: labelled `tablewatch: purpose`, with values as named parameters."""
    return bigquery.QueryJobConfig(
        labels={"tablewatch": purpose},
        query_parameters=[_parameter(name, value) for name, value in (parameters or {}).items()],
        **settings,
    )


class JobLost(api.GoogleAPIError):
    """A job started but its outcome is unknown. Its cancellation was requested."""


class QueryRows(RowIterator):
    """A finished query's rows. Later pages are fetched as they are read, which can fail too."""

    def __init__(self, client: bigquery.Client, answer: Json, budget: Budget) -> None:
        job, fields = answer.get("jobReference", {}), answer.get("schema", {}).get("fields", ())

        def count(name: str) -> int | None:
            return None if answer.get(name) is None else int(answer[name])

        def fetch(**request: Any) -> Json:
            return _request(client, budget, **request)

        super().__init__(
            client,
            fetch,
            f"/projects/{client.project}/queries/{job.get('jobId')}",
            [bigquery.SchemaField.from_api_repr(field) for field in fields],
            extra_params=_page_options(job.get("location")),
            first_page_response=answer,
            total_rows=count("totalRows"),
            project=client.project,
            location=job.get("location"),
            job_id=job.get("jobId"),
            num_dml_affected_rows=count("numDmlAffectedRows"),
            total_bytes_processed=count("totalBytesProcessed"),
        )
        self._billed, self._budget = answer.get("totalBytesBilled"), budget

    def __iter__(self) -> Iterator[bigquery.Row]:
        columns = {field.name: index for index, field in enumerate(self.schema)}
        return map(bigquery.Row, self.tuples(), repeat(columns))

    def tuples(self) -> Iterator[tuple[Any, ...]]:
        """Each row's values, without the columns' names."""
        schema = self.schema
        if any(f.field_type not in _SCALARS or f.mode == "REPEATED" for f in schema):
            return (row[:] for page in self.pages for row in page)
        # The client's own reader inspects the schema anew for every cell.
        parsers = [_SCALARS[field.field_type] for field in schema]
        return chain.from_iterable(_parse(page.raw_page, parsers) for page in self.pages)

    def bytes_billed(self) -> int:
        """What the job billed. For a job that had to be polled, this takes one more request."""
        if self._billed is None:
            job = self.client.get_job(self.job_id, location=self.location, **limits(self._budget))
            self._billed = job.total_bytes_billed or 0
        return int(self._billed)


def _parse(page: Json, parsers: Sequence[Callable[[str], object]]) -> Iterator[tuple[Any, ...]]:
    """A page's rows of scalars, converted a column at a time. The page is emptied."""
    rows = [row["f"] for row in page.get("rows", ())]
    columns = [
        [None if (text := cells[index]["v"]) is None else parse(text) for cells in rows]
        for index, parse in enumerate(parsers)
    ]
    page.get("rows", []).clear()
    return zip(*columns, strict=True)


def query(
    client: bigquery.Client,
    sql: str,
    config: bigquery.QueryJobConfig,
    budget: Budget,
    location: str | None = None,
    *,
    rerun: bool = True,
) -> QueryRows:
    """Run a query and wait for its rows. One that takes too long is cancelled: TimeoutError.

    A job that fails through BigQuery's fault is run again. Pass `rerun=False` for a statement
    that must not be applied twice.
    """
    settings = config.to_api_repr()
    body = settings.pop("query") | settings
    body |= {"query": sql, "useLegacySql": False, "maxResults": _PAGE_ROWS}
    body["formatOptions"] = {"useInt64Timestamp": True}
    if location:
        body["location"] = location
    retrying = Retrying(
        retry=retry_if_exception(lambda error: rerun and bool(_RERUN_REASONS & {*reasons(error)})),
        wait=wait_chain(*(wait_random(pause / 2, pause) for pause in _RERUN_PAUSES)),
        stop=stop_after_attempt(len(_RERUN_PAUSES) + 1) | stop_before_delay(budget.remaining()),
        reraise=True,
    )
    return QueryRows(client, retrying(_run_job, client, body, budget, rerun), budget)


def dry_run(
    client: bigquery.Client,
    sql: str,
    config: bigquery.QueryJobConfig,
    budget: Budget,
    location: str | None = None,
) -> bigquery.QueryJob:
    """Have BigQuery check a statement and estimate its bytes, for free and to no effect."""
    config = deepcopy(config)
    config.dry_run = True
    call = limits(budget)
    retry = call["retry"].with_predicate(
        lambda error: kind_of(error) in (ErrorKind.TRANSIENT, ErrorKind.RATE_LIMIT)
    )
    return client.query(
        sql, config, location=location, retry=retry, timeout=call["timeout"], job_retry=None
    )


def _run_job(client: bigquery.Client, body: Json, budget: Budget, rerun: bool) -> Json:
    """Start one job and poll it until its first page of rows comes.

    The client's `query_and_wait` allows a "still running" answer only 250 ms to arrive, gives
    each poll two minutes or more, and drops the rows of a result that lacks `totalRows`.
    """
    seconds = budget.timeout(_QUERY_SECONDS)
    wait = budget.share(seconds / max(seconds, budget.remaining()))
    # The job's timeout stops it even if this process dies, or never learns the job's id.
    body = body | {"jobTimeoutMs": str(max(1000, round(seconds * 1000)))}
    body |= {"timeoutMs": _poll_millis(wait), "requestId": str(uuid.uuid4())}

    def renew_id(error: Exception) -> None:
        # A request is resent under its id, so that it starts no second job. But that could also
        # bring back the same job's rate limit.
        if rerun and kind_of(error) is ErrorKind.RATE_LIMIT:
            body["requestId"] = str(uuid.uuid4())

    path = f"/projects/{client.project}/queries"
    answer = _request(client, wait, renew_id, method="POST", path=path, data=body)
    if answer.get("jobComplete"):
        return answer
    job = answer["jobReference"]
    asked = _page_options(job.get("location"))
    try:
        while not answer.get("jobComplete"):
            asked["timeoutMs"] = _poll_millis(wait)
            answer = _request(
                client, wait, method="GET", path=f"{path}/{job['jobId']}", query_params=asked
            )
    except BaseException as error:
        failed = _cancel(client, job)
        if isinstance(error, OutOfTime):
            raise TimeoutError(f"the query did not finish in {seconds:.0f} s") from None
        if isinstance(error, api.GoogleAPIError) and not failed:
            raise JobLost(f"lost track of the query: {explain(error)}") from error
        raise
    return answer


def _page_options(location: str | None) -> Json:
    options: Json = {"formatOptions.useInt64Timestamp": True, "maxResults": _PAGE_ROWS}
    return options | ({"location": location} if location else {})


def _poll_millis(wait: Budget) -> int:
    return max(1, round(min(_POLL_SECONDS, wait.remaining()) * 1000))


def _request(
    client: bigquery.Client,
    budget: Budget,
    on_error: Callable[[Exception], None] | None = None,
    **request: Any,
) -> Json:
    """One REST call, with the client's retries. Its answer may come a little after the budget."""
    call = limits(budget)
    timeout = call["timeout"] + _MARGIN_SECONDS
    # The only private part of the client in use. No public method sets a request's own timeout
    # apart from BigQuery's: `query_and_wait` ties them, and `QueryJob.result` waits two minutes.
    send = call["retry"](client._connection.api_request, on_error=on_error)
    answer: Json = send(timeout=timeout, **request)
    return answer


def _cancel(client: bigquery.Client, job: Json) -> bool:
    """Ask a job to stop, even when the budget is spent, and say whether it has failed already."""
    with suppress(*CLOUD_ERRORS):
        call = limits(Budget(_MARGIN_SECONDS))
        found = client.cancel_job(job["jobId"], location=job.get("location"), **call)
        return found.error_result is not None
    return False


def _parameter(
    name: str, value: Any
) -> bigquery.ScalarQueryParameter | bigquery.ArrayQueryParameter:
    if isinstance(value, list | tuple):
        types = {_type_of(name, each) for each in value} or {"STRING"}
        if len(types) > 1:
            raise TypeError(f"the query parameter @{name} mixes {' and '.join(sorted(types))}")
        return bigquery.ArrayQueryParameter(name, types.pop(), list(value))
    return bigquery.ScalarQueryParameter(name, _type_of(name, value), value)


def _type_of(parameter: str, value: object) -> str:
    """None has no type, and BigQuery's manual allows no NULL parameter: write it in the SQL."""
    for kind, name in _TYPES:
        if isinstance(value, kind):
            return name
    raise TypeError(f"the query parameter @{parameter} cannot hold a {type(value).__name__}")

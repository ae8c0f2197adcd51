"""Failures and delays that a test can inject."""

import re
import threading
from dataclasses import dataclass, field

from tablewatch_sandbox.bigquery.errors import BigQueryError
from tablewatch_sandbox.bigquery.jobs import Job

_USUAL = {
    400: ("invalid", "Invalid request."),
    401: ("authError", "Request had invalid authentication credentials."),
    403: (
        "rateLimitExceeded",
        "Exceeded rate limits: too many api requests per user per method for this user_method.",
    ),
    404: ("notFound", "Not found."),
    429: ("rateLimitExceeded", "Exceeded rate limits."),
    500: ("internalError", "An internal error occurred and the request could not be completed."),
}
_OTHERWISE = ("backendError", "The service is currently unavailable.")


@dataclass
class Fault:
    """What happens to matching requests: an error, a lost answer, or an empty success."""

    method: str
    path: str
    body: str
    times: int | None
    error: BigQueryError | None
    hits: int = 0
    ignored: bool = False


@dataclass
class SlowJob:
    """A job that runs for so many seconds before its first statement, unless it is stopped."""

    job: Job
    seconds: float
    stop: threading.Event = field(default_factory=threading.Event)


class Faults:
    """The faults in force. `path` and `body` are regular expressions to search a request for."""

    def __init__(self) -> None:
        self.request_latency = 0.0
        self.statement_latency = 0.0
        self.reply_delay = 0.4
        """How long after the asked `timeoutMs` a "still running" answer comes."""
        self.omit_cached_row_count = False
        """Whether a cached result of several pages lacks `totalRows`, as BigQuery's can. Google's
        client then returns no rows."""
        self.slow_jobs: dict[tuple[str, str], SlowJob] = {}
        self._slow: dict[str, float] = {}
        self._faults: list[Fault] = []
        self._lock = threading.Lock()

    def fail(
        self,
        status: int = 503,
        *,
        method: str = "",
        path: str = "",
        body: str = "",
        times: int | None = 1,
        reason: str | None = None,
        message: str | None = None,
    ) -> Fault:
        """Refuse matching requests, to no effect. `times=None` lasts until `clear`."""
        usual = _USUAL.get(status, _OTHERWISE)
        error = BigQueryError(status, reason or usual[0], message or usual[1])
        return self._add(Fault(method, path, body, times, error))

    def hang_up(
        self, *, method: str = "", path: str = "", body: str = "", times: int | None = 1
    ) -> Fault:
        """Apply matching requests, then close the connection without an answer."""
        return self._add(Fault(method, path, body, times, None))

    def ignore(self, *, body: str, times: int | None = 1) -> Fault:
        """Report matching queries as done, and run none of them."""
        return self._add(Fault("POST", "/queries$", body, times, None, ignored=True))

    def slow(self, seconds: float, *, sql: str = "") -> None:
        """Make matching queries sent to jobs.query take so long, until cleared."""
        self._slow[sql] = seconds

    def slow_down(self, job: Job) -> SlowJob | None:
        """Add the job to `slow_jobs` if a call of `slow` matches it."""
        for sql, seconds in list(self._slow.items()):
            if re.search(sql, job.query["query"]):
                return self.slow_jobs.setdefault((job.project, job.id), SlowJob(job, seconds))
        return None

    def clear(self) -> None:
        """End all faults and latency."""
        with self._lock:
            self._faults.clear()
            self._slow.clear()
            self.request_latency = self.statement_latency = 0.0

    def strike(self, method: str, path: str, body: bytes) -> Fault | None:
        """Return the fault that matches this request, and use up one of its times."""
        with self._lock:
            for fault in self._faults:
                if (
                    fault.hits != fault.times
                    and fault.method in ("", method)
                    and re.search(fault.path, path)
                    and re.search(fault.body.encode(), body)
                ):
                    fault.hits += 1
                    return fault
        return None

    def _add(self, fault: Fault) -> Fault:
        with self._lock:
            self._faults.append(fault)
        return fault

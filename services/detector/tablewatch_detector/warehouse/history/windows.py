"""Reading INFORMATION_SCHEMA.JOBS in windows of time that fit a byte cap and a deadline.

BigQuery estimates this view at terabytes in any project, and tests `maximum_bytes_billed` against
the estimate. So no query carries that limit: a window is sized by what the one before it billed.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from google.cloud.bigquery import Client, Row

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import job_config, query
from tablewatch.clients.cloud import ErrorKind, reasons
from tablewatch.errors import OutOfTime, TablewatchError
from tablewatch_detector.state.detector import JobProgress
from tablewatch_detector.warehouse.calls import FailedCall, attempt, regional
from tablewatch_detector.warehouse.together import ProjectQuery, Region, run_together

OVERLAP = timedelta(hours=6)
"""Jobs are found by when they were created, and may end this much later."""
DAY = timedelta(days=1)

_GROWTH = 8  # How much longer each window may be than the last, whose cost may be untypical.
_SHRINKAGE = 4
_MIN_BILLED = 10 * 2**20
_COST_KEPT = timedelta(days=7)
_TOO_LARGE = {"resourcesExceeded", "responseTooLarge"}


class OverByteCap(TablewatchError):
    """Even the shortest useful window would bill more than the cap."""


@dataclass(frozen=True, slots=True)
class JobWindows:
    """The rows of one reading, and what to remember for the next."""

    recent: list[Row]
    """From the contiguous windows that end now."""
    earlier: list[Row]
    """From the past that earlier readings had left unread."""
    failure: FailedCall | None
    """Why nothing was read."""


class JobReader:
    """One reading of one region's jobs, whose queries together aim to bill at most `max_bytes`.

    A statement names the view as `{view}`, and bounds `creation_time` by `@since` and `@until`.
    """

    def __init__(
        self,
        client: Client,
        region: Region,
        purpose: str,
        max_bytes: int | None,
        now: datetime,
        budget: Budget,
        progress: JobProgress | None = None,
    ) -> None:
        self._client, self._region, self._purpose = client, region, purpose
        self._max_bytes, self._now, self._budget = max_bytes, now, budget
        self.progress = progress or JobProgress()
        if self.progress.measured_at and now - self.progress.measured_at > _COST_KEPT:
            self.progress = replace(self.progress, bytes_per_day=None, measured_at=None)
        self.billed = 0
        self._shared: list[Row] | None = None
        self._widest = DAY if self.progress.bytes_per_day is None else _GROWTH * DAY

    def catch_up(
        self, sql: str, values: Mapping[str, object], oldest: datetime, last: datetime | None
    ) -> JobWindows:
        """Read back to `last`, the time of the previous reading, and then on towards `oldest`."""
        if self._shared is not None:
            rows, self._shared = self._shared, None
            return JobWindows(rows, [], None)
        start = max(last - OVERLAP, oldest) if last else oldest
        if not self.affords(min(self._now - start, DAY)):
            reason = "even one day of it would bill more than `job_history_max_bytes`"
            return JobWindows([], [], FailedCall(OverByteCap(reason)))
        recent, reached, failure = self._backwards(sql, values, start, self._now)
        if failure and reached == self._now:
            return JobWindows([], [], failure)
        earlier: list[Row] = []
        unread = self.progress.unread_before
        if last is None or reached > last:
            unread = reached
        elif unread and not failure:
            earlier, unread, _ = self._backwards(sql, values, oldest, unread)
        self.progress = replace(self.progress, unread_before=unread)
        if unread is None or unread <= oldest:
            self.progress = replace(self.progress, unread_before=None, longest_seconds=None)
        return JobWindows(recent, earlier, None)

    def routine_window(self, last: datetime | None) -> tuple[datetime, int] | None:
        """The start and likely bytes of the one short window that is left to read, if that is all.

        None if the reading may take several windows, or its cost must be measured again.
        """
        cost, progress = self.progress.bytes_per_day, self.progress
        if last is None or cost is None or progress.unread_before or progress.longest_seconds:
            return None
        span = self._now - (start := last - OVERLAP)
        if not timedelta(0) < span <= 2 * DAY or not self.affords(span):
            return None
        return start, max(_MIN_BILLED, round(cost * (span / DAY)))

    def take(self, rows: list[Row], billed: int, as_expected: bool) -> None:
        """Have `catch_up` answer with these rows, which a shared job has read."""
        self._shared, self.billed = rows, billed
        if not as_expected:  # A job of its own will tell whose history has grown.
            self.progress = replace(self.progress, bytes_per_day=None, measured_at=None)

    def latest(
        self, sql: str, values: Mapping[str, object], oldest: datetime
    ) -> tuple[list[Row], datetime] | FailedCall:
        """The rows of the longest single window that ends now, and its start."""
        wanted, found = self._now - oldest, None
        span = min(wanted, DAY) if self.progress.bytes_per_day is None else self._fitting(wanted)
        span = max(span, min(wanted, OVERLAP))
        while True:
            rows = self.window(sql, values, self._now - span, self._now)
            if not isinstance(rows, FailedCall):
                found = rows, self._now - span
            elif not self._shortened(rows, span):
                return found or rows
            span = self._fitting(wanted)
            if found and self._now - span >= found[1]:
                return found

    def window(
        self, sql: str, values: Mapping[str, object], start: datetime, end: datetime
    ) -> list[Row] | FailedCall:
        """One query. It reaches past `end`, so that a script is seen whole in some window."""

        def run(text: str) -> list[Row]:
            job = job_config(self._purpose, {**values, "since": start, "until": end + OVERLAP})
            # Some time is kept back, for a shorter window if this one takes too long.
            rows = query(self._client, text, job, self._budget.share(0.7), self._region[1])
            # Under a reservation no bytes are billed, so those processed are counted.
            billed = rows.bytes_billed() or rows.total_bytes_processed or 0
            self.billed += billed
            days = max(min(end + OVERLAP, self._now) - start, OVERLAP) / DAY
            cost = round(billed / days)
            self.progress = replace(self.progress, bytes_per_day=cost, measured_at=self._now)
            return list(rows)

        return attempt(run, sql.replace("{view}", regional(*self._region, "JOBS")))

    def affords(self, span: timedelta) -> bool:
        """Whether what is left of the cap should pay for a window of this length."""
        return self._affordable(span) >= span

    def _backwards(
        self, sql: str, values: Mapping[str, object], start: datetime, end: datetime
    ) -> tuple[list[Row], datetime, FailedCall | None]:
        """Window after window, newest first: their rows, how far they got, and any failure."""
        rows: list[Row] = []
        while end > start:
            beyond = min(OVERLAP, self._now - end)
            wanted = min(end - start, self._widest)
            span = min(wanted, self._affordable(wanted + beyond) - beyond)
            if self.billed and (span < min(wanted, DAY) or self._budget.used() > 0.75):
                break
            span = min(span, self._longest(span))
            found = self.window(sql, values, end - span, end)
            if not isinstance(found, FailedCall):
                rows += found
                end, self._widest = end - span, max(self._widest, _GROWTH * span)
            elif not self._shortened(found, span):
                return rows, end, found
        return rows, end, None

    def _fitting(self, span: timedelta) -> timedelta:
        return min(self._affordable(span), self._longest(span))

    def _affordable(self, span: timedelta) -> timedelta:
        if self._max_bytes is None or not self.progress.bytes_per_day:
            return span
        days = max(0, self._max_bytes - self.billed) / self.progress.bytes_per_day
        return span if days >= span / DAY else days * DAY

    def _longest(self, otherwise: timedelta) -> timedelta:
        seconds = self.progress.longest_seconds
        return timedelta(seconds=seconds) if seconds else otherwise

    def _shortened(self, failure: FailedCall, span: timedelta) -> bool:
        """Shorten later windows if this one was too slow or too large, and say whether it was."""
        too_large = not _TOO_LARGE.isdisjoint(reasons(failure.error))
        if not (too_large or failure.kind is ErrorKind.TIMEOUT) or span <= OVERLAP:
            return False
        if isinstance(failure.error, OutOfTime):  # The scan's time is up, whatever the window.
            return False
        shorter = max(span / _SHRINKAGE, OVERLAP)
        self.progress = replace(self.progress, longest_seconds=int(shorter.total_seconds()))
        return True


def share_routine_windows(
    client: Client,
    purpose: str,
    readers: Mapping[Region, JobReader],
    sql: str,
    values: Callable[[Region], Mapping[str, object]],
    last: Callable[[Region], datetime | None],
    now: datetime,
    budget: Budget,
) -> None:
    """Read in one job for each location what these readers' `catch_up` would read one by one."""
    windows = {
        region: window
        for region, reader in readers.items()
        if (window := reader.routine_window(last(region)))
    }
    queries = {
        region: ProjectQuery(
            sql.replace("{view}", regional(*region, "JOBS")),
            {**values(region), "since": start, "until": now + OVERLAP},
        )
        for region, (start, _) in windows.items()
    }
    for job in run_together(client, purpose, queries, budget):
        expected = sum(windows[region][1] for region in job.rows)
        for region, rows in job.rows.items():
            share = job.billed * windows[region][1] // expected
            named = [Row(values, job.columns) for values in rows]
            readers[region].take(named, share, job.billed <= 2 * expected)


def why_unreadable(failure: FailedCall) -> str:
    """Why job history could not be read, with the role that it needs if that is the cause."""
    if isinstance(failure.error, OverByteCap):
        return str(failure.error)
    return failure.reason("bigquery.jobs.listAll", "roles/bigquery.resourceViewer")

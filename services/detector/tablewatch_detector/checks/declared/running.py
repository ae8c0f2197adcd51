"""Running the checks that are due, and judging what they read."""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial

from google.cloud import bigquery

from tablewatch.budget import Budget
from tablewatch.config import Config
from tablewatch.errors import OutOfTime, TablewatchError
from tablewatch.messages.findings import Status
from tablewatch.text import cut, one_line
from tablewatch_detector.checks.declared.check import (
    Days,
    Key,
    KnownTable,
    ResolvedCheck,
    checks_of,
)
from tablewatch_detector.checks.declared.queries.plans import CannotRun
from tablewatch_detector.checks.declared.queries.reader import CheckQueries
from tablewatch_detector.checks.declared.queries.reading import (
    THREADS,
    CheckReading,
    Run,
    batches,
    read,
)
from tablewatch_detector.checks.declared.queries.spending import DailyByteBudget
from tablewatch_detector.checks.declared.schedule import is_due, last_writes
from tablewatch_detector.checks.declared.verdicts import (
    CheckFailure,
    CheckResult,
    last_result,
    not_run,
)
from tablewatch_detector.unexpected import unexpected

_MAX_WAIT = timedelta(hours=6)
_NEVER = datetime.min.replace(tzinfo=UTC)
_SAMPLE_ROWS = 5
_SAMPLE_BYTES = 400
_REASON_BYTES = 1000


def run_due_checks(
    client: bigquery.Client,
    config: Config,
    verdicts: Mapping[Key, CheckResult],
    byte_budget: DailyByteBudget,
    known: Mapping[str, KnownTable],
    now: datetime,
    budget: Budget,
    force: bool = False,
) -> dict[Key, CheckResult]:
    """Run what is due, or with `force` everything; return all verdicts."""
    checks = checks_of(config)
    last = {check.key: last_result(check, verdicts) for check in checks}
    due = [check for check in checks if force or is_due(check, last[check.key], known, now)]
    if not due:
        return last
    # The longest unchecked go first, so that a short budget does not starve the same ones.
    due.sort(key=lambda check: last[check.key].ran_at or _NEVER)
    reader = CheckQueries(client, budget)
    runner = _Runner(reader, partial(reader.run, byte_budget=byte_budget), last, known, now, force)
    with ThreadPoolExecutor(THREADS) as pool:
        new = {
            each.key: each for batch in pool.map(runner.run_batch, batches(due)) for each in batch
        }
    return last | new


@dataclass(frozen=True, slots=True)
class _Runner:
    reader: CheckQueries
    run: Run
    last: Mapping[Key, CheckResult]
    known: Mapping[str, KnownTable]
    now: datetime
    force: bool

    def run_batch(self, batch: Sequence[ResolvedCheck]) -> list[CheckResult]:
        days = batch[0].days(self.now)
        try:
            return [self._judge(each, days) for each in read(batch, days, self.reader, self.run)]
        except OutOfTime:
            return [self._postponed(self.last[check.key]) for check in batch]
        except Exception as error:
            if len(batch) > 1 and not isinstance(error, TablewatchError):
                return [result for check in batch for result in self.run_batch([check])]
            failed = CannotRun(unexpected(error, batch[0].key[0], from_rows=True))
            return [self._judge(CheckReading(batch[0], errors={None: failed}), days)]

    def _postponed(self, last: CheckResult) -> CheckResult:
        since = last.waiting_since or self.now
        if not self.force and self.now - since < _MAX_WAIT:
            return replace(last, waiting_since=since)
        # Whoever asked for a check now, or has waited this long, must not get an old pass.
        return replace(
            last,
            status=Status.UNKNOWN,
            reason="could not run: there was no time left for it",
            evidence=None,
            failing_count=0,
            accepted=False,
            waiting_since=since,
            blind_since=last.blind_since or since,
        )

    def _judge(self, reading: CheckReading, days: Days | None) -> CheckResult:
        check, problem = reading.check, reading.problem
        last, during = self.last[check.key], f" (window: {days})" if days else ""
        expected = reading.plan.expected if reading.plan else None
        evidence, accepted, failure = None, False, last.failure
        if reading.failing:
            status, evidence = Status.FAILING, reading.evidence + self._sample(reading)
            reason = reading.fault + during + (f"; could not check {problem}" if problem else "")
            failure = _extended_failure(failure, check, days, self.now)
        elif problem:
            status, reason = Status.UNKNOWN, f"could not run: {problem}"
        else:
            not_fixed = self._why_not_fixed(reading, failure, days) if failure else None
            status, reason = (
                Status.OK,
                f"{expected}{during}" + (f"; {not_fixed}" if not_fixed else ""),
            )
            # `accepted` stays set, in case the findings that first carried it are lost.
            accepted, failure = bool(not_fixed) or (failure is None and last.accepted), None
        return replace(
            not_run(check, None),
            status=status,
            reason=cut(one_line(reason), _REASON_BYTES),
            expected=expected and cut(f"expected {expected}", _REASON_BYTES),
            evidence=evidence,
            failing_count=reading.failing,
            accepted=accepted,
            ran_at=self.now,
            last_writes=last_writes(check, self.known),
            bytes_billed=reading.bytes_billed,
            caps=check.caps,
            failure=failure,
            blind_since=(last.blind_since or self.now) if problem else None,
        )

    def _why_not_fixed(
        self, reading: CheckReading, failure: CheckFailure, days: Days | None
    ) -> str | None:
        """Why this pass does not show that the failure was fixed; None if it does."""
        if failure.declaration != reading.check.declaration:
            return "the check was changed while it was failing"
        if failure.days is None or failure.days == days:
            return None
        [again] = read([reading.check], Days(*failure.days), self.reader, self.run)
        reading.bytes_billed += again.bytes_billed
        if again.failing:
            return f"what failed has left the window unrepaired: {again.fault}"
        return "the days that failed could not be checked again" if again.problem else None

    def _sample(self, reading: CheckReading) -> str:
        """A few failing rows as SQL comments, for a user who opted in."""
        if reading.error_call or not reading.check.show_values:
            return ""
        texts = [json.dumps(day, default=str) for day in reading.days[:_SAMPLE_ROWS]]
        if not texts:
            sql = (
                "SELECT TO_JSON_STRING(failing_row) AS shown\n"
                f"FROM (\n{reading.evidence}\n) AS failing_row\nLIMIT {_SAMPLE_ROWS}"
            )
            try:
                rows, billed = self.run(sql, {}, reading.check.max_bytes)
            except (CannotRun, OutOfTime) as error:
                return f"\n-- No sample: {one_line(str(error))}"
            reading.bytes_billed += billed
            texts = sorted(row["shown"] for row in rows)
        return "".join(f"\n-- {cut(one_line(text), _SAMPLE_BYTES)}" for text in texts)


def _extended_failure(
    failure: CheckFailure | None, check: ResolvedCheck, days: Days | None, now: datetime
) -> CheckFailure:
    if days and failure and failure.days and failure.declaration == check.declaration:
        days = Days(min(failure.days[0], days.first), days.last)
    return CheckFailure(failure.since if failure else now, check.declaration, days and (*days,))

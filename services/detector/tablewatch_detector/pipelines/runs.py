"""The stored runs: the failed ones, the tests, and when each pipeline and action last succeeded.

Whether a failure is open is always computed from the successes, so the order in which messages
come, and how often, makes no difference.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Self

from tablewatch.budget import Budget
from tablewatch.messages.findings import PIPELINE, Event
from tablewatch.state import Change, Rows, Select, Store
from tablewatch_detector.pipelines.outcomes import ProjectListing, RunOutcome, RunResult, RunStep
from tablewatch_detector.pipelines.stored.rows import (
    FAILURES,
    SUCCESSES,
    TESTS,
    FailedRun,
    LastSuccess,
    StoredTest,
)
from tablewatch_detector.pipelines.stored.successes import (
    ACCEPTED,
    RETIRED,
    Endings,
    Key,
    is_job,
    scopes_of,
    successes_of,
)

REMEMBERED = timedelta(days=35)
"""How long ended failures and successes are kept: longer than Pub/Sub can delay a message."""
_LATEST_KEPT = 5  # How many repeats of one failure are kept, besides the first.


@dataclass(frozen=True, slots=True)
class Runs:
    """The whole state as one value; `Runs()` is empty."""

    failures: Mapping[Key, FailedRun] = field(default_factory=dict)
    successes: Mapping[Key, LastSuccess] = field(default_factory=dict)
    tests: Mapping[Key, StoredTest] = field(default_factory=dict)

    @classmethod
    def load(cls, store: Store, budget: Budget) -> Self:
        """The stored rows, in one read."""
        return cls.of(store.read([Select(FAILURES), Select(SUCCESSES), Select(TESTS)], budget))

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """Build it from stored rows."""
        return cls(
            {(row.scope, row.run_id): row for row in rows[FAILURES]},
            {(row.scope, row.action): row for row in rows[SUCCESSES]},
            {(row.scope, row.action): row for row in rows.by_table.get(TESTS, ())},
        )

    def changes_from(self, stored: "Runs") -> list[Change[Any]]:
        """The row changes that turn `stored` into this."""
        return [
            Change.between(FAILURES, stored.failures, self.failures),
            Change.between(SUCCESSES, stored.successes, self.successes),
            Change.between(TESTS, stored.tests, self.tests),
        ]

    @property
    def endings(self) -> Endings:
        """Answers whether and how each failure has ended."""
        return Endings(self.successes)

    def record(self, outcome: RunOutcome, now: datetime, error_text: bool = True) -> Self:
        """Add an outcome. One so old that its fix may have been forgotten changes nothing."""
        return self.record_all([outcome], now, error_text)

    def record_all(
        self, outcomes: Iterable[RunOutcome], now: datetime, error_text: bool = True
    ) -> Self:
        """Add several outcomes, copying the state only once."""
        failures, successes, tests = dict(self.failures), dict(self.successes), dict(self.tests)
        runs = type(self)(failures, successes, tests)
        for outcome in outcomes:
            if outcome.at < now - REMEMBERED:
                continue
            if outcome.listing:
                _add(successes, list(runs._retired(outcome, outcome.listing)))
            if outcome.result is RunResult.CANCELLED:
                continue
            known = failures.get(key := (outcome.scope, outcome.run_id))
            if outcome.result is RunResult.FAILED:
                failure = FailedRun.of(outcome)
                failure = failure if error_text else failure.without_errors()
                failures[key] = known.merged(failure) if known else failure
            elif known and is_job(outcome.subject):
                # Spark sends COMPLETE after FAIL, and may name its outputs only then.
                failures[key] = replace(
                    known, tables=tuple(sorted({*known.tables, *outcome.tables}))
                )
                continue
            _add(successes, successes_of(outcome))
            for step in outcome.actions:
                if step.test and step.result is not RunResult.CANCELLED:
                    result = StoredTest.of(step, outcome, error_text)
                    tests[outcome.scope, step.key] = runs._with_result(result)
        return runs

    def accept(self, subject: str, at: datetime, checks: Collection[str] = ()) -> Self:
        """Accept the failures before `at` of a pipeline, or of the tests on a table.

        `checks` narrows that to some tests, or to the pipeline's own failure.
        """
        own = not checks or PIPELINE in checks
        as_steps = self.tests_in_runs() if own else set()
        tests = [
            LastSuccess(test.scope, f"{ACCEPTED} {test.action}", at)
            for key, test in self.tests.items()
            if subject in (test.table, test.subject) and test.step.test and test.failed_at
            if not checks or test.step.test.check in checks or key in as_steps
        ]
        return self._with([*tests, *([LastSuccess(subject, ACCEPTED, at)] if own else [])])

    def tests_in_runs(self) -> set[Key]:
        """The failing tests that an earlier release stored as steps of a failed pipeline run."""
        runs = filter(self.is_open, self.failures.values())
        steps = {(run.scope, step.key) for run in runs for step in self.outstanding(run)}
        return {key for key, row in self.tests.items() if steps & {key, (row.scope, row.step.name)}}

    def succeeded(self, scope: str, action: str, after: datetime) -> bool:
        """Whether the action has succeeded after that time."""
        success = self.successes.get((scope, action))
        return success is not None and success.succeeded_at > after

    def outstanding(self, failure: FailedRun) -> list[RunStep]:
        """The failed actions that still exist and have not succeeded since."""
        return [step for step in failure.actions if not self.endings.of_step(failure, step)]

    def is_fixed(self, failure: FailedRun) -> bool:
        """Whether what failed has succeeded since."""
        return self.endings.of_run(failure) is Event.FIXED

    def is_open(self, failure: FailedRun | StoredTest) -> bool:
        """Whether a failure is neither fixed, accepted nor retired."""
        if isinstance(failure, StoredTest):
            return bool(failure.failed_at) and not self.endings.of_test(failure)
        return failure.certain and not failure.only_tests and not self.endings.of_run(failure)

    def open_failures(self) -> list[FailedRun | StoredTest]:
        """The open failures of runs and of tests."""
        return list(filter(self.is_open, self._rows()))

    def only_warning(self) -> set[tuple[str, str]]:
        """The table and check of each failing test that dbt only warned of."""
        failing = [(t.table, t.step.test) for t in self.tests.values() if self.is_open(t)]
        errors = {(table, test.check) for table, test in failing if test and not test.warn_only}
        return {(table, test.check) for table, test in failing if test} - errors

    def needed_scopes(self) -> set[str]:
        """The scopes whose successes tell whether these failures and tests are open."""
        return {scope for each in self._rows() for scope in scopes_of(each.scope, each.subject)}

    def touched(self, outcomes: Collection[RunOutcome], now: datetime) -> set[str]:
        """The pipelines and tables whose findings these outcomes may change, or did before."""
        scopes = {scope for each in outcomes for scope in scopes_of(each.scope, each.subject)}
        since = min([now, *(each.at for each in outcomes)])
        return {
            each.table if isinstance(each, StoredTest) else each.subject
            for each in self._rows()
            if each.failed_at and (each.closed_at is None or each.closed_at >= since)
            if scopes & scopes_of(each.scope, each.subject)
        }

    def tidied(self, now: datetime, error_text: bool = True) -> Self:
        """Drop old successes, failures that ended long ago, and most repeats of a failure."""
        horizon, endings = now - REMEMBERED, self.endings
        repeats_of: dict[object, list[FailedRun]] = defaultdict(list)
        needed: set[Key] = set()
        for failure in sorted(self.failures.values(), key=lambda f: (f.failed_at, f.run_id)):
            closed_at = None if self.is_open(failure) else failure.closed_at or now
            if closed_at and closed_at < horizon:
                continue
            needed.update(endings.needed_by(failure))
            what = frozenset(step.key for step in failure.actions) or failure.tables
            kind = (not closed_at, failure.certain, failure.only_tests, failure.dataset, what)
            repeats_of[failure.subject, kind].append(replace(failure, closed_at=closed_at))
        failures = {
            (failure.scope, failure.run_id): failure if error_text else failure.without_errors()
            for repeats in repeats_of.values()
            for failure in (repeats[0], *repeats[-_LATEST_KEPT:])
        }
        tests = {}
        for key, test in self.tests.items():
            if test.failed_at:
                test = replace(
                    test, closed_at=None if self.is_open(test) else test.closed_at or now
                )
            failed_lately = test.failed_at and not (test.closed_at and test.closed_at < horizon)
            if failed_lately or (self._passed(test, horizon) and not self.was_removed(test)):
                needed.update(endings.needed_by(test) if test.failed_at else ())
                if test.step.error and not error_text:
                    test = replace(test, step=replace(test.step, error=None))
                tests[key] = test
        successes = {
            key: success
            for key, success in self.successes.items()
            if success.succeeded_at >= horizon or key in needed
        }
        return type(self)(failures, successes, tests)

    def was_removed(self, test: StoredTest) -> bool:
        """Whether a test has left its project since it last passed."""
        retired = self.successes.get((test.scope, f"{RETIRED} {test.action}"))
        return retired is not None and not self._passed(test, retired.succeeded_at)

    def _rows(self) -> list[FailedRun | StoredTest]:
        return [*self.failures.values(), *self.tests.values()]

    def _passed(self, test: StoredTest, after: datetime) -> bool:
        return any(self.succeeded(test.scope, key, after) for key in (test.action, test.step.name))

    def _with_result(self, result: StoredTest) -> StoredTest:
        """A test's new result merged with its stored row."""
        known = self.tests.get((result.scope, result.action))
        if known is None:
            return result
        if not result.failed_at:
            return result if not known.failed_at and known.step != result.step else known
        if not known.failed_at:
            return result
        earlier, later = (known, result) if known.failed_at < result.failed_at else (result, known)
        starts = (each.first_failed_at for each in (earlier, later) if self.is_open(each))
        return replace(later, first_failed_at=min(filter(None, starts), default=later.failed_at))

    def _retired(self, outcome: RunOutcome, listing: ProjectListing) -> Iterator[LastSuccess]:
        scope, tested = outcome.scope, {s.name: s.tables[0] for s in outcome.actions if s.test}
        steps: list[tuple[FailedRun | StoredTest, RunStep]] = [
            *((run, step) for run in self.failures.values() for step in self.outstanding(run)),
            *((test, test.step) for test in self.tests.values()),
        ]
        for row, step in steps:
            known_at = row.listed_at or row.failed_at
            newer = row.scope == scope and known_at and listing.at > known_at
            if newer and (
                listing.has_dropped(step, row.dataset)
                or listing.has_moved(step, row.dataset, tested.get(step.name))
            ):
                yield LastSuccess(scope, f"{RETIRED} {step.key}", outcome.at)

    def _with(self, more: Iterable[LastSuccess]) -> Self:
        successes = dict(self.successes)
        _add(successes, more)
        return replace(self, successes=successes)


def _add(successes: dict[Key, LastSuccess], more: Iterable[LastSuccess]) -> None:
    for success in more:
        known = successes.get(key := (success.scope, success.action), success)
        successes[key] = max(
            known, success, key=lambda s: (s.succeeded_at, s.tables, s.run_id or "")
        )

"""The state tables of pipelines: failed runs, latest successes, and tests on tables."""

import re
from dataclasses import dataclass, replace

from pydantic import AwareDatetime

from tablewatch.state import Table
from tablewatch.text import cut, one_line
from tablewatch_detector.pipelines.outcomes import RunOutcome, RunResult, RunStep

ERROR_BYTES = 1000
_ERRORS_KEPT = 10
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True, slots=True, kw_only=True)
class FailedRun:
    """A failed run, merged from every message about it. The fields are as in `RunOutcome`."""

    scope: str
    run_id: str
    subject: str
    failed_at: AwareDatetime
    ad_hoc: bool
    certain: bool
    error: str | None = None
    actions: tuple[RunStep, ...] = ()
    """Those that failed."""
    tables: tuple[str, ...] = ()
    """What it left unwritten, beside the tables of the actions that failed."""
    url: str | None = None
    missing: str | None = None
    closed_at: AwareDatetime | None = None
    """When it was first seen to have ended. It is kept for `REMEMBERED` from then."""
    only_tests: bool = False
    """Only tests failed. They have incidents of their own, so the pipeline has none."""
    dataset: str | None = None
    """The main dataset of the dbt target that it ran on."""
    listed_at: AwareDatetime | None = None
    """The date of the dbt manifest that listed what failed."""

    @classmethod
    def of(cls, outcome: RunOutcome) -> "FailedRun":
        """An outcome's failure, without the tests on tables and what they caused to be skipped."""
        failed = [step for step in outcome.actions if step.result is RunResult.FAILED]
        own = sorted((step for step in failed if not step.test), key=lambda step: step.name)
        by_tests = {table for step in failed if step.test for table in step.test.skipped}
        skipped = {
            table
            for step in outcome.actions
            if step.result is RunResult.CANCELLED and not step.assertion
            for table in step.tables
        }
        return cls(
            scope=outcome.scope,
            run_id=outcome.run_id,
            subject=outcome.subject,
            failed_at=outcome.at,
            ad_hoc=outcome.ad_hoc,
            certain=outcome.certain,
            error=short_error(outcome.error),
            actions=tuple(
                replace(step, at=None, error=short_error(step.error) if n < _ERRORS_KEPT else None)
                for n, step in enumerate(own)
            ),
            tables=tuple(sorted({*outcome.tables, *(skipped - by_tests)})),
            url=outcome.url,
            missing=outcome.missing,
            only_tests=bool(failed) and not own,
            dataset=next(iter(outcome.datasets), None),
            listed_at=outcome.listed_at(own),
        )

    def merged(self, other: "FailedRun") -> "FailedRun":
        """Combine two reports of one run; their order makes no difference."""

        def detail(run: FailedRun) -> tuple[bool, bool, int, bool, str]:
            text = repr((run.actions, run.missing))
            return run.certain, run.only_tests, len(run.actions), not run.missing, text

        errors = (self.error or "", other.error or "")
        return replace(
            max((self, other), key=detail),
            failed_at=max(self.failed_at, other.failed_at),
            closed_at=self.closed_at or other.closed_at,
            error=max(errors, key=lambda text: (len(text), text)) or None,
            tables=tuple(sorted({*self.tables, *other.tables})),
        )

    def without_errors(self) -> "FailedRun":
        """For `error_text: off`."""
        actions = tuple(replace(action, error=None) for action in self.actions)
        return replace(self, error=None, actions=actions)


@dataclass(frozen=True, slots=True)
class LastSuccess:
    """The latest success of an action in a scope, or of a whole pipeline under its subject."""

    scope: str
    action: str
    succeeded_at: AwareDatetime
    tables: tuple[str, ...] = ()
    run_id: str | None = None
    """Set for OpenLineage, where a run's success after its own failure must not end that."""


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredTest:
    """A test on one table, with its last failure if it has had one. Its passes are successes."""

    scope: str
    action: str
    """The step's `key`."""
    subject: str
    step: RunStep
    ad_hoc: bool
    failed_at: AwareDatetime | None = None
    first_failed_at: AwareDatetime | None = None
    """The first of the failures since it last passed."""
    closed_at: AwareDatetime | None = None
    dataset: str | None = None
    listed_at: AwareDatetime | None = None

    @classmethod
    def of(cls, step: RunStep, outcome: RunOutcome, error_text: bool) -> "StoredTest":
        """One result of a test."""
        failed = step.result is RunResult.FAILED
        return cls(
            scope=outcome.scope,
            action=step.key,
            subject=outcome.subject,
            step=replace(step, at=None, error=short_error(step.error) if error_text else None),
            ad_hoc=outcome.ad_hoc,
            failed_at=outcome.at if failed else None,
            first_failed_at=outcome.at if failed else None,
            dataset=next(iter(outcome.datasets), None),
            listed_at=outcome.listed_at([step]) or outcome.at,
        )

    @property
    def table(self) -> str:
        """The table that it was run on."""
        return self.step.tables[0]


FAILURES = Table(
    "pipeline_failures", FailedRun, "Failed runs, open or lately fixed.", key=("scope", "run_id")
)
SUCCESSES = Table(
    "pipeline_successes",
    LastSuccess,
    "When each pipeline, and each of its actions, last succeeded.",
    key=("scope", "action"),
)
TESTS = Table(
    "pipeline_tests",
    StoredTest,
    "Each dbt test and Dataform assertion on each table, with its last failure.",
    key=("scope", "action"),
    optional=True,
)


def short_error(error: str | None) -> str | None:
    """A tool's error as one line of limited length, without colour codes."""
    return cut(one_line(_COLOUR.sub("", error)), ERROR_BYTES) if error else None

"""Each check's last verdict, and the finding that it makes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from pydantic import AwareDatetime

from tablewatch.config import Rulebook
from tablewatch.messages.findings import Finding, Status
from tablewatch.state import Table
from tablewatch_detector.checks.declared.check import Key, KnownTable, ResolvedCheck, checks_of

# For any other kind, the title names the check.
_HEADLINES = {
    "unique_key": "has duplicate rows",
    "non_null": "has missing values",
    "row_conditions": "has rows that break a rule",
    "no_missing_dates": "is missing days",
    "daily_bounds": "has a day out of bounds",
    "reconcile": "does not match its source",
}


@dataclass(frozen=True, slots=True)
class CheckFailure:
    """A failure that no passing run has ended yet. It outlives runs that could not check."""

    since: AwareDatetime
    declaration: str
    """The declaration that failed last."""
    days: tuple[date, date] | None = None
    """The first and last day of all the windows that have failed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckResult:
    """What one check found when it last ran."""

    table_name: str
    check_name: str
    declaration: str
    """A hash of the check's settings."""
    status: Status
    reason: str
    expected: str | None = None
    evidence: str | None = None
    failing_count: int = 0
    accepted: bool = False
    ran_at: AwareDatetime | None = None
    last_writes: Mapping[str, AwareDatetime] = field(default_factory=dict)
    """The last write of each of its tables, as known just before it ran."""
    bytes_billed: int = 0
    caps: tuple[int, int] = (0, 0)
    """Its own byte cap and the day's, when it ran."""
    failure: CheckFailure | None = None
    blind_since: AwareDatetime | None = None
    """Since when every attempt to run it, or a part of it, has failed."""
    waiting_since: AwareDatetime | None = None
    """Since when it has been due, but no scan has had time for it."""

    @property
    def key(self) -> Key:
        """The table's name and the check's."""
        return self.table_name, self.check_name


VERDICTS = Table(
    "check_verdicts",
    CheckResult,
    "The last verdict of each check that is declared under `checks`.",
    key=("table_name", "check_name"),
)


def not_run(check: ResolvedCheck, last: CheckResult | None) -> CheckResult:
    """The verdict of a check that has not run as it is now declared."""
    return CheckResult(
        table_name=check.key[0],
        check_name=check.key[1],
        declaration=check.declaration,
        status=Status.UNKNOWN,
        reason="has not run since it was changed" if last else "has not run yet",
        failure=last.failure if last else None,
    )


def last_result(check: ResolvedCheck, verdicts: Mapping[Key, CheckResult]) -> CheckResult:
    """The check's last verdict, unless that was about another declaration."""
    last = verdicts.get(check.key)
    return last if last and last.declaration == check.declaration else not_run(check, last)


def findings_of(
    rulebook: Rulebook, verdicts: Mapping[Key, CheckResult], known: Mapping[str, KnownTable]
) -> list[Finding]:
    """One finding for each declared check, in the config's order."""
    return [
        _finding(
            check, last_result(check, verdicts), rulebook, known.get(check.key[0], KnownTable())
        )
        for check in checks_of(rulebook.config)
    ]


def _finding(
    check: ResolvedCheck, verdict: CheckResult, rulebook: Rulebook, known: KnownTable
) -> Finding:
    settings = rulebook.policy(check.entry.table, known.labels).settings
    failing = verdict.failure if verdict.status is Status.FAILING else None
    headline = _HEADLINES.get(check.declared.kind) if failing else None
    return Finding(
        table=verdict.table_name,
        check=verdict.check_name,
        status=verdict.status,
        tier=check.entry.tier or settings.tier,
        reason=verdict.reason,
        owner=settings.owner,
        runbook=settings.runbook,
        since=failing.since if failing else verdict.blind_since,
        expected=verdict.expected,
        source="query",
        evidence=verdict.evidence,
        accepted=verdict.accepted,
        headline=headline,
        detail=f"{verdict.check_name}: {verdict.reason}" if headline else None,
    )

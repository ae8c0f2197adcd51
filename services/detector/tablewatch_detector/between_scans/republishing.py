"""Publishing one table's or pipeline's findings between scans, from the stored state."""

from dataclasses import replace
from datetime import datetime, timedelta

from tablewatch.config import Config, Rulebook
from tablewatch.messages.events import Findings, Scan, bounded
from tablewatch.messages.findings import Finding
from tablewatch.messages.scopes import Scope
from tablewatch.state.rewind import is_future
from tablewatch_detector.checks.access.check import access_between_scans
from tablewatch_detector.checks.check import CheckInput
from tablewatch_detector.checks.registry import all_findings
from tablewatch_detector.checks.watched import WatchedTable
from tablewatch_detector.state.detector import DetectorState

_UNREAD = "the last scan could not read it"


def current_findings(
    subject: str, state: DetectorState, rulebook: Rulebook, now: datetime
) -> list[Finding]:
    """The findings of a table, judged again from the stored state without reading BigQuery."""
    tables = [
        WatchedTable(
            name,
            rulebook.policy(name, profile.labels),
            profile,
            profile,
            None,
            _UNREAD if profile.unread_after else None,
        )
        for name, profile in state.profiles.items()
        if subject in (profile.table_name, f"{name.project}.{name.dataset}")
    ]
    findings = [
        *all_findings(CheckInput(tables, state, rulebook, now)),
        *access_between_scans(state.access_problems, rulebook),
    ]
    return [finding for finding in findings if finding.table == subject]


def timestamp_after(now: datetime, *earlier: datetime | None) -> datetime:
    """A timestamp for findings that is later than anything committed before it.

    The statuslog goes by these times, so they must follow the order of commits, not of clocks.
    """
    times = (at for at in earlier if at and not is_future(at, now))
    return max([now, *(at + timedelta(microseconds=1) for at in times)])


def message_of(subject: str, findings: list[Finding], at: datetime, config: Config) -> Findings:
    """The message that carries the findings of one table or pipeline."""
    scan = Scan.begin(at, int(config.scan_every.total_seconds()))
    return Findings(
        scan=replace(scan, whole=False),
        scope=Scope.only(subject),
        findings=tuple(map(bounded, findings)),
    )

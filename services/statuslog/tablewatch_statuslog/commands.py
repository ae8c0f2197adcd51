"""What people's commands do to incidents and quarantines."""

from collections.abc import Sequence
from dataclasses import replace

from tablewatch.messages.commands import Close, LiftQuarantine, Quarantine, Report
from tablewatch.messages.events import Scan, bounded, encode
from tablewatch.messages.findings import REPORTED, Finding, Status
from tablewatch.state import Change
from tablewatch.state.actions import Effect
from tablewatch.text import counted
from tablewatch.times import describe_window
from tablewatch_statuslog import check_states
from tablewatch_statuslog.check_states import CheckStates
from tablewatch_statuslog.tables import QUARANTINED_WINDOWS, LogRow, QuarantineRow, StatuslogHead
from tablewatch_statuslog.transitions import CheckState, advance


def report(command: Report, before: CheckStates, memo: StatuslogHead) -> Effect[StatuslogHead]:
    """Open an incident for a person's report. No scan will close it."""
    key = command.table, f"{REPORTED}:{command.incident_id}"
    if key in before:
        return Effect(f"incident {command.incident_id} exists already")
    what = f"{command.column} " if command.column else ""
    expected = f" (expected {command.expected})" if command.expected else ""
    window = describe_window(command.window.start, command.window.end)
    finding = Finding(
        table=command.table,
        check=key[1],
        status=Status.FAILING,
        tier=command.tier,
        reason=f"{command.by} reports a wrong {what}figure for {window}: {command.claim}{expected}",
        owner=command.owner,
        runbook=command.runbook,
    )
    state, log = advance(CheckState(), bounded(finding), _as_scan(command), command.at)
    effect = _effect(f"opened incident {command.incident_id}", before, {key: state}, log, memo)
    return replace(effect, evidence=encode(command).decode())


def close(command: Close, before: CheckStates, memo: StatuslogHead) -> Effect[StatuslogHead]:
    """End a reported incident. One that a check found ends when the check says so."""
    for key, state in before.items():
        if state.open and state.open.id == command.incident_id:
            if not state.open.finding.is_reported:
                return Effect(f"the {key[1]} check opened it, and ends it when it passes again")
            reason = f"closed by {command.by}" + (f": {command.reason}" if command.reason else "")
            ok = replace(
                state.open.finding,
                status=Status.OK,
                reason=reason,
                accepted=not command.repaired,
                accepted_by=command.by,
                accepted_because=command.reason or None,
            )
            ended, log = advance(state, bounded(ok), _as_scan(command), command.at)
            after = {key: replace(ended, status=None)}
            return _effect(f"closed as {log[0].event}", before, after, log, memo)
    return Effect(f"incident {command.incident_id} is not open")


def quarantine(command: Quarantine, memo: StatuslogHead) -> Effect[StatuslogHead]:
    """Mark the window. It stays marked until it is lifted, even if the incident ends."""
    row = QuarantineRow(
        quarantine_id=command.id,
        incident_id=command.incident_id,
        table_name=command.table,
        column_name=command.column,
        window_start=command.window.start,
        window_end=command.window.end,
        reason=command.reason,
        quarantined_by=command.by,
        quarantined_at=command.at,
    )
    window = describe_window(row.window_start, row.window_end)
    return Effect(f"quarantined {window}", memo, [Change(QUARANTINED_WINDOWS, [row])])


def lift(
    command: LiftQuarantine, rows: Sequence[QuarantineRow], memo: StatuslogHead
) -> Effect[StatuslogHead]:
    """Lift what was set before the command, so that a late command keeps a newer quarantine."""
    lifted = [
        replace(row, lifted_at=command.at, lifted_by=command.by)
        for row in rows
        if row.incident_id == command.incident_id
        and row.lifted_at is None
        and row.quarantined_at <= command.at
    ]
    if not lifted:
        return Effect(f"incident {command.incident_id} has no quarantine to lift")
    outcome = f"lifted {counted(len(lifted), 'quarantine')}"
    return Effect(outcome, memo, [Change(QUARANTINED_WINDOWS, lifted)])


def _as_scan(command: Report | Close) -> Scan:
    return Scan(id=command.id, observed_at=command.at, whole=False)


def _effect(
    outcome: str, before: CheckStates, changed: CheckStates, log: list[LogRow], memo: StatuslogHead
) -> Effect[StatuslogHead]:
    memo, changes = check_states.changes_between(before, {**before, **changed}, log, memo)
    return Effect(outcome, memo, changes)

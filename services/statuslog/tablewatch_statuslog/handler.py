"""Findings and people's commands in, transitions recorded, the open incidents out."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tablewatch.budget import Budget
from tablewatch.errors import UnusableMessage
from tablewatch.messages.commands import Close, LiftQuarantine, Note, Quarantine, Report
from tablewatch.messages.events import Findings, RunFindings, Scan, Transitions
from tablewatch.messages.scopes import Scope
from tablewatch.state import Decision, Head, Owner, Select, Store, Where, within
from tablewatch.state.actions import Effect, perform
from tablewatch.state.rewind import Rewinder, is_future
from tablewatch.text import counted, cut
from tablewatch.times import Clock, utc_now
from tablewatch_statuslog import check_states, commands
from tablewatch_statuslog.check_states import CheckStates
from tablewatch_statuslog.tables import (
    ACTIONS,
    CURRENT_STATUS,
    QUARANTINED_WINDOWS,
    RECENT_INCIDENTS,
    SCHEMA,
    IncidentRow,
    StatuslogHead,
    StatusRow,
)

log = logging.getLogger(__name__)

Request = Report | Close | Quarantine | LiftQuarantine | Note


class Statuslog:
    """The handler that turns findings into transitions."""

    accepts = (Findings, RunFindings, Report, Close, Quarantine, LiftQuarantine, Note)

    def __init__(
        self, store: Store, clock: Clock = utc_now, sleep: Callable[[float], None] = time.sleep
    ) -> None:
        self._owner = Owner(store, SCHEMA, sleep)
        self._rewinder = Rewinder(
            self._owner, SCHEMA, check_states.latest_scan, check_states.rewound_head
        )
        self._clock = clock

    def handle(self, message: Findings | Request, budget: Budget) -> list[Transitions]:
        """Record what changed, and return the scope's current state even if nothing did."""
        if not isinstance(message, Findings):
            return self._run_command(message, budget)
        self._refuse_if_unusable(message)
        record, scan = partial(self._record, message, budget), message.scan
        if scan.whole:  # The detector checks its clock only in a whole scan.
            messages, logged = self._rewinder.transact(
                record, scan.observed_at, self._clock(), budget
            )
        else:
            messages, logged = self._owner.transact(record, budget)
        log.info(
            "recorded %s from part %d of %d",
            counted(logged, "transition"),
            message.scan.part + 1,
            message.scan.parts,
            extra={"event": "findings_recorded"},
        )
        return messages

    def _record(
        self, message: Findings, budget: Budget, head: Head[StatuslogHead]
    ) -> Decision[StatuslogHead, tuple[list[Transitions], int]]:
        statuses, incidents = self._read(message.scope, budget)
        unchanged, statuses, news = check_states.set_aside_unchanged(
            statuses, incidents, message.findings
        )
        before = check_states.from_rows(statuses, incidents)
        after, entries = check_states.apply(
            before, replace(message, findings=tuple(news)), head.memo
        )
        memo = check_states.with_watermarks(head.memo, message)
        memo, changes = check_states.changes_between(before, after, entries, memo)
        messages = list(
            check_states.snapshots(after, message.scan, message.scope, memo.sequence, unchanged)
        )
        # Even a repeat commits: that is what proves the rows were read at this sequence number.
        return Decision((messages, len(entries)), memo, changes)

    def _run_command(self, command: Request, budget: Budget) -> list[Transitions]:
        now, scope = self._clock(), Scope.only(command.table)
        perform(self._owner, ACTIONS, command, partial(self._effect, command, budget), now, budget)
        if not isinstance(command, Report | Close):
            return []

        def republish(head: Head[StatuslogHead]) -> Decision[StatuslogHead, list[Transitions]]:
            states = self._load(scope, budget)
            memo, _ = check_states.changes_between(states, states, [], head.memo)
            scan = Scan(id=command.id, observed_at=now, whole=False)
            return Decision(list(check_states.snapshots(states, scan, scope, memo.sequence)), memo)

        return self._owner.transact(republish, budget)

    def _effect(
        self, command: Request, budget: Budget, head: Head[StatuslogHead]
    ) -> Effect[StatuslogHead]:
        match command:
            case Report():
                states = self._load(Scope.only(command.table), budget)
                return commands.report(command, states, head.memo)
            case Close():
                states = self._load(Scope.only(command.table), budget)
                return commands.close(command, states, head.memo)
            case Quarantine():
                return commands.quarantine(command, head.memo)
            case LiftQuarantine():
                select = Select(
                    QUARANTINED_WINDOWS,
                    [Where(QUARANTINED_WINDOWS.c.table_name, "=", command.table)],
                )
                rows = self._owner.store.read([select], budget)[QUARANTINED_WINDOWS]
                return commands.lift(command, rows, head.memo)
            case Note():
                return Effect(command.text, head.memo, evidence=command.evidence)

    def _load(self, scope: Scope, budget: Budget) -> CheckStates:
        return check_states.from_rows(*self._read(scope, budget))

    def _read(self, scope: Scope, budget: Budget) -> tuple[list[StatusRow], list[IncidentRow]]:
        names = within(CURRENT_STATUS.c.table_name, scope)
        selects = [Select(CURRENT_STATUS, names), Select(RECENT_INCIDENTS, names)]
        rows = self._owner.store.read(selects, budget)
        return rows[CURRENT_STATUS], rows[RECENT_INCIDENTS]

    def _refuse_if_unusable(self, message: Findings) -> None:
        observed_at = message.scan.observed_at
        if is_future(observed_at, self._clock()):
            # Applied, it would make every real scan until then look old.
            raise UnusableMessage(f"the findings are from the future: {observed_at.isoformat()}")
        for finding in message.findings:
            if finding.table not in message.scope:
                raise UnusableMessage(f"{cut(finding.table, 200)} is outside the message's scope")

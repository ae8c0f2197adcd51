"""Carries out an `accept` for tables, and publishes what follows from it."""

from dataclasses import replace
from datetime import datetime
from functools import partial

from tablewatch.budget import Budget
from tablewatch.clients.slack import reply
from tablewatch.config import Config
from tablewatch.messages.commands import Accept
from tablewatch.messages.events import Findings, Tick
from tablewatch.state import Decision, Head, Owner, Select, Store, Where
from tablewatch.state.actions import Effect, perform, recorded
from tablewatch.text import cut
from tablewatch_detector.between_scans.accepting import accept_ahead, accept_each
from tablewatch_detector.between_scans.republishing import (
    current_findings,
    message_of,
    timestamp_after,
)
from tablewatch_detector.scan.explaining import as_explained
from tablewatch_detector.state.detector import DetectorHead, DetectorState
from tablewatch_detector.state.lineage import PROBLEMS
from tablewatch_detector.state.lineage_files import FILES, rulebook_with
from tablewatch_detector.state.tables import ACTIONS

# Each table that is republished makes its own alert. Past this many, a scan sends them as one.
_MAX_REPUBLISHED = 3


def accept_tables(
    command: Accept, owner: Owner[DetectorHead], config: Config, now: datetime, budget: Budget
) -> list[Findings | Tick]:
    """The findings that end the accepted incidents or, for many tables, a request for a scan."""

    def effect(head: Head[DetectorHead]) -> Effect[DetectorHead]:
        subject = None if command.also or command.until else command.table
        state = DetectorState.load(owner.store, head.memo, budget, subject)
        if command.until:
            return accept_ahead(command, command.until, state, config, now)
        return accept_each(command, state, now)

    perform(owner, ACTIONS, command, effect, now, budget)
    actions = recorded(owner.store, ACTIONS, command, budget)
    tables = [action.table_name for action in actions if action.applied and action.table_name]
    if command.until:
        return []
    if len(tables) > _MAX_REPUBLISHED:
        return [Tick()]
    republish = partial(_republish, owner.store, config, now, budget)
    return [owner.transact(partial(republish, table), budget) for table in tables]


def signed(message: Findings, command: Accept) -> Findings:
    """The message, with who asked and why on the findings that are accepted."""
    by, why = cut(command.by, 200), cut(command.reason, 500)
    findings = (
        replace(each, accepted_by=by, accepted_because=why) if each.accepted else each
        for each in message.findings
    )
    return replace(message, findings=tuple(findings))


def reply_to_click(command: Accept, store: Store, budget: Budget) -> None:
    """Tell the person who clicked Expected what was recorded."""
    if command.reply_url:
        action = recorded(store, ACTIONS, command, budget)[0]
        subject = "" if command.also else f"for {command.table}, "
        start = "Done" if action.applied else "Nothing changed"
        reply(command.reply_url, f"{start}: {subject}{action.outcome}.")


def _republish(
    store: Store,
    config: Config,
    now: datetime,
    budget: Budget,
    table: str,
    head: Head[DetectorHead],
) -> Decision[DetectorHead, Findings]:
    own = Select(PROBLEMS, [Where(PROBLEMS.c.table_name, "=", table)])
    rows = store.read([*DetectorState.selects(table), own, Select(FILES)], budget)
    state = DetectorState.of(head.memo, rows)
    problems = {(row.table_name, row.check_name): row for row in rows[PROBLEMS]}
    found = current_findings(table, state, rulebook_with(config, rows[FILES]), now)
    at = timestamp_after(now, head.memo.observed_at, head.memo.restated_at)
    message = message_of(table, [as_explained(each, problems) for each in found], at, config)
    return Decision(message, replace(head.memo, restated_at=at))

"""Sending commands from a shell, with or without a deployment, and saying who was told."""

import getpass
import os
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import click

from tablewatch.budget import Budget
from tablewatch.config import ConfigSource
from tablewatch.errors import Unavailable
from tablewatch.messages.commands import (
    Accept,
    Acknowledge,
    Advise,
    Close,
    Command,
    LiftQuarantine,
    LiftSilence,
    Note,
    Quarantine,
    Report,
    Silence,
)
from tablewatch.messages.events import Transitions
from tablewatch.messages.sending import WAIT_SECONDS, CommandSender, Receipt, owner_of, publish
from tablewatch.messages.topology import DETECTOR, NOTIFIER, Service
from tablewatch.state import Where, open_store
from tablewatch.state.actions import Action
from tablewatch.state.rewind import is_future
from tablewatch.text import one_line
from tablewatch.times import Clock
from tablewatch_console.incidents.lookup import Lookup
from tablewatch_console.output import UNCHECKED, warn
from tablewatch_notifier import api as notifier
from tablewatch_notifier.api import NotifierState
from tablewatch_notifier.handler import Notifier
from tablewatch_statuslog.handler import Statuslog

_CAUSE_NO_ALERT = (Acknowledge, Silence, Quarantine, LiftQuarantine, Note)
_EDIT_ALERTS = (Acknowledge, Silence, LiftSilence)
_CLOCK_SECONDS = 15.0


def identity() -> str:
    """The user's name: TABLEWATCH_USER, else the login name."""
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return os.environ.get("TABLEWATCH_USER", "").strip() or getpass.getuser()
    return "unknown"


def confirm(receipt: Receipt, text: str | None = None, err: bool = False) -> None:
    """Print the outcome and who was told; exits 3 if an alert could not be sent."""
    said = one_line(text or f"{receipt.outcome[:1].upper()}{receipt.outcome[1:]}.")
    told = f" Told {', '.join(receipt.told)}." if receipt.told else ""
    click.echo(said + told, err=err)
    for destination, why in receipt.unsent.items():
        warn(f"{destination} has not been told yet: {why}")
    if receipt.unsent:
        raise click.exceptions.Exit(UNCHECKED)


class Sender(CommandSender):
    """Sends by Pub/Sub where there is a deployment, and else calls the handlers itself."""

    def __init__(
        self,
        source: ConfigSource,
        clock: Clock,
        wait: float = WAIT_SECONDS,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        config = source.current()
        super().__init__(config, open_store(config), wait, sleep)
        self._source, self._clock = source, clock

    def send(self, command: Command) -> Receipt:
        self._refuse_a_wrong_clock()
        if isinstance(command, Acknowledge | Advise) and self.config.state_dataset:
            # An incident that has only just opened may still be on its way to the notifier.
            self._poll(lambda: command.incident_id in self.state().tracked, self._wait / 4)
        deployed = publish(self.config, command)
        transitions = [] if deployed else self._call(owner_of(command), command)
        actions = self.await_outcome(command)
        if isinstance(command, _EDIT_ALERTS) and not deployed:
            self._send_due()
        if isinstance(command, _CAUSE_NO_ALERT):
            return Receipt(actions)
        tables = {action.table_name for action in actions if action.table_name}
        tables |= {each.finding.table for message in transitions for each in message.open}
        tables |= {each.table for message in transitions for each in message.ended}
        unsent = (
            self._await_alerts(command, actions[0], tables)
            if deployed
            else self._send_alerts(tables)
        )
        return Receipt(actions, self._told(actions[0], tables), unsent)

    def state(self) -> NotifierState:
        """What the notifier knows; empty if it has no state yet."""
        return NotifierState.read(self.store, Budget())

    def _refuse_a_wrong_clock(self) -> None:
        """Raise Unavailable if this machine's clock is wrong.

        A command dated in the future would hide failures, or hold back alerts, until then.
        BigQuery is asked for the time only if this clock does not fit the last scan.
        """
        now, head = self._clock(), self.store.head(notifier.SCHEMA, Budget())
        if not head or not head.memo.last_scan:
            return
        if not notifier.Health(head.memo.last_scan, ()).overdue(now):
            return
        from tablewatch.clients.bigquery import connect
        from tablewatch.clients.clock import bigquery_time, describe_clock_error

        right = None
        with suppress(Unavailable):  # With the state in SQLite, a shell may have no credentials.
            right = bigquery_time(connect(self.config.billing_project), Budget(_CLOCK_SECONDS))
        if right and (is_future(right, now) or is_future(now, right)):
            raise Unavailable(f"{describe_clock_error(now, right)}; nothing was changed")

    def _call(self, service: Service, command: Any) -> list[Transitions]:
        """Call the handlers in turn, without sending any alert."""
        messages = [command]
        if service is DETECTOR:
            from tablewatch_detector.handler import wire

            messages = wire(self._source, self.store, self._clock).finish(command)
        if service is not NOTIFIER:
            stage = Statuslog(self.store, self._clock, self._sleep)
            messages = [out for message in messages for out in stage.handle(message, Budget())]
        last = Notifier(self._source, self.store, self._clock, self._sleep)
        for message in messages:
            last.record(message, Budget())
        return [message for message in messages if isinstance(message, Transitions)]

    def _send_due(self) -> None:
        """Send what is due, edits of earlier alerts included, where this shell has the secrets."""
        skip = notifier.unreachable(self.state(), self.config, self._clock())
        Notifier(self._source, self.store, self._clock, self._sleep).send(Budget(), skip=skip)

    def _send_alerts(self, tables: Collection[str]) -> dict[str, str]:
        """Send the alerts for which this shell has the secrets; returns why others were not."""
        state = self.state()
        unreachable = notifier.unreachable(state, self.config, self._clock())
        if (
            notifier.owed_news(tables, state, self.config, self._clock()).keys()
            - unreachable.keys()
        ):
            self._send_due()
        left = notifier.owed_news(tables, self.state(), self.config, self._clock())
        later = "the next `tablewatch run` sends it"
        return {
            name: f"{unreachable.get(name) or why or 'it is on its way'}; {later}"
            for name, why in left.items()
        }

    def _await_alerts(
        self, command: Command, done: Action, tables: Collection[str]
    ) -> dict[str, str]:
        """Wait until the deployed notifier has sent the alerts, or has failed to."""
        left: dict[str, str | None] = {}

        def settled() -> bool:
            nonlocal left
            state = self.state()
            left = {"the notifier": None}
            if _notifier_has_seen(state, command, done):
                left = notifier.owed_news(tables, state, self.config, self._clock())
            return all(left.values())

        self._poll(settled, self._wait / 2)
        return {
            name: f"{why or 'no word of it yet'}; the services keep trying"
            for name, why in left.items()
        }

    def _told(self, action: Action, tables: Collection[str]) -> list[str]:
        since = Where(notifier.ALERT_HISTORY.c.recorded_at, ">=", action.recorded_at)
        rows = Lookup(self.store).rows(notifier.SCHEMA, notifier.ALERT_HISTORY, since)
        return sorted({row.destination for row in rows if row.table_name in tables})


def _notifier_has_seen(state: NotifierState, command: Command, done: Action) -> bool:
    """Whether the notifier has recorded the opening or ending that the command caused."""
    row = state.tracked.get(command.incident_id or "")
    if isinstance(command, Report):
        return row is not None
    if isinstance(command, Close | Accept) and command.incident_id:
        return row is None or row.ending is not None
    if isinstance(command, Accept):
        ends = [each.ending for each in state.tracked.values() if each.table_name == command.table]
        return all(ends) or any(end and end.noticed_at >= done.recorded_at for end in ends)
    return True

"""Stores transitions and commands, then sends the alerts that are due."""

import time
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

from tablewatch.budget import Budget
from tablewatch.clients.slack import reply
from tablewatch.config import ConfigSource
from tablewatch.messages.clicks import Choice, Click
from tablewatch.messages.commands import Acknowledge, Advise, LiftSilence, Silence
from tablewatch.messages.events import Message, Transitions, Wake
from tablewatch.state import Head, Owner, Store
from tablewatch.state.actions import Effect, perform, recorded
from tablewatch.times import Clock, utc_now
from tablewatch_notifier.channels import DeliveryChannel, open_channel
from tablewatch_notifier.delivery.dispatch import Dispatch, RunTasks
from tablewatch_notifier.delivery.heartbeat import send_heartbeat
from tablewatch_notifier.intake import clicks
from tablewatch_notifier.intake.commands import Request, apply_command
from tablewatch_notifier.intake.incidents import take_in
from tablewatch_notifier.intake.partial_scans import count_part
from tablewatch_notifier.planning.routing import Routing
from tablewatch_notifier.state.cache import CachedState
from tablewatch_notifier.state.notifier import NotifierState
from tablewatch_notifier.state.tables import ACTIONS, SCHEMA, NotifierHead, ScanRow


class Notifier:
    """The notifier's message handler."""

    accepts = (Transitions, Wake, Acknowledge, Silence, LiftSilence, Advise, Click)

    def __init__(
        self,
        source: ConfigSource,
        store: Store,
        clock: Clock = utc_now,
        sleep: Callable[[float], None] = time.sleep,
        channels: Callable[[str], DeliveryChannel] = open_channel,
        spread: RunTasks | None = None,
    ) -> None:
        self._source = source
        self._owner = Owner(store, SCHEMA, sleep)
        self._state = CachedState(self._owner, clock)
        self._clock, self._sleep, self._channels, self._spread = clock, sleep, channels, spread

    def handle(
        self, message: Transitions | Wake | Request | Click, budget: Budget
    ) -> list[Message]:
        """Store the message, then send what is due. A failed send is recorded, not raised."""
        if isinstance(message, Click):
            return self._click(message, budget)
        if isinstance(message, Transitions) and not message.scan.whole:
            # Someone waits for news between scans, so one commit both stores and claims it.
            self._dispatch(budget).run(False, (), partial(self._with_news, message))
            return []
        complete = self.record(message, budget)
        self.send(budget, after_scan=complete is not None)
        if complete:  # Last, so that a notifier that cannot get this far is seen to be dead.
            send_heartbeat(complete, self._clock(), budget)
        return []

    def record(self, message: Transitions | Wake | Request, budget: Budget) -> ScanRow | None:
        """Store the message and send nothing. Returns the scan that it completes, if any."""
        if isinstance(message, Transitions):
            # Only for a whole scan has the detector made sure of the time.
            scanned_at = message.scan.observed_at if message.scan.whole else None
            last = self._state.update(partial(self._take_in, message), budget, scanned_at)
            if last and last.scan_id == message.scan.id:
                return last
        elif not isinstance(message, Wake):
            self._apply_command(message, Routing.of(self._source.current()), budget)
        return None

    def send(self, budget: Budget, after_scan: bool = False, skip: Collection[str] = ()) -> None:
        """Send what is due, except to the destinations to skip, whose news stays due."""
        self._dispatch(budget).run(after_scan, skip)

    def _dispatch(self, budget: Budget) -> Dispatch:
        routing = Routing.of(self._source.current())
        return Dispatch(
            self._state, routing, self._channels, budget, self._clock, self._sleep, self._spread
        )

    def _with_news(self, message: Transitions, state: NotifierState) -> NotifierState:
        """The state with the incidents of the message's scope brought up to date."""
        memo, rows = state.memo, state.tracked.items()
        inside = {key: row for key, row in rows if row.table_name in message.scope}
        tracked = {key: row for key, row in rows if key not in inside}
        tracked |= take_in(inside, message, memo.sequences, self._clock())
        sequences = memo.sequences.raised(message.scope, message.sequence)
        return replace(state, memo=replace(memo, sequences=sequences), tracked=tracked)

    def _click(self, click: Click, budget: Budget) -> list[Message]:
        """Carry out a click and reply to it, or return the command that the detector must."""
        store = self._owner.store
        rows = clicks.open_rows(click, NotifierState.read(store, budget))
        if not rows:
            reply(click.reply_url, clicks.ENDED)
        elif click.choice is not Choice.EXPECTED:
            command = clicks.hold_command(click, rows)
            self.record(command, budget)
            reply(click.reply_url, clicks.reply_text(recorded(store, ACTIONS, command, budget)[0]))
            self.send(budget)
        elif commands := clicks.accept_commands(click, rows):
            return [*commands]
        else:
            reply(click.reply_url, clicks.NOT_ACCEPTABLE)
        return []

    def _apply_command(self, command: Request, routing: Routing, budget: Budget) -> None:
        now = self._clock()

        def effect(head: Head[NotifierHead]) -> Effect[NotifierHead]:
            return apply_command(command, self._state.at(head, budget), routing, now)

        perform(self._owner, ACTIONS, command, effect, now, budget)

    def _take_in(
        self, message: Transitions, state: NotifierState
    ) -> tuple[NotifierState, ScanRow | None]:
        """The state after a part of a scan, and the last complete scan."""
        after = self._with_news(message, state)
        memo, scan = count_part(after.memo, message, self._clock())
        return replace(after, memo=memo, scans=(scan,) if scan else ()), memo.last_scan

"""The three stages in one process, called in turn."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from tablewatch.budget import Budget
from tablewatch.config import ConfigSource
from tablewatch.errors import Unavailable
from tablewatch.messages.clicks import Click
from tablewatch.messages.commands import Accept
from tablewatch.messages.events import Tick, Wake
from tablewatch.messages.findings import Finding
from tablewatch.state import open_store
from tablewatch.times import Clock, utc_now
from tablewatch_detector.handler import wire
from tablewatch_notifier.api import (
    Delivery,
    DeliveryChannel,
    Health,
    NotFound,
    NotSent,
    Sent,
    Unsure,
    open_channel,
    read_health,
)
from tablewatch_notifier.handler import Notifier
from tablewatch_statuslog.handler import Statuslog


class Pipeline:
    """Calls the services' handlers. A later change of the config's `state` does not apply."""

    def __init__(
        self,
        source: ConfigSource,
        clock: Clock = utc_now,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.store = open_store(source.current())
        self._clock = clock
        self._sent: list[Delivery] = []
        unsure: set[str] = set()
        self._detector = wire(source, self.store, clock)
        self._statuslog = Statuslog(self.store, clock, sleep)
        self._notifier = Notifier(
            source,
            self.store,
            clock,
            sleep,
            lambda name: _RecordingChannel(open_channel(name), self._sent, unsure),
        )

    def tick(self, every: timedelta | None = None) -> list[Finding]:
        """Scan, record, notify and wake. `every` is how often ticks come, if not `scan_every`."""
        try:
            findings = self._scan(every)
        except Exception:
            # Still send retries and reminders, but raise the scan's error rather than theirs.
            with suppress(Unavailable):
                self.wake()
            raise
        self.wake()
        return findings

    def wake(self) -> None:
        """Send the retries, reminders and digests that have fallen due."""
        self._notifier.handle(Wake(), Budget())

    def click(self, click: Click) -> None:
        """Carry out a click on one of Slack's buttons, and update the alert."""
        for command in self._notifier.handle(click, Budget()):
            assert isinstance(command, Accept)
            for findings in self._detector.finish(command):
                for transitions in self._statuslog.handle(findings, Budget()):
                    self._notifier.handle(transitions, Budget())

    def take_sent(self) -> list[Delivery]:
        """Return and forget the messages that were sent since the last call."""
        sent, self._sent[:] = list(self._sent), []
        return sent

    def health(self) -> Health:
        """The last complete scan, and what has not been delivered."""
        return read_health(self.store, self._clock(), Budget())

    def _scan(self, every: timedelta | None) -> list[Finding]:
        parts = self._detector.finish(Tick())
        for part in parts:
            seconds = int(every.total_seconds()) if every else part.scan.every_seconds
            paced = replace(part, scan=replace(part.scan, every_seconds=seconds))
            for transitions in self._statuslog.handle(paced, Budget()):
                self._notifier.handle(transitions, Budget())
        return [finding for part in parts for finding in part.findings]


@dataclass(frozen=True)
class _RecordingChannel(DeliveryChannel):
    """Records what this process sends. The alert history also has what others sent."""

    channel: DeliveryChannel
    sent: list[Delivery]
    unsure: set[str]
    """This process's sends with an unknown outcome. `find` must not record another's as ours."""

    def send(self, delivery: Delivery, budget: Budget) -> Sent | NotSent | Unsure:
        outcome = self.channel.send(delivery, budget)
        if isinstance(outcome, Sent):
            self.sent.append(delivery)
        elif isinstance(outcome, Unsure):
            self.unsure.add(delivery.delivery_id)
        return outcome

    def find(self, delivery: Delivery, budget: Budget) -> Sent | NotFound | NotSent:
        outcome = self.channel.find(delivery, budget)
        if isinstance(outcome, Sent) and delivery.delivery_id in self.unsure:
            self.unsure.discard(delivery.delivery_id)
            self.sent.append(delivery)
        return outcome

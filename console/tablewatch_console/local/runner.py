"""Drives the pipeline for `tablewatch run`: prints what happened and carries on after errors."""

import logging
from collections.abc import Callable
from datetime import timedelta

from tablewatch.config import ConfigSource
from tablewatch.errors import BadInput, TablewatchError
from tablewatch.messages.findings import is_unchecked
from tablewatch.text import one_line
from tablewatch.times import Clock
from tablewatch_console.local.pipeline import Pipeline
from tablewatch_console.output import say, say_error, warn
from tablewatch_console.tally import total, undelivered
from tablewatch_notifier.api import Form

log = logging.getLogger(__name__)

_MAX_LINES = 5  # How many warnings, and how many sent messages, are listed for one scan.


class Runner:
    """Prints errors and goes on. It raises only if the config is bad at the first scan."""

    def __init__(self, source: ConfigSource, clock: Clock, every: timedelta | None) -> None:
        self._source, self._clock, self._every = source, clock, every
        self._pipeline = Pipeline(source, clock)
        self._started = False
        self._last_error = ""
        for handler in logging.getLogger().handlers:
            # Pending deliveries are printed once after the scan, not logged at each attempt.
            handler.addFilter(
                lambda record: getattr(record, "event", None) not in ("pending", "undelivered")
            )

    def interval(self) -> timedelta:
        """How often to scan, which follows the config unless it was given."""
        return self._every or self._source.current().scan_every

    def tick(self) -> bool:
        """Scan and notify; true if everything was checked and delivered."""
        self._last_error = ""
        checked = self._attempt(self._scan)
        self._started = True
        sent = self._say_sent()
        delivered = self._attempt(self._say_pending)
        if checked and delivered and not sent:
            self._say("Nothing to send.")
        return checked and delivered

    def wake(self) -> None:
        """Send what has fallen due, and print what was sent."""
        self._attempt(self._wake)
        self._say_sent()

    def _wake(self) -> bool:
        self._pipeline.wake()
        return True

    def _scan(self) -> bool:
        findings = self._pipeline.tick(self._every)
        self._say(f"{total(findings)}.")
        unchecked = [f for f in findings if is_unchecked(f.check, f.status)]
        # Shortest first: a project or dataset is the cause for the tables in it.
        unchecked.sort(key=lambda finding: (finding.table.count("."), finding.table))
        for finding in unchecked[:_MAX_LINES]:
            warn(f"could not check {finding.table}: {finding.reason}")
        if len(unchecked) > _MAX_LINES:
            warn(f"and {len(unchecked) - _MAX_LINES:,} more, which `tablewatch status` lists")
        return not unchecked

    def _say_sent(self) -> bool:
        sent = [each for each in self._pipeline.take_sent() if each.form is not Form.EDIT]
        for delivery in sent[:_MAX_LINES]:
            self._say(one_line(f"Sent to {delivery.destination}: {delivery.summary.title}"))
        if len(sent) > _MAX_LINES:
            self._say(f"Sent {len(sent) - _MAX_LINES:,} more.")
        return bool(sent)

    def _say_pending(self) -> bool:
        waiting = self._pipeline.health().pending
        for pending in waiting:
            warn(undelivered(pending, self._source.current().timezone))
        return not waiting

    def _attempt(self, step: Callable[[], bool]) -> bool:
        try:
            return step()
        except TablewatchError as error:
            if isinstance(error, BadInput) and not self._started:
                raise
            if str(error) != self._last_error:  # An outage gives every step the same error.
                say_error(error)
            self._last_error = str(error)
        except BrokenPipeError:
            raise
        except Exception:  # A bug in one scan must not stop the later ones.
            log.exception("unexpected failure")
        return False

    def _say(self, text: str) -> None:
        now = self._clock().astimezone(self._source.current().timezone)
        say(f"{now:%Y-%m-%d %H:%M:%S} {text}")

"""Repeats scans until the process is told to stop."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from tablewatch_console.output import say

WAKE_SECONDS = 300.0
_POLL_SECONDS = 0.2  # Short sleeps, so that a stop request is noticed soon.


def repeat(
    tick: Callable[[], object],
    wake: Callable[[], object],
    every: Callable[[], timedelta],
    stopped: Callable[[], bool],
    timer: Callable[[], float] = time.monotonic,
    sleep: Callable[[float], None] = time.sleep,
) -> None:
    """Call `tick` now and at each interval, and `wake` in between. Missed ticks are skipped."""
    tick_at = wake_at = timer()
    while not stopped():
        now = timer()
        if now >= tick_at:
            tick()
            tick_at, wake_at = now + every().total_seconds(), timer() + WAKE_SECONDS
        elif now >= wake_at:
            wake()
            wake_at = now + WAKE_SECONDS
        else:
            sleep(min(_POLL_SECONDS, tick_at - now, wake_at - now))


@contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether SIGINT or SIGTERM came. A second one interrupts."""
    asked = False

    def ask(*_: object) -> None:
        nonlocal asked
        if asked:
            raise KeyboardInterrupt
        asked = True
        say("Stopping after any work in hand; Ctrl-C again stops at once.")

    before = {number: signal.signal(number, ask) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield lambda: asked
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

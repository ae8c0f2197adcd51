"""Caches the server's snapshot, and refreshes it on request."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from tablewatch.config import ConfigSource
from tablewatch.errors import TablewatchError
from tablewatch.redaction import redact
from tablewatch.state import Store
from tablewatch.times import Clock
from tablewatch_dashboard.figures.overview import overview
from tablewatch_dashboard.page import to_json
from tablewatch_dashboard.state.snapshot import Snapshot

log = logging.getLogger(__name__)

_WAIT_SECONDS = 1.0
_PAUSE_FACTOR = 10  # Pause this many times as long as a read took, or it would keep a core busy.
_LONGEST_PAUSE = timedelta(minutes=5)
_COMMAND_TAKES = timedelta(seconds=45)


@dataclass(frozen=True, slots=True)
class CachedSnapshot:
    """The newest snapshot that could be read, its overview as JSON, and the last error."""

    snapshot: Snapshot
    overview: str
    error: str | None = None

    @property
    def version(self) -> str:
        """Differs for each snapshot."""
        return self.snapshot.now.isoformat() + ("-brief" if self.snapshot.reading.is_brief else "")


def snapshots(
    source: ConfigSource, store: Store, clock: Clock
) -> Callable[[Snapshot | None], Snapshot]:
    """A function that takes a snapshot with the latest config. The first may be a brief one."""
    state = source.current().state

    def take(last: Snapshot | None) -> Snapshot:
        # The store stays the one that was opened, so the pages must go on naming it.
        config = source.current().model_copy(update={"state": state})
        return Snapshot(store, config, clock(), last, hurried=last is None)

    return take


class Refresher:
    """Reads the state at once unless `lazy`, and later only on request, so idling is free.

    A caller waits `patience` seconds for a refresh, or `poll_patience` if it has the cached one.
    """

    def __init__(
        self,
        take: Callable[[Snapshot | None], Snapshot],
        every: timedelta,
        clock: Clock,
        patience: float = _WAIT_SECONDS,
        poll_patience: float | None = None,
        lazy: bool = False,
    ) -> None:
        self._take, self._every, self.clock = take, every, clock
        self._patience, self._poll_patience = patience, poll_patience or patience
        self._tried_at, self._pause = clock(), every
        self._changing_until: datetime | None = None
        self._lock = threading.Lock()
        self._worker: threading.Thread | None = None
        self._cached = None if lazy else self._read(None)

    @property
    def cached(self) -> CachedSnapshot:
        """The newest snapshot. If there is none yet, it is read now, which may raise."""
        with self._lock:
            if self._cached is None:
                self._tried_at = self.clock()
                self._cached = self._read(None)
            return self._cached

    def expect_change(self) -> None:
        """Refresh at every call for a while: a command takes time to reach all services."""
        self._changing_until = self.clock() + _COMMAND_TAKES

    def refresh(self, have: str | None = None) -> bool:
        """Start a refresh if one is due, and wait a little. True if a newer snapshot is coming.

        `have` is the version that the caller has seen.
        """
        cached = self.cached
        is_seen = have == cached.version
        unfinished = cached.snapshot.reading.is_brief and not cached.error
        if unfinished and not is_seen and not self._is_due():
            return True  # Reading the rest now would slow this caller's first page.
        with self._lock:
            busy = self._worker is not None and self._worker.is_alive()
            if not busy and (unfinished or self._is_due()):
                self._tried_at = self.clock()
                if self._changing_until and self._tried_at >= self._changing_until:
                    self._changing_until = None
                self._worker = threading.Thread(target=self._replace, daemon=True)
                self._worker.start()
            worker = self._worker
        if worker:
            worker.join(self._poll_patience if is_seen else self._patience)
        return worker is not None and worker.is_alive()

    def _is_due(self) -> bool:
        # abs(), so that a clock which was set back does not stop the refreshes.
        return bool(self._changing_until) or abs(self.clock() - self._tried_at) >= self._pause

    def _read(self, last: Snapshot | None) -> CachedSnapshot:
        snapshot = self._take(last)
        cached = CachedSnapshot(snapshot, to_json(overview(snapshot)))
        pause = min(_PAUSE_FACTOR * (self.clock() - self._tried_at), _LONGEST_PAUSE)
        self._pause = max(self._every, pause)
        return cached

    def _replace(self) -> None:
        try:
            self._cached = self._read(self.cached.snapshot)
        except Exception as error:  # Whatever it was, old figures must not pass for new ones.
            expected = isinstance(error, TablewatchError)
            log.warning("could not refresh the dashboard: %s", error, exc_info=not expected)
            self._cached = replace(
                self.cached, error=redact(str(error) if expected else repr(error))
            )

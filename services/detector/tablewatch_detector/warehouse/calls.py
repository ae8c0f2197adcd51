"""Calls to BigQuery that run concurrently, keep to its quota, and may each fail alone."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from tablewatch.budget import Budget
from tablewatch.clients.cloud import CLOUD_ERRORS, ErrorKind, explain, kind_of, missing_role
from tablewatch.errors import OutOfTime, Unavailable
from tablewatch.names import quote
from tablewatch_detector.unexpected import unexpected

Item = TypeVar("Item")
Answer = TypeVar("Answer")

PER_SECOND = 90  # BigQuery allows a user 100 requests a second for each method.
_THREADS = 16
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_LAST_MILLISECOND = 253_370_764_800_000  # The year 9999, near where Python's calendar ends.


@dataclass(frozen=True, slots=True)
class FailedCall:
    """A call that did not work."""

    error: BaseException

    @property
    def kind(self) -> ErrorKind:
        """Why it failed; running out of the scan's time counts as a timeout."""
        return ErrorKind.TIMEOUT if isinstance(self.error, OutOfTime) else kind_of(self.error)

    @property
    def not_found(self) -> bool:
        """Whether BigQuery said that there is no such thing."""
        return self.kind is ErrorKind.NOT_FOUND

    @property
    def over_cap(self) -> bool:
        """Whether a query was refused for the bytes that it would bill."""
        return self.kind is ErrorKind.OVER_CAP

    def reason(self, permission: str, role: str = "roles/bigquery.metadataViewer") -> str:
        """One line, which names what the call needs if access was denied and it does not say."""
        said = explain(self.error)
        if self.kind is ErrorKind.DENIED and not missing_role(self.error):
            return f"{said.rstrip('.')}; this needs {permission}: grant {role}"
        return said


def attempt(call: Callable[[Item], Answer], item: Item) -> Answer | FailedCall:
    """The call's answer or its failure; raises Unavailable if the credentials are no good."""
    try:
        return call(item)
    except (*CLOUD_ERRORS, OutOfTime) as error:
        if kind_of(error) is ErrorKind.CREDENTIALS:
            raise Unavailable(explain(error)) from error
        return FailedCall(error)
    except Exception as error:
        return FailedCall(RuntimeError(unexpected(error, "BigQuery's answer", from_rows=True)))


def each(
    call: Callable[[Item], Answer], items: Sequence[Item]
) -> list[tuple[Item, Answer | FailedCall]]:
    """Each item with its outcome. The calls run concurrently, and begin in the order given."""
    if len(items) <= 1:
        return [(item, attempt(call, item)) for item in items]
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(zip(items, pool.map(lambda item: attempt(call, item), items), strict=True))


class RateLimiter:
    """Lets no more than so many calls begin in any one second."""

    def __init__(
        self,
        per_second: int = PER_SECOND,
        timer: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._starts: deque[float] = deque(maxlen=per_second)
        self._timer, self._sleep = timer, sleep
        self._lock = threading.Lock()

    def wait(self, budget: Budget) -> None:
        """Return when one more call may begin; raises OutOfTime if that would be too late."""
        with self._lock:
            now = self._timer()
            full = len(self._starts) == self._starts.maxlen
            start = max(now, self._starts[0] + 1) if full else now
            if start - now >= budget.remaining():
                raise OutOfTime("ran out of time before the work was done")
            self._starts.append(start)
        if start > now:
            self._sleep(start - now)


def regional(project: str, location: str, view: str) -> str:
    """A project's INFORMATION_SCHEMA view for one location, as SQL."""
    return f"{quote(project)}.{quote(f'region-{location.lower()}')}.INFORMATION_SCHEMA.{view}"


def from_millis(millis: int | str | None) -> datetime | None:
    """BigQuery's epoch milliseconds as a moment; None where they are missing or zero."""
    count = int(millis or 0)
    return _EPOCH + _MILLISECOND * min(count, _LAST_MILLISECOND) if count > 0 else None


def chunks(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    """The items in batches of at most `size`."""
    return (items[start : start + size] for start in range(0, len(items), size))

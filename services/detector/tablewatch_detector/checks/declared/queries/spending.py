"""What the checks have billed today, held under the day's cap."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from tablewatch_detector.checks.declared.queries.plans import OverCap

_MB = 2**20
MIN_BYTES_BILLED = 10 * _MB


@dataclass(frozen=True, slots=True)
class Spending:
    """The bytes that checks billed on one calendar day."""

    day: date | None = None
    bytes_billed: int = 0


def billable(processed: int, tables: int) -> int:
    """What on-demand pricing bills for a query: whole megabytes, and 10 or more for each table."""
    return max(math.ceil(processed / _MB) * _MB, MIN_BYTES_BILLED * max(tables, 1))


def size(count: int) -> str:
    """Bytes as the config spells them: `10MB`, `1.5GB`."""
    power = min(max((count.bit_length() - 1) // 10, 2), 4)
    return f"{round(count / 1024**power, 2):g}{'MGT'[power - 2]}B"


Lease = Callable[[int, int], tuple[int, int]]
"""Reserves bytes in the state, given the least and the most that this scan wants in total.

Returns the bytes granted, which the cap may put below the least, and those of other scans.
"""


class DailyByteBudget:
    """The day's allowance, shared by the queries of one scan.

    With `lease`, bytes are stored as spent before a query runs, so that they count even if the
    scan dies or another runs beside it.
    """

    def __init__(
        self, spending: Spending, today: date, cap: int, lease: Lease | None = None
    ) -> None:
        self._today, self._cap, self._lease = today, cap, lease
        self._others = spending.bytes_billed if spending.day == today else 0
        self.billed = self.leased = 0
        self._lock = threading.Lock()

    @property
    def spending(self) -> Spending:
        """The day's total so far."""
        return Spending(self._today, self._others + self.billed)

    def reserve(self, estimate: int) -> int:
        """Set bytes aside for a query, and return the most that it may bill; raises OverCap."""
        with self._lock:
            needed = self.billed + estimate
            if self._lease and needed > self.leased:
                # More than is needed, so that many small queries take few commits.
                self.leased, self._others = self._lease(needed, max(2 * needed, self._cap // 20))
            left = self._cap - self._others - self.billed
            if estimate > left:
                raise OverCap(
                    f"it would pass the day's cap of {size(self._cap)} (checks_max_bytes_per_day)"
                )
            self.billed = needed
            return left

    def settle(self, estimate: int, billed: int) -> None:
        """Replace a query's reserved bytes with what it billed."""
        with self._lock:
            self.billed += billed - estimate

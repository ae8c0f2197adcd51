"""The bytes that each of today's scans has spent on reading rows.

They have a head of their own, so that they are kept whatever becomes of the scan's commit.
"""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date

from tablewatch.budget import Budget
from tablewatch.errors import Unavailable
from tablewatch.state import Decision, Head, Owner, Schema
from tablewatch_detector.checks.declared.queries.spending import DailyByteBudget, Spending


@dataclass(frozen=True, slots=True)
class SpendingHead:
    """One day's bytes by scan. A running or crashed scan counts as all that it reserved."""

    day: date | None = None
    by_scan: Mapping[str, int] = field(default_factory=dict)


SPENDING_SCHEMA = Schema("spending", SpendingHead, ())


@contextmanager
def stored_byte_budget(
    owner: Owner[SpendingHead], known: Spending, today: date, cap: int, budget: Budget
) -> Iterator[DailyByteBudget]:
    """One scan's byte budget, which touches the state only once a query asks for bytes.

    `known` is the total as of the last committed scan, which is all that older releases stored.
    """
    scan = uuid.uuid4().hex[:12]
    earlier = {"earlier": known.bytes_billed} if known.day == today else {}

    def lease(least: int, most: int) -> tuple[int, int]:
        def decide(head: Head[SpendingHead]) -> Decision[SpendingHead, tuple[int, int]]:
            taken = head.memo.by_scan if head.memo.day == today else earlier
            own = taken.get(scan, 0)
            others = sum(taken.values()) - own
            granted = min(most, cap - others)
            if granted < least or granted == own:
                return Decision((own, others))
            return Decision((granted, others), SpendingHead(today, {**taken, scan: granted}))

        return owner.transact(decide, budget)

    def give_back(head: Head[SpendingHead]) -> Decision[SpendingHead, None]:
        if head.memo.by_scan.get(scan, allowance.billed) == allowance.billed:
            return Decision(None)
        return Decision(None, SpendingHead(today, {**head.memo.by_scan, scan: allowance.billed}))

    allowance = DailyByteBudget(known, today, cap, lease)
    try:
        yield allowance
    finally:
        if allowance.leased:
            with suppress(Unavailable):  # Then the whole lease counts as spent.
                owner.transact(give_back, budget)

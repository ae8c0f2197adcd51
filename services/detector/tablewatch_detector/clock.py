"""Refusing to scan with a wrong clock.

One that is behind finds nothing overdue. One that is days ahead accepts and forgets open problems.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from google.cloud.bigquery import Client

from tablewatch.budget import Budget
from tablewatch.clients.clock import bigquery_time, describe_clock_error
from tablewatch.config import Config
from tablewatch.errors import Unavailable
from tablewatch.state.rewind import is_future

FAR_AHEAD = timedelta(days=5)
"""Less than the week after which a problem is accepted by itself, which no later scan undoes."""


@dataclass(frozen=True, slots=True)
class ClockCheck:
    """Compares this machine's time with BigQuery's. Without a client, it trusts the machine."""

    client: Callable[[Config], Client] | None

    def confirm(self, config: Config, now: datetime, budget: Budget) -> bool:
        """Raise Unavailable if `now` is behind or far ahead. False if BigQuery did not answer."""
        right = bigquery_time(self.client(config), budget) if self.client else now
        if right and (is_future(right, now) or now - right > FAR_AHEAD):
            error = describe_clock_error(now, right)
            raise Unavailable(f"{error}; no scan is made until it is set right")
        return right is not None

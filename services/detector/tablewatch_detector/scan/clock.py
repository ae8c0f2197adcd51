"""Refusing to scan with a clock that is behind BigQuery's, which would find nothing overdue."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from google.cloud.bigquery import Client

from tablewatch.budget import Budget
from tablewatch.clients.clock import bigquery_time, describe_clock_error
from tablewatch.config import Config
from tablewatch.errors import Unavailable
from tablewatch.state.rewind import is_future


@dataclass(frozen=True, slots=True)
class ClockCheck:
    """Compares this machine's time with BigQuery's. Without a client, it trusts the machine."""

    client: Callable[[Config], Client] | None

    def confirm(self, config: Config, now: datetime, budget: Budget) -> bool:
        """Raise Unavailable if `now` is behind. Return False if BigQuery could not be asked."""
        right = bigquery_time(self.client(config), budget) if self.client else now
        if right and is_future(right, now):
            error = describe_clock_error(now, right)
            raise Unavailable(f"{error}; no scan is made until it is set right")
        return right is not None

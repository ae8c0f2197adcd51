"""An incident that would have been opened."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from tablewatch.messages.findings import Event, Finding
from tablewatch.times import describe_duration

COLUMNS = ("table", "check", "tier", "at", "lasted", "reason")
FIELDS = (*COLUMNS, "status", "ended_at", "ending", "lasted_seconds", "expected")


@dataclass(frozen=True, slots=True)
class Alert:
    """A problem from its start to its end; one with no `ended_at` is still open."""

    steps: Sequence[tuple[datetime, Finding]]
    """The time and finding that opened it, then those of each rise in its tier."""
    ended_at: datetime | None = None
    ending: Event | None = None

    @property
    def at(self) -> datetime:
        """When it began."""
        return self.steps[0][0]

    @property
    def finding(self) -> Finding:
        """The finding with the highest tier."""
        return self.steps[-1][1]

    def record(self, end: datetime) -> dict[str, object]:
        """The alert as a row of `FIELDS`; `end` is where the history stops."""
        finding, lasted = self.finding, (self.ended_at or max(end, self.at)) - self.at
        reason = finding.reason
        if finding.expected and finding.expected not in reason:
            reason = f"{reason} ({finding.expected})"
        return {
            "table": finding.table,
            "check": finding.check,
            "tier": finding.tier,
            "at": self.at,
            "lasted": describe_duration(lasted) + ("" if self.ended_at else ", still open"),
            "reason": reason,
            "status": finding.status,
            "ended_at": self.ended_at,
            "ending": self.ending,
            "lasted_seconds": int(lasted.total_seconds()),
            "expected": finding.expected,
        }

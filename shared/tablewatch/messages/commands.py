"""Commands: what people ask a service to do.

A command is published to the topic of the service that owns it. It has a unique id and absolute
times, and its outcome is stored in the commit that carries it out, so a redelivery does no harm.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Self

from pydantic import AwareDatetime

from tablewatch.messages.findings import Affected, Finding, Tier
from tablewatch.names import Pattern, split_name

ACCEPTABLE_CHECKS = ("volume", "schema", "values", "freshness")
"""The checks of a table whose problems `accept` can end."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Command:
    """Who asked, when and why, and about what."""

    kind: ClassVar[str]
    id: str
    at: AwareDatetime
    by: str
    reason: str = ""
    incident_id: str | None = None
    table: str | None = None


@dataclass(frozen=True, slots=True)
class Window:
    """The span of a table's data from `start` up to but not including `end`."""

    start: AwareDatetime
    end: AwareDatetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Accept(Command):
    """For the detector: take the table's volume, schema, silence or absence as the new normal."""

    kind: ClassVar[str] = "accept"
    table: str
    checks: tuple[str, ...] = ()
    """Only these; none means all that can be accepted."""
    retire: bool = False
    """Stop checking the table's freshness until its next write."""
    also: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """More tables or pipelines, each with its checks."""
    reply_url: str | None = None
    """Where the person who clicked a button is told the outcome."""
    until: AwareDatetime | None = None
    """For a planned change: accept what changes until then. The tables are then patterns."""

    @classmethod
    def for_incidents(cls, asked: Command, incidents: Iterable[tuple[str, str, str]]) -> list[Self]:
        """The commands that accept incidents, each given as its id, table and check.

        One covers all tables. A pipeline's or a test's failure is stored apart, and needs its own.
        """
        groups: dict[str, list[tuple[str, str, str]]] = defaultdict(list)
        for each in sorted(incidents):
            groups[asked.id if each[2] in ACCEPTABLE_CHECKS else f"{asked.id}-{each[0]}"].append(
                each
            )
        commands = []
        for key, group in groups.items():
            checks: dict[str, tuple[str, ...]] = defaultdict(tuple)
            for _, table, check in group:
                checks[table] += (check,)
            first, *rest = sorted(checks.items())
            command = cls(
                id=key,
                at=asked.at,
                by=asked.by,
                reason=asked.reason,
                incident_id=group[0][0] if len(group) == 1 else None,
                table=first[0],
                checks=first[1],
                also=tuple(rest),
            )
            commands.append(command)
        return commands


@dataclass(frozen=True, slots=True, kw_only=True)
class Report(Command):
    """For the statuslog: open an incident for a wrong number that a person saw."""

    kind: ClassVar[str] = "report"
    incident_id: str
    table: str
    window: Window
    claim: str
    column: str | None = None
    expected: str | None = None
    tier: Tier = Tier.WARNING
    owner: str | None = None
    runbook: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Close(Command):
    """For the statuslog: end an incident that a person reported."""

    kind: ClassVar[str] = "close"
    incident_id: str
    table: str
    repaired: bool = True
    """FIXED; else ACCEPTED, as when the number turned out to be right."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Quarantine(Command):
    """For the statuslog: mark a window of the incident's table as not to be used."""

    kind: ClassVar[str] = "quarantine"
    incident_id: str
    table: str
    window: Window
    column: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class LiftQuarantine(Command):
    """For the statuslog: lift the incident's quarantines that were set before this command."""

    kind: ClassVar[str] = "lift_quarantine"
    incident_id: str
    table: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Note(Command):
    """For the statuslog: put something that was done or seen in the incident's timeline."""

    kind: ClassVar[str] = "note"
    incident_id: str
    table: str
    text: str
    evidence: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Acknowledge(Command):
    """For the notifier: no reminders of the incident, or of any that shares its cause."""

    kind: ClassVar[str] = "acknowledge"
    incident_id: str
    until: AwareDatetime
    also: tuple[str, ...] = ()
    """The ids of more incidents."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Silence(Command):
    """For the notifier: hold back alerts about whatever matches. Its id names the silence."""

    kind: ClassVar[str] = "silence"
    pattern: str
    until: AwareDatetime
    only: tuple[tuple[str, str], ...] = ()
    """For a snooze, in place of the pattern: these tables and checks, and what they cause."""

    def covers(self, finding: Finding) -> bool:
        """Whether it holds back the finding's alerts, for as long as it lasts."""
        if not self.only:
            return Pattern.parse(self.pattern).covers(*split_name(finding.table))
        own = finding.table, finding.check
        return any(own == each or finding.cause == each[0] for each in self.only)


@dataclass(frozen=True, slots=True, kw_only=True)
class LiftSilence(Command):
    """For the notifier: end a silence early."""

    kind: ClassVar[str] = "lift_silence"
    silence_id: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Advise(Command):
    """For the notifier: warn those downstream now, and tell them when it is clear."""

    kind: ClassVar[str] = "advise"
    incident_id: str
    affected: tuple[Affected, ...]
    window: Window | None = None
    """None means since the incident opened."""
    next_update: AwareDatetime

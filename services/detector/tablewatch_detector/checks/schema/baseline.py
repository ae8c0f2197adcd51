"""What is stored about a table's schema, and how a reading updates it."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from pydantic import AwareDatetime

from tablewatch.messages.findings import Tier
from tablewatch_detector.checks.schema.diff import SchemaChange, diff

ACCEPTED_AFTER = timedelta(days=7)
_MOST_NOTED = 8


@dataclass(frozen=True, slots=True)
class SchemaReading:
    """One table's schema as a scan found it. With no digest and no problem, it has no columns."""

    digest: int | None = None
    fields: str | None = None
    """Packed, and only fetched where the digest has moved."""
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class NotedChange:
    """A change, and the scan that saw it."""

    at: AwareDatetime
    change: SchemaChange


@dataclass(frozen=True, slots=True)
class BrokenSchema:
    """The current fields, kept while they have a breaking change from the baseline."""

    fields: str
    since: AwareDatetime
    latest: AwareDatetime
    """When something last broke."""


@dataclass(frozen=True, slots=True)
class SchemaBaseline:
    """One table's last good schema; `SchemaBaseline()` has seen nothing."""

    digest: int | None = None
    """Of the schema that was seen last, good or not."""
    fields: str = ""
    broken: BrokenSchema | None = None
    recent: tuple[NotedChange, ...] = ()
    """The last few changes, newest first."""
    accepted: AwareDatetime | None = None


def observe(baseline: SchemaBaseline, reading: SchemaReading, now: datetime) -> SchemaBaseline:
    """The baseline after a reading."""
    fields, broken = reading.fields, baseline.broken
    if fields is None or reading.digest == baseline.digest:
        return baseline
    if baseline.digest is None:
        return SchemaBaseline(reading.digest, fields)
    step = diff(broken.fields if broken else baseline.fields, fields)
    recent = (*(NotedChange(now, change) for change in step[:_MOST_NOTED]), *baseline.recent)
    baseline = replace(baseline, digest=reading.digest, recent=recent[:_MOST_NOTED])
    breaks = {change for change in diff(baseline.fields, fields) if change.breaks}
    if not breaks:
        return replace(baseline, fields=fields, broken=None)
    # Added columns wait until the finding closes, or undoing a rename would be a removal too.
    if broken and breaks.issubset(diff(baseline.fields, broken.fields)):
        return replace(baseline, broken=replace(broken, fields=fields))
    since = broken.since if broken else now
    return replace(baseline, broken=BrokenSchema(fields, since, now), accepted=None)


def accept(baseline: SchemaBaseline, at: datetime) -> SchemaBaseline:
    """Take the present schema as good, unless more has broken since the command was given."""
    return _close(baseline, at, at)


def age(baseline: SchemaBaseline, now: datetime, tier: Tier) -> SchemaBaseline:
    """Accept a schema in which nothing more has broken for a week, below the critical tier."""
    return baseline if tier is Tier.CRITICAL else _close(baseline, now - ACCEPTED_AFTER, now)


def _close(baseline: SchemaBaseline, broken_by: datetime, now: datetime) -> SchemaBaseline:
    broken = baseline.broken
    if broken is None or broken.latest > broken_by:
        return baseline
    return replace(baseline, fields=broken.fields, broken=None, accepted=now)

"""A schema baseline as a finding."""

from datetime import datetime, timedelta, tzinfo

from tablewatch.config.model import Settings
from tablewatch.messages.findings import Finding, Status
from tablewatch.text import cut
from tablewatch.times import describe_time, time_tag
from tablewatch_detector.checks.schema.baseline import SchemaBaseline, SchemaReading
from tablewatch_detector.checks.schema.diff import SchemaChange, diff

CHECK = "schema"
_ACCEPTED_FOR = timedelta(days=7)
_IN_REASON = 3
_IN_EVIDENCE = 40


def finding(
    baseline: SchemaBaseline,
    reading: SchemaReading,
    table: str,
    settings: Settings,
    zone: tzinfo,
    now: datetime,
) -> Finding | None:
    """The verdict once `reading` has been observed; None for a table that never had columns."""
    status, since, evidence, accepted = Status.UNKNOWN, None, None, False
    headline = detail = None
    if reading.problem:
        reason = f"cannot read the schema: {reading.problem}"
    elif reading.digest is None:
        if baseline.digest is None:
            return None
        reason = "cannot read the schema: INFORMATION_SCHEMA.COLUMNS does not list the table"
    elif reading.digest != baseline.digest:
        reason = "the schema changed while it was being read"
    elif broken := baseline.broken:
        changes = diff(baseline.fields, broken.fields)
        status, since = Status.FAILING, broken.since
        breaks = _listed([str(each) for each in changes if each.breaks], _IN_REASON, "; ")
        reason = f"{breaks} (seen {describe_time(broken.latest, zone)})"
        headline, detail = _in_short([each for each in changes if each.breaks], breaks)
        detail = f"{detail}; seen {time_tag(broken.latest)}"
        said = min(_IN_REASON, sum(each.breaks for each in changes))
        evidence = _listed([str(each) for each in changes[said:]], _IN_EVIDENCE, "\n") or None
    else:
        status = Status.OK
        accepted = baseline.accepted is not None and now - baseline.accepted < _ACCEPTED_FOR
        reason = "the new schema was accepted" if accepted else _unbroken(baseline, zone)
    return Finding(
        table=table,
        check=CHECK,
        status=status,
        tier=settings.tier,
        reason=reason,
        owner=settings.owner,
        runbook=settings.runbook,
        since=since,
        source="INFORMATION_SCHEMA.COLUMNS",
        evidence=evidence,
        accepted=accepted,
        headline=headline,
        detail=detail,
        expectable=status is Status.FAILING,
    )


def _in_short(breaks: list[SchemaChange], listed: str) -> tuple[str, str]:
    """The headline, and the details of the changes that it leaves out."""
    removed = all(each.kind == "removed" for each in breaks)
    if len(breaks) != 1:
        return f"{'lost' if removed else 'changed'} {len(breaks):,} columns", listed
    (change,), name = breaks, cut(breaks[0].path, 60)
    if removed:
        return f"lost the column {name}", f"Queries that read this {change.before} column now fail"
    return f"changed the column {name}", f"From {change.before} to {change.after}"


def _unbroken(baseline: SchemaBaseline, zone: tzinfo) -> str:
    reason = "has the columns that are expected"
    if baseline.recent and not (last := baseline.recent[0]).change.breaks:
        return f"{reason}; {last.change} (seen {describe_time(last.at, zone)})"
    return reason


def _listed(items: list[str], most: int, separator: str) -> str:
    more = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return separator.join(items[:most] + more)

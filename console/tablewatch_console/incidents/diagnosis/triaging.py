"""Chooses between captured and live evidence for `triage`."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from tablewatch.budget import Budget
from tablewatch.errors import BadInput
from tablewatch.messages.findings import ACCESS, CONFIG
from tablewatch.times import describe_time
from tablewatch_console.incidents.diagnosis.lineage_query import LineageQuery
from tablewatch_console.incidents.lookup import Lookup, UnknownName
from tablewatch_detector.api import (
    Answer,
    CapturedEvidence,
    Evidence,
    ProfileKind,
    Reply,
    ask,
    examine,
    is_table,
    last_captured,
)
from tablewatch_statuslog.api import IncidentRecord


@dataclass(frozen=True, slots=True)
class Triage:
    """The result of `triage` for a table or pipeline."""

    table: str
    answers: Sequence[Answer]
    """All five for a table; for a pipeline, only that it failed."""
    as_of: datetime
    incident_id: str | None = None
    """The incident that it was captured for."""
    preface: Sequence[str] = ()
    postscript: Sequence[str] = ()
    complete: bool = True
    """False if the relevant job history could not be read."""


def triage(query: LineageQuery, typed: str, now: bool) -> Triage:
    """Answer from an incident's captured evidence; with `now`, or if it has none, from BigQuery."""
    table, incidents, by_id = _resolve(query, typed)
    chosen = [incident for incident in incidents if by_id or not incident.ended]
    if not is_table(table):
        return _of_pipeline(query, table, chosen or incidents)
    preface = [f"{_span(query, incident)}: {incident.latest.reason}" for incident in chosen]
    captures = [] if now else [(c, row) for c in chosen if (row := _captured(query, c))]
    if captures:
        incident, row = max(captures, key=lambda pair: pair[1].captured_at)
        at = describe_time(row.captured_at, query.config.timezone)
        whose = f", for incident {incident.id}" if len(chosen) > 1 else ""
        source = f"Evidence as captured {at}{whose}; --now looks again."
        return _of_table(query, row.evidence, incident.id, [*preface, source], _upstream(incident))
    if by_id and chosen[0].ended and not now:
        raise BadInput(f"no evidence is kept of incident {chosen[0].id}; --now looks at {table}")
    evidence = examine(query.radius, table, query.now, Budget())
    source = f"Evidence as of now, {describe_time(query.now, query.config.timezone)}."
    postscript = []
    if incidents and not chosen and (before := _captured(query, incidents[-1])):
        postscript = [
            f"Its last incident has ended; `tablewatch triage {incidents[-1].id}` "
            "has that evidence.",
            f"  {before.result}",
        ]
    return _of_table(query, evidence, None, [*preface, source], postscript)


def _resolve(query: LineageQuery, typed: str) -> tuple[str, list[IncidentRecord], bool]:
    """The table, the matching incidents, and whether the text was an incident's id."""
    if query.store:
        # The lineage knows more names than the status log does.
        with suppress(UnknownName):
            name, incidents = Lookup(query.store).find(typed)
            table = name or incidents[0].table
            own = incidents and all(incident.check in (ACCESS, CONFIG) for incident in incidents)
            if own and table not in query.radius.profiles:
                raise BadInput(
                    f"{table} is not a table or a pipeline: {incidents[-1].opened.reason}"
                )
            return table, incidents, name is None
    return query.node(typed), [], False


def _captured(query: LineageQuery, incident: IncidentRecord) -> CapturedEvidence | None:
    opened, ended = incident.opened, incident.ended
    key, since = (incident.table, opened.check_name), min(opened.happened_at, opened.noticed_at)
    if query.store is None:
        return None
    return last_captured(query.store, key, since, ended.noticed_at if ended else None, Budget())


def _span(query: LineageQuery, incident: IncidentRecord) -> str:
    zone = query.config.timezone
    since = describe_time(incident.opened.happened_at, zone)
    span = f"Incident {incident.id} ({incident.check}, {incident.latest.tier}) since {since}"
    if incident.ended:
        span += f", {incident.ended.event} {describe_time(incident.ended.happened_at, zone)}"
    return span


def _of_table(
    query: LineageQuery, seen: Evidence, incident: str | None, before: list[str], after: list[str]
) -> Triage:
    answers = ask(seen, query.config.timezone)
    unread = seen.kind is ProfileKind.TABLE and (seen.jobs_problem or seen.attempts_problem)
    return Triage(seen.table, answers, seen.at, incident, before, after, complete=not unread)


def _upstream(incident: IncidentRecord) -> list[str]:
    cause = incident.latest.cause
    return [f"It began upstream: `tablewatch triage {shlex.quote(cause)}`."] if cause else []


def _of_pipeline(query: LineageQuery, name: str, incidents: Sequence[IncidentRecord]) -> Triage:
    if not incidents:
        raise BadInput(f"{name} is not a table in BigQuery, and has no failed run on record")
    incident = incidents[-1]
    latest = incident.latest
    details = (latest.evidence or "").splitlines()
    answer = Answer(
        number=2,
        question="Did it fail?",
        reply=Reply.YES,
        wrong=True,
        reason=latest.reason,
        details=tuple(details),
    )
    return Triage(
        name, [answer], incident.opened.noticed_at, incident.id, [_span(query, incident) + "."]
    )

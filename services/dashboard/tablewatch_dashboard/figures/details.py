"""The data of one table's page."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from operator import sub

from tablewatch.config.keys.freshness import AnyIn
from tablewatch.messages.findings import Status
from tablewatch.names import console_url
from tablewatch_dashboard.figures.counts import counts
from tablewatch_dashboard.figures.lineage import lineage_drawing
from tablewatch_dashboard.figures.responses import actions, told
from tablewatch_dashboard.figures.subjects import shown_status, subjects_of
from tablewatch_dashboard.figures.time_breakdown import blind_spans
from tablewatch_dashboard.shapes import (
    CheckStatus,
    ColumnChange,
    PastIncident,
    TableDetails,
    TriageAnswer,
    TriageAnswers,
    ValueChart,
)
from tablewatch_dashboard.spans import maybe_seconds, seconds
from tablewatch_dashboard.state.snapshot import Snapshot
from tablewatch_detector.api import (
    CapturedEvidence,
    Profile,
    Reply,
    ValuesRow,
    ask,
    measure_charts,
    terms_of,
    unpack_history,
)
from tablewatch_statuslog.api import IncidentRecord, StatusRow


def details(snapshot: Snapshot, name: str) -> TableDetails | None:
    """A table's page, with each list newest first; None for a name that has no page."""
    subjects = subjects_of(snapshot)
    incidents = subjects.incidents(name)
    if not (incidents or subjects.checks(name)):
        return None
    config, settings = snapshot.config, snapshot.settings(name)
    profile, freshness = snapshot.profiles.get(name), subjects.freshness(name)
    baseline = profile.volume_baseline if profile else None
    checks = sorted(
        subjects.checks(name), key=lambda row: (row.status is Status.OK, row.check_name)
    )
    times, hidden = unpack_history(profile.history) if profile else ([], [])
    gaps = list(map(sub, times, [0, *times]))
    return {
        "runbook": settings.runbook,
        "consoleUrl": None if name == config.place() else console_url(name),
        "expected": freshness.expected if freshness else None,
        "staleAt": maybe_seconds(_deadline(snapshot, name)),
        "usual": profile.usual_seconds if profile else None,
        "writeGaps": gaps,
        # The gaps in which writes were dropped from the history, to keep it small.
        "thinned": [i for i, gap in enumerate(gaps) if hidden[i] >= gap],
        "blind": blind_spans(name, freshness, profile, snapshot.incidents, snapshot.calendar),
        "volume": counts(baseline, terms_of(settings, config)) if baseline else None,
        "values": _value_charts(snapshot.values.get(name)),
        "schema": _schema_changes(profile),
        "checks": [_check(row) for row in checks],
        "incidents": [_incident(each) for each in reversed(incidents)],
        "triage": _triage(snapshot.evidence.get(name, ()), config.timezone),
        "lineage": lineage_drawing(snapshot, name),
        "readers": [
            {"user": r.user, "on": r.last_seen.date().isoformat()}
            for r in snapshot.lineage.readers(name)
        ],
        "told": told(snapshot, name),
        "actions": actions(snapshot, name),
        "quarantines": [
            {"start": seconds(row.window_start), "end": seconds(row.window_end), "why": row.reason}
            for row in snapshot.quarantines.get(name, ())
            if row.lifted_at is None
        ],
    }


def _deadline(snapshot: Snapshot, name: str) -> datetime | None:
    """When the table turns stale; None if no write is expected."""
    row, profile = subjects_of(snapshot).freshness(name), snapshot.profiles.get(name)
    if not (row and profile) or profile.missing_since or profile.exemption:
        return None
    if row.known_status in (Status.GONE, Status.DORMANT):
        return None
    if row.table_name == name:
        return profile.stale_at
    if row.status is Status.STALE:
        return row.since
    rules = (snapshot.settings(e).freshness for e in subjects_of(snapshot).members[row.table_name])
    within = min(rule.within for rule in rules if isinstance(rule, AnyIn))
    return (
        row.last_write
        and max(row.last_write, profile.loader_accepted_at or row.last_write) + within
    )


def _value_charts(row: ValuesRow | None) -> list[ValueChart]:
    return [
        {
            "title": each.title,
            "isShare": each.is_share,
            "days": [(day.isoformat(), value, flagged) for day, value, flagged in each.days],
            "usual": each.usual,
        }
        for each in (measure_charts(row) if row else ())
    ]


def _schema_changes(profile: Profile | None) -> list[ColumnChange]:
    noted = profile.schema_baseline.recent if profile and profile.schema_baseline else ()
    return [{"at": seconds(n.at), "text": str(n.change), "breaks": n.change.breaks} for n in noted]


def _check(row: StatusRow) -> CheckStatus:
    return {
        "check": row.check_name,
        "status": shown_status(row.check_name, row.status),
        "reason": row.reason,
        "source": row.source,
        "evidence": row.evidence,
    }


def _incident(incident: IncidentRecord) -> PastIncident:
    opening, ending = incident.opened, incident.ended
    return {
        "event": shown_status(opening.check_name, Status(opening.event)),
        "check": opening.check_name,
        "openedAt": seconds(opening.happened_at),
        "endedAt": seconds(ending.happened_at) if ending else None,
        "endedAs": ending.event if ending else None,
        "reason": opening.reason,
        "cause": opening.cause,
        "triage": opening.triage,
        "evidence": opening.evidence,
    }


def _triage(captured: Sequence[CapturedEvidence], zone: tzinfo) -> TriageAnswers | None:
    """The five questions, as they stood when the table's latest problem was found."""
    latest = max(captured, key=lambda row: row.captured_at, default=None)
    if latest is None:
        return None
    answers: list[TriageAnswer] = [
        {
            "question": each.question,
            "verdict": each.reply,
            "status": "UNKNOWN"
            if each.reply is Reply.UNKNOWN
            else "FAILING"
            if each.wrong
            else "OK",
            "summary": each.reason,
            "evidence": "\n".join(each.details),
            "link": each.link,
        }
        for each in ask(latest.evidence, zone)
    ]
    return {"at": seconds(latest.captured_at), "check": latest.check_name, "answers": answers}

"""The data of the Now, Trends and Tables pages."""

from collections.abc import Iterator
from datetime import timedelta

from tablewatch.messages.findings import Incident
from tablewatch.names import NameKind, split_name
from tablewatch_dashboard.figures.holds import Holds
from tablewatch_dashboard.figures.subjects import shown_status, subjects_of
from tablewatch_dashboard.figures.time_breakdown import time_breakdown, unknown_checks
from tablewatch_dashboard.rule_suggestions import rule_for_period
from tablewatch_dashboard.shapes import LastScan, OpenIncident, Overview
from tablewatch_dashboard.spans import DAYS, WINDOWS, gaps, maybe_seconds, seconds, span_of
from tablewatch_dashboard.state.snapshot import Snapshot
from tablewatch_notifier.api import ScanRow
from tablewatch_statuslog.api import IncidentRecord

_TABLE_FIELDS = (
    *("name", "dataset", "isTable", "inBigQuery", "status", "tier", "owner", "lastWrite"),
    *("judgedSince", "firstDay", "unseen", "stale", "loader", "exemption", "holds"),
)
_INCIDENT_FIELDS = (
    *("table", "check", "event"),
    *("openedDay", "toDetect", "fixedDay", "toRecover"),
)


def overview(snapshot: Snapshot) -> Overview:
    """Everything but the tables' own pages."""
    calendar, health = snapshot.calendar, snapshot.health
    watched, scan = calendar.by_day(snapshot.watched), health.last_scan
    names, holds = subjects_of(snapshot).names, Holds(snapshot)
    return {
        "asOf": calendar.now,
        "zone": snapshot.config.timezone.key,
        "zoneNames": _zone_names(snapshot),
        "watch": [str(pattern) for pattern in snapshot.config.watch],
        "state": snapshot.config.state,
        "lastScan": _scan(scan) if scan else None,
        "overdue": health.overdue(snapshot.now),
        "pending": [
            {"to": p.destination, "waiting": p.waiting, "since": seconds(p.since), "error": p.error}
            for p in health.pending
        ],
        "dates": [day.isoformat() for day in calendar.dates],
        "edges": calendar.edges,
        "watched": [watched.get(day, 0) for day in range(DAYS)],
        "unwatched": gaps(snapshot.watched, calendar.start, calendar.now),
        "unknownChecks": [round(each) for each in unknown_checks(snapshot.scans, calendar)],
        "holds": holds.listed,
        "open": [_open(incident, holds) for incident in snapshot.open],
        "tables": [_TABLE_FIELDS, *(_table(snapshot, name, holds) for name in names)],
        "incidents": [
            _INCIDENT_FIELDS,
            *(
                _incident_row(snapshot, index, incident)
                for index, name in enumerate(names)
                for incident in snapshot.incidents.get(name, ())
            ),
        ],
        "advice": [
            ("table", "days", "effect", "rule"),
            *(() if snapshot.reading.is_brief else _suggestions(snapshot)),
        ],
    }


def _zone_names(snapshot: Snapshot) -> dict[str, str]:
    moments = (snapshot.now + timedelta(weeks=weeks) for weeks in range(-52, 5))
    local = (moment.astimezone(snapshot.config.timezone) for moment in moments)
    return {each.isoformat()[-6:]: f"{each:%Z}" for each in local}


def _scan(scan: ScanRow) -> LastScan:
    return {
        "at": seconds(scan.observed_at),
        "every": scan.every_seconds,
        "overdueAt": seconds(scan.overdue_at),
    }


def _open(incident: Incident, holds: Holds) -> OpenIncident:
    finding = incident.finding
    return {
        "id": incident.id,
        "table": finding.table,
        "check": finding.check,
        "status": shown_status(finding.check, finding.status),
        "tier": finding.tier,
        "owner": finding.owner,
        "reason": finding.reason,
        "cause": finding.cause,
        "triage": finding.triage,
        "since": seconds(incident.opened_at),
        "unverified": incident.unverified,
        "holds": holds.on_incident(incident),
    }


def _table(snapshot: Snapshot, name: str, holds: Holds) -> tuple[object, ...]:
    subjects = subjects_of(snapshot)
    freshness, (tier, owner) = subjects.freshness(name), subjects.tier_and_owner(name)
    profile, parts = snapshot.profiles.get(name), split_name(name)
    is_table = NameKind.of(name) is NameKind.TABLE
    days = (
        time_breakdown(freshness, profile, snapshot.incidents, snapshot.watched, snapshot.calendar)
        if freshness and is_table
        else None
    )
    written = snapshot.freshness(name) or profile
    in_bigquery = NameKind.of(name).in_bigquery and (
        len(parts) == 3 or name != snapshot.config.place()
    )
    return (
        name,
        ".".join(parts[:2]) if in_bigquery and len(parts) > 1 else None,
        int(is_table),
        int(in_bigquery),
        subjects.status(name),
        tier,
        owner,
        maybe_seconds(written.last_write) if written else None,
        days.began if days else None,
        days.first_day if days else None,
        list(days.unseen.items()) if days else [],
        list(days.stale.items()) if days else [],
        subjects.loaders.get(name),
        profile and ("retired" if profile.retired_at else profile.exemption),
        holds.on_table(name, tier, subjects.open(name)) if holds.listed else [],
    )


def _incident_row(snapshot: Snapshot, table: int, incident: IncidentRecord) -> tuple[object, ...]:
    opening, calendar = incident.opened, snapshot.calendar
    began, ended = span_of(incident, calendar.now)
    return (
        table,
        opening.check_name.partition(":")[0],
        opening.event,
        calendar.day_of(began),
        seconds(opening.noticed_at) - began,
        calendar.day_of(ended) if incident.was_fixed else None,
        ended - began if incident.was_fixed else None,
    )


def _suggestions(snapshot: Snapshot) -> Iterator[tuple[object, ...]]:
    """A rule for each period in which a table was noisy, if it differs from a shorter period's."""
    for index, name in enumerate(subjects_of(snapshot).names):
        last = None
        for days in WINDOWS if name in snapshot.incidents else ():
            if (suggestion := rule_for_period(snapshot, name, days)) and suggestion != last:
                yield index, days, " ".join(suggestion.remarks), suggestion.rule_line()
            last = suggestion

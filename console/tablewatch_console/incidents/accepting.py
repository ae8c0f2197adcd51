"""Builds the commands of `accept`, for open incidents or for a planned change."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from tablewatch.errors import BadInput
from tablewatch.messages.commands import ACCEPTABLE_CHECKS, Accept, Command
from tablewatch.messages.findings import FRESHNESS, Event, is_test
from tablewatch.messages.sending import Receipt
from tablewatch.names import Pattern, split_name
from tablewatch.state import Where
from tablewatch_console.incidents.lookup import UnknownName, first_few
from tablewatch_console.incidents.patterns import resolve_pattern
from tablewatch_console.incidents.session import Session
from tablewatch_notifier.api import is_expectable
from tablewatch_statuslog.api import RECENT_INCIDENTS, SCHEMA, IncidentRecord


def is_single_subject(session: Session, typed: str) -> bool:
    """Whether it names an incident, table, pipeline or failing dataset, and is not a pattern."""
    try:
        name, incidents = session.lookup.find(typed)
    except UnknownName:
        return "*" not in typed and resolve_pattern(typed, session.lookup.names)[1] is not None
    return name is None or len(split_name(name)) > 2 or any(not i.ended for i in incidents)


def accept_one(
    session: Session, typed: str, checks: Sequence[str], reason: str | None, retire: bool
) -> list[tuple[str, Receipt]]:
    """Accept one incident, or those of a table or pipeline. Gives each name with its outcome."""
    incidents = session.lookup.open_incidents(typed)
    tests = [each for each in incidents if is_test(each.check)]
    if retire or not tests:
        return [(incidents[0].table, session.accept(incidents, checks, reason, retire))]
    name = session.lookup.find(typed)[0] or incidents[0].table
    failing = sorted({each.check for each in incidents})
    if missing := [check for check in checks if check not in failing]:
        raise BadInput(f"{name} has no open {missing[0]!r} incident, only {first_few(failing)}")
    if name != tests[0].table:  # A pipeline: one command covers its tests on every table.
        command = Accept(**session.stamp(reason), table=name, checks=tuple(checks))
        return [(name, session.send(command))]
    # The failures of tests are stored apart from the table's other checks.
    chosen = [each for each in incidents if each.check in (checks or failing)]
    others = [each for each in chosen if not (is_test(each.check) or each.is_reported)]
    groups = [group for group in (others, [e for e in chosen if e in tests]) if group] or [chosen]
    return [(name, session.accept(group, [e.check for e in group], reason)) for group in groups]


def commands_for_open(
    session: Session, typed: Sequence[str], checks: Sequence[str], reason: str | None, retire: bool
) -> list[Accept]:
    """The commands for the open incidents that match and can be accepted."""
    found: dict[str, IncidentRecord] = {}
    for text in typed:
        if is_single_subject(session, text):
            name, incidents = session.lookup.find(text)
            incidents += session.lookup.failing_tests(name)
        else:
            incidents = _open_in(session, [_pattern(session, text)])
        found |= {each.id: each for each in incidents}
    chosen = [
        each
        for each in found.values()
        if _can_accept(each, checks) and (not retire or _is_stale(each))
    ]
    if not chosen:
        raise BadInput(
            f"nothing that can be accepted is open in {', '.join(typed)}; "
            "for a change that is still to come, add --for, as in --for 1d"
        )
    return [replace(each, retire=retire) for each in _commands(session, chosen, reason)]


def commands_for_planned(
    session: Session,
    typed: Sequence[str],
    checks: Sequence[str],
    reason: str | None,
    length: timedelta,
) -> list[Accept]:
    """One command for the planned changes, then those for changes that have incidents already."""
    patterns = [_pattern(session, text) for text in typed]
    first, *rest = ((str(pattern), tuple(checks)) for pattern in patterns)
    stamp = session.stamp(reason)
    plan = Accept(
        **stamp, table=first[0], checks=first[1], also=tuple(rest), until=stamp["at"] + length
    )
    changes = [
        each
        for each in _open_in(session, patterns)
        if _can_accept(each, checks)
        and each.check in ACCEPTABLE_CHECKS
        and (each.check != FRESHNESS or each.opened.event is Event.GONE)
    ]
    return [plan, *_commands(session, changes, reason)]


def _pattern(session: Session, typed: str) -> Pattern:
    pattern, hint = resolve_pattern(typed, session.lookup.names)
    if hint:
        raise BadInput(f"{pattern} matches nothing that is watched: {hint}")
    return pattern


def _open_in(session: Session, patterns: Sequence[Pattern]) -> list[IncidentRecord]:
    ids = [
        row.incident_id
        for row in session.lookup.rows(SCHEMA, RECENT_INCIDENTS)
        if not row.ending and any(each.covers(*split_name(row.table_name)) for each in patterns)
    ]
    return session.lookup.incidents(Where(RECENT_INCIDENTS.c.incident_id, "IN", ids)) if ids else []


def _can_accept(incident: IncidentRecord, checks: Sequence[str]) -> bool:
    if incident.ended or not incident.live or (checks and incident.check not in checks):
        return False
    return is_expectable(incident.live.finding)


def _is_stale(incident: IncidentRecord) -> bool:
    return incident.opened.event is Event.STALE


def _commands(
    session: Session, incidents: Sequence[IncidentRecord], reason: str | None
) -> list[Accept]:
    asked = Command(**session.stamp(reason))
    return Accept.for_incidents(asked, [(each.id, each.table, each.check) for each in incidents])

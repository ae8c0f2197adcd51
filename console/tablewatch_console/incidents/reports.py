"""Opens and closes the incidents that a person reports, as opposed to those that a check opens."""

from collections.abc import Callable

import click

from tablewatch.errors import BadInput, TablewatchError
from tablewatch.messages.commands import Close, Report
from tablewatch.messages.findings import Tier
from tablewatch.messages.responding import new_id
from tablewatch_console.incidents.sending import confirm
from tablewatch_console.incidents.session import Session
from tablewatch_console.incidents.stored_lineage import StoredLineage
from tablewatch_console.incidents.suggestions.checks import entry_name
from tablewatch_console.incidents.suggestions.gathering import suggested_rule
from tablewatch_console.incidents.windows import in_words, read_window
from tablewatch_console.output import say, warn
from tablewatch_statuslog.api import IncidentRecord


def open_report(
    session: Session,
    typed: str,
    start: str,
    end: str | None,
    claim: str,
    column: str | None,
    expected: str | None,
    tier: str | None,
) -> None:
    """Open an incident, unless the same report has one open, and print its id."""
    window, lineage = read_window(start, end, session.zone, session.now()), StoredLineage(session)
    table = lineage.table(typed)
    settings = lineage.settings(table)
    report = Report(
        **session.stamp(claim),
        incident_id=new_id(),
        table=table,
        window=window,
        claim=claim,
        column=lineage.column(table, column),
        expected=expected,
        tier=Tier(tier or settings.tier),
        owner=settings.owner,
        runbook=settings.runbook,
    )
    if incident := _already_open(session, report, to_now=end is None):
        click.echo(incident.id)
        say(f"Incident {incident.id} on {table} is open for this already.")
        return
    receipt = session.send(report)
    click.echo(report.incident_id)
    span = in_words(window, session.zone)
    try:
        confirm(receipt, f"Opened incident {report.incident_id} on {table} for {span}.", err=True)
    finally:  # It is open even if somebody could not be told.
        _save_evidence(session, lineage, report)
    if not receipt.told:
        warn("nobody has been told: it is silenced, waits for the digest, or no route takes it")


def close_report(
    session: Session,
    incident: IncidentRecord,
    reason: str | None,
    repaired: bool,
    lift: bool,
    rule: str | None,
    ask_for_rule: Callable[[], str | None],
) -> None:
    """End the incident, and note in its timeline the rule that will catch a repeat."""
    quarantined = bool(session.quarantines(incident))
    if quarantined and lift:  # First, so that the all-clear is true when it goes out.
        confirm(session.lift(incident.id, incident.table, reason), err=True)
    receipt = session.send(Close(**session.about(incident, reason), repaired=repaired))
    try:
        confirm(
            receipt, f"Incident {incident.id} on {incident.table} is {receipt.outcome}.", err=True
        )
    finally:  # It is closed even if somebody could not be told.
        if quarantined and not lift:
            warn(
                f"{incident.table} stays quarantined, and gates below it shut, until "
                f"`tablewatch incident quarantine {incident.id} --lift`"
            )
        if repaired and not rule:
            rule = _rule_for_next_time(session, incident, ask_for_rule)
        if rule:
            session.note(incident, f"rule for next time: {rule}")


def reported_incident(session: Session, typed: str) -> IncidentRecord:
    """The open incident with this id or table; raises BadInput if a check opened it."""
    incidents = session.lookup.open_incidents(typed)
    reported = [incident for incident in incidents if incident.is_reported]
    if not reported:
        raise BadInput(
            f"the {incidents[0].check} check opened incident {incidents[0].id}, and ends it when "
            "it passes again. `tablewatch accept` takes a change as the new normal; "
            "`ack` stops reminders"
        )
    return reported[0] if len(reported) == 1 else session.lookup.incident(typed)


def _already_open(session: Session, report: Report, to_now: bool) -> IncidentRecord | None:
    """The open incident that the same report made, as when a command is repeated after exit 3.

    With `to_now`, the window ends when the command is run, so its end is not compared.
    """
    for incident in session.lookup.find(report.table)[1]:
        was = None if incident.ended else session.report_of(incident)
        if (
            was
            and (was.claim, was.column) == (report.claim, report.column)
            and was.window.start == report.window.start
            and (to_now or was.window.end == report.window.end)
        ):
            return incident
    return None


def _save_evidence(session: Session, lineage: StoredLineage, report: Report) -> None:
    """Save the evidence before a repair overwrites it. No scan does so for a reported incident."""
    try:
        incident = session.lookup.incident(report.incident_id)
        session.note(incident, "saved the evidence", evidence=lineage.triage(report.table))
    except TablewatchError as error:
        warn(f"no evidence was saved: {error}")


def _rule_for_next_time(
    session: Session, incident: IncidentRecord, ask: Callable[[], str | None]
) -> str | None:
    """The config's entry for this incident; without one, suggest a rule and ask."""
    for index, entry in enumerate(session.config.checks):
        if entry.name == entry_name(incident):
            place = session.config.place("checks", index)
            say(f"The rule for this incident is in place, at {place}.")
            return f"the checks named {entry.name}, at {place}"
    say("A person found this, not a check. Add a rule that will catch the repeat:")
    try:
        click.echo(suggested_rule(session, incident))
    except TablewatchError as error:
        warn(f"`tablewatch incident rule {incident.id}` has none to suggest yet: {error}")
    return ask()

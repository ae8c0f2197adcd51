"""`incident open` and `close`: incidents that a person reports."""

from typing import TYPE_CHECKING

import click

from tablewatch.errors import TablewatchError
from tablewatch.messages.findings import Tier
from tablewatch_console.commands.incident_options import (
    by_option,
    can_ask,
    incident_argument,
    not_blank,
    reason_option,
    window_options,
)
from tablewatch_console.commands.options import config_option
from tablewatch_console.output import say, warn

if TYPE_CHECKING:
    from tablewatch_console.incidents.session import Session
    from tablewatch_statuslog.api import IncidentRecord


@click.command("open")
@click.argument("typed", metavar="TABLE")
@window_options
@click.option("--claim", required=True, callback=not_blank, help="What the person says is wrong.")
@click.option("--column", callback=not_blank, help="The column that holds the wrong figure.")
@click.option("--expected", callback=not_blank, help="The figure expected for the whole window.")
@click.option("--tier", type=click.Choice([t.value for t in Tier]), help="Default: the table's.")
@by_option
@config_option
def open_(
    typed: str,
    start: str | None,
    end: str | None,
    claim: str,
    column: str | None,
    expected: str | None,
    tier: str | None,
    by: str | None,
    location: str | None,
) -> None:
    """Record a wrong number that a person reported, and print the incident's id.

    It is announced, and its evidence saved, like any other's. It lasts until `incident close`.
    """
    from tablewatch.messages.commands import Report
    from tablewatch.messages.responding import new_id
    from tablewatch_console.incidents.reports import already_open, save_evidence
    from tablewatch_console.incidents.sending import confirm
    from tablewatch_console.incidents.session import Session
    from tablewatch_console.incidents.stored_lineage import StoredLineage
    from tablewatch_console.incidents.windows import in_words, read_window

    if start is None:
        raise click.UsageError("--from is needed: the first day or moment of the wrong data")
    session = Session(location, by)
    window, lineage = read_window(start, end, session.zone, session.now()), StoredLineage(session)
    table = lineage.table(typed)
    settings, column = lineage.settings(table), lineage.column(table, column)
    report = Report(
        **session.stamp(claim),
        incident_id=new_id(),
        table=table,
        window=window,
        claim=claim,
        column=column,
        expected=expected,
        tier=Tier(tier or settings.tier),
        owner=settings.owner,
        runbook=settings.runbook,
    )
    if incident := already_open(session, report, to_now=end is None):
        click.echo(incident.id)
        say(f"Incident {incident.id} on {table} is open for this already.")
        return
    receipt = session.sender.send(report)
    click.echo(report.incident_id)
    span = in_words(window, session.zone)
    try:
        confirm(receipt, f"Opened incident {report.incident_id} on {table} for {span}.", err=True)
    finally:  # It is open even if somebody could not be told.
        save_evidence(session, lineage, report)
    if not receipt.told:
        warn("nobody has been told: it is silenced, waits for the digest, or no route takes it")


@click.command("close")
@incident_argument
@reason_option
@click.option("--false-alarm", is_flag=True, help="The number was right: ACCEPTED, not FIXED.")
@click.option(
    "--lift-quarantine/--keep-quarantine",
    "lift",
    default=None,
    help="Default: ask, or keep it and warn where there is no terminal.",
)
@click.option(
    "--rule", callback=not_blank, help="The rule that will catch a repeat, or why none can."
)
@by_option
@config_option
def close(
    typed: str,
    reason: str | None,
    false_alarm: bool,
    lift: bool | None,
    rule: str | None,
    by: str | None,
    location: str | None,
) -> None:
    """End an incident that a person reported, and ask for a rule that catches the repeat.

    Everyone who was told of it hears that it is clear.
    """
    from tablewatch.messages.commands import Close
    from tablewatch_console.incidents.reports import reported_incident
    from tablewatch_console.incidents.sending import confirm
    from tablewatch_console.incidents.session import Session

    session = Session(location, by)
    incident = reported_incident(session, typed)
    if quarantined := bool(session.quarantines(incident)):
        if lift is None and can_ask():
            lift = click.confirm(f"{incident.table} is quarantined. Lift that too?", err=True)
        if lift:  # First, so that the all-clear is true when it goes out.
            confirm(session.lift(incident.id, incident.table, reason), err=True)
    receipt = session.sender.send(
        Close(**session.about(incident, reason), repaired=not false_alarm)
    )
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
        if not rule and not false_alarm:
            rule = _ask_for_rule(session, incident)
        if rule:
            session.note(incident, f"rule for next time: {rule}")


def _ask_for_rule(session: "Session", incident: "IncidentRecord") -> str | None:
    from tablewatch_console.incidents.suggestions.checks import entry_name
    from tablewatch_console.incidents.suggestions.gathering import suggested_rule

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
    if not can_ask():
        return None
    try:
        question = "Which rule will you add, or why none? (for the timeline; Enter skips)"
        return str(click.prompt(question, default="", show_default=False, err=True)).strip()
    except click.Abort:
        return None

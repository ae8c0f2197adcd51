"""`incident open` and `close`: incidents that a person reports."""

import click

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
    from tablewatch_console.incidents.reports import open_report
    from tablewatch_console.incidents.session import Session

    if start is None:
        raise click.UsageError("--from is needed: the first day or moment of the wrong data")
    open_report(Session(location, by), typed, start, end, claim, column, expected, tier)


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
    from tablewatch_console.incidents.reports import close_report, reported_incident
    from tablewatch_console.incidents.session import Session

    session = Session(location, by)
    incident = reported_incident(session, typed)
    if lift is None and can_ask() and session.quarantines(incident):
        lift = click.confirm(f"{incident.table} is quarantined. Lift that too?", err=True)
    close_report(session, incident, reason, not false_alarm, bool(lift), rule, _ask_for_rule)


def _ask_for_rule() -> str | None:
    if not can_ask():
        return None
    try:
        question = "Which rule will you add, or why none? (for the timeline; Enter skips)"
        return str(click.prompt(question, default="", show_default=False, err=True)).strip()
    except click.Abort:
        return None

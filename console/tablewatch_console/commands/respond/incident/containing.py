"""`incident notify` and `quarantine`: keeping a wrong number from spreading."""

import click

from tablewatch_console.commands.incident_options import (
    by_option,
    incident_argument,
    not_blank,
    reason_option,
    window_options,
)
from tablewatch_console.commands.options import config_option
from tablewatch_console.output import say


@click.command("notify")
@incident_argument
@window_options
@click.option(
    "--next-update",
    metavar="WHEN",
    default="1h",
    show_default=True,
    help="When they will hear from you again: a duration, or a time such as 16:00.",
)
@reason_option
@by_option
@config_option
def notify(
    typed: str,
    start: str | None,
    end: str | None,
    next_update: str,
    reason: str | None,
    by: str | None,
    location: str | None,
) -> None:
    """Tell the owners downstream which table is suspect, for which window.

    They get no theory of the cause, and hear again when the incident ends. Repeat it for each
    update. The window defaults to the quarantined or reported one, else to the outage.
    """
    from tablewatch_console.incidents.containment.notifying import notify_downstream
    from tablewatch_console.incidents.sending import confirm
    from tablewatch_console.incidents.session import Session
    from tablewatch_console.incidents.windows import read_next_update

    session = Session(location, by)
    due = read_next_update(next_update, session.zone, session.now())
    incident = session.lookup.incident(typed)
    window = session.window(incident, start, end)
    confirm(*notify_downstream(session, incident, window, due, reason))


@click.command("quarantine")
@incident_argument
@window_options
@click.option("--column", callback=not_blank, help="Default: the reported one, if any.")
@click.option("--lift", is_flag=True, help="Lift the incident's quarantines instead.")
@reason_option
@by_option
@config_option
def quarantine(
    typed: str,
    start: str | None,
    end: str | None,
    column: str | None,
    lift: bool,
    reason: str | None,
    by: str | None,
    location: str | None,
) -> None:
    """Mark a window in `quarantined_windows`, which shuts the gates downstream.

    The table itself is not touched. The window defaults to the reported one, and stays marked
    until it is lifted, even if the incident ends.
    """
    from tablewatch_console.incidents.containment import quarantining
    from tablewatch_console.incidents.sending import confirm
    from tablewatch_console.incidents.session import Session
    from tablewatch_console.incidents.windows import in_words

    if lift and (start or end or column):
        raise click.UsageError("--lift lifts all of the incident's windows, and takes no other")
    session = Session(location, by)
    if lift:
        for table, lifted in quarantining.lift_all(session, typed, reason):
            confirm(lifted, f"{table}: {lifted.outcome}.")
        return
    table, window, receipt = quarantining.quarantine(session, typed, start, end, column, reason)
    span = in_words(window, session.zone)
    if receipt is None:
        click.echo(f"{table} is quarantined for {span} already.")
        return
    confirm(receipt, f"Quarantined {table} for {span}.")
    if session.config.state_dataset is None:
        say("`tablewatch gate` heeds it. SQL in BigQuery cannot, since the state is in SQLite.")

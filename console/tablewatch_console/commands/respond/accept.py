"""`tablewatch accept`: take a change as the new normal."""

from datetime import timedelta

import click

from tablewatch_console.commands.incident_options import by_option, reason_option
from tablewatch_console.commands.options import DurationType, config_option


@click.command("accept")
@click.argument("typed", metavar="TABLE...", nargs=-1, required=True)
@click.option(
    "--for", "length", type=DurationType(), help="Also accept the changes of the next 2h, 1d, ..."
)
@click.option("--check", "checks", multiple=True, help="Only this check; may be repeated.")
@click.option("--retire", is_flag=True, help="Stop expecting a stale table until its next write.")
@reason_option
@by_option
@config_option
def command(
    typed: tuple[str, ...],
    length: timedelta | None,
    checks: tuple[str, ...],
    retire: bool,
    reason: str | None,
    by: str | None,
    location: str | None,
) -> None:
    """Take a table's silence, or a change in its volume or schema, as normal.

    Its incident ends as ACCEPTED. A table with a learned schedule may then skip the same hours of
    the week for eight weeks. It also ends the incident of a table that was dropped on purpose, or
    of a pipeline that will not run again. TABLE may be an incident's id, or a pattern such as
    'acme.legacy.*'.

    Give it --for before a planned change. For that long, tables that match may be dropped,
    renamed or change in volume, schema or values without an alert. One that stops loading still
    alerts.
    """
    from tablewatch_console.incidents import accepting
    from tablewatch_console.incidents.sending import confirm
    from tablewatch_console.incidents.session import Session

    if length and retire:
        raise click.UsageError("--retire is for tables that are stale now, and takes no --for")
    session = Session(location, by)
    if length:
        commands = accepting.commands_for_planned(session, typed, checks, reason, length)
    elif len(typed) > 1 or not accepting.is_single_subject(session, typed[0]):
        commands = accepting.commands_for_open(session, typed, checks, reason, retire)
    else:
        for name, receipt in accepting.accept_one(session, typed[0], checks, reason, retire):
            confirm(receipt, f"{name}: {receipt.outcome}.")
        return
    # All are sent before any is confirmed, which exits if somebody could not be told.
    for each, receipt in [(each, session.send(each)) for each in commands]:
        confirm(receipt, None if each.also or each.until else f"{each.table}: {receipt.outcome}.")

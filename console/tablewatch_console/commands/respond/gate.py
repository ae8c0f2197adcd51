"""`tablewatch gate`: let a scheduler pause the jobs that depend on something broken."""

from dataclasses import asdict

import click

from tablewatch.errors import Unavailable
from tablewatch.text import counted
from tablewatch_console.commands.options import config_option, format_option
from tablewatch_console.output import PROBLEMS, UNCHECKED, say, show, warn

_FIELDS = ("table", "check", "status", "reason", "incident_id")


@click.command("gate")
@click.argument("typed", metavar="TABLE...", nargs=-1, required=True)
@click.option("--self", "with_self", is_flag=True, help="The tables themselves must be well too.")
@click.option("--fail-open", is_flag=True, help="Exit 0 rather than 3 where it cannot tell.")
@config_option
@format_option
def command(
    typed: tuple[str, ...], with_self: bool, fail_open: bool, location: str | None, form: str
) -> None:
    """Say whether the job that builds these tables may run.

    Exits 1 while anything upstream is stale, failing or quarantined. Exits 3, unless --fail-open,
    if the monitor is overdue or something upstream could not be checked. It reads the state and
    scans nothing.
    """
    from tablewatch_console.incidents.containment.gating import find_blockers, overdue_note
    from tablewatch_console.incidents.session import Session

    try:
        session = Session(location)
        overdue = overdue_note(session)
        blockers, count = find_blockers(session, typed, with_self)
    except Unavailable as error:
        if not fail_open:
            raise
        show([], _FIELDS, form)
        warn(str(error))
        say("Open, by --fail-open: nothing was checked.")
        return
    show([asdict(each) for each in blockers], _FIELDS, form)
    certain = sum(each.is_certain for each in blockers)
    if overdue and not fail_open:
        say(f"Unknown: {overdue}.")
        raise click.exceptions.Exit(UNCHECKED)
    if overdue:
        warn(f"{overdue}; going by what it last knew")
    if certain:
        say(f"Shut: {counted(certain, 'problem')}.")
        raise click.exceptions.Exit(PROBLEMS)
    if blockers:
        unknown = f"{counted(len(blockers), 'check')} could not be run"
        say(f"Open, by --fail-open: {unknown}." if fail_open else f"Unknown: {unknown}.")
        raise click.exceptions.Exit(0 if fail_open else UNCHECKED)
    say(
        f"Open: nothing is wrong with the {counted(count, 'watched table')} that it depends on."
        if count
        else "Open: no watched table is known to lie upstream."
    )

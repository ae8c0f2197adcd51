"""`tablewatch silence`: hold back alerts for a while."""

from datetime import timedelta
from typing import TYPE_CHECKING

import click

from tablewatch.text import counted
from tablewatch_console.commands.incident_options import by_option, reason_option
from tablewatch_console.commands.options import DurationType, config_option, format_option
from tablewatch_console.output import say, show, warn

if TYPE_CHECKING:
    from tablewatch.messages.commands import Silence
    from tablewatch_console.incidents.session import Session

_FIELDS = ("id", "pattern", "since", "until", "by", "reason")


@click.command("silence")
@click.argument("words", metavar="PATTERN | list | lift ID", nargs=-1)
@click.option("--for", "length", type=DurationType(), help="How long, such as 2h.")
@reason_option
@click.option("--list", "listing", is_flag=True, help="Show the silences that are in force.")
@click.option("--lift", metavar="ID", help="End a silence early, by its id or its pattern.")
@by_option
@config_option
@format_option
def command(
    words: tuple[str, ...],
    length: timedelta | None,
    reason: str | None,
    listing: bool,
    lift: str | None,
    by: str | None,
    location: str | None,
    form: str,
) -> None:
    """Hold back alerts about whatever matches PATTERN; needs --for and --reason.

    A PATTERN is project, project.dataset or project.dataset.table, with * as a wildcard. The log
    still records everything, and what is open when the silence ends is announced then. As JSON or
    CSV, it prints the silences that it made, lifted or found.
    """
    from tablewatch_console.incidents.session import Session

    patterns = list(words)
    if patterns == ["list"]:
        patterns, listing = [], True
    elif patterns[:1] == ["lift"]:
        if len(patterns) != 2:
            raise click.UsageError("`silence lift` takes one id or pattern")
        patterns, lift = [], patterns[1]
    if len(patterns) + listing + (lift is not None) != 1:
        raise click.UsageError("give one PATTERN (in quotes if it holds a *), list or lift ID")
    if length and not patterns:
        raise click.UsageError("--for goes with a PATTERN")
    if listing:
        _list(Session(location, by), form)
    elif lift is not None:
        _lift(Session(location, by), lift, reason, form)
    elif length and reason:
        _silence(Session(location, by), patterns[0], length, reason, form)
    else:
        raise click.UsageError(
            "a silence needs --for and --reason, as in --for 2h --reason backfill"
        )


def _silence(session: "Session", typed: str, length: timedelta, reason: str, form: str) -> None:
    from tablewatch_console.incidents.patterns import resolve_pattern
    from tablewatch_console.incidents.sending import confirm

    pattern, hint = resolve_pattern(typed, session.lookup.names)
    silence, receipt = session.silence(pattern, length, reason)
    held = counted(sum(action.incident_id is not None for action in receipt.actions), "incident")
    if form != "table":
        _show(session, [silence], form)
    confirm(
        receipt,
        f"Silenced {pattern} until {session.time(silence.until)}, with {held} open. "
        f"`tablewatch silence lift {silence.id}` ends it early.",
        err=form != "table",
    )
    if hint:
        warn(f"{pattern} matches nothing that is watched so far: {hint}")


def _show(session: "Session", silences: "list[Silence]", form: str) -> None:
    records = [
        dict(zip(_FIELDS, (s.id, s.pattern, s.at, s.until, s.by, s.reason), strict=True))
        for s in silences
    ]
    show(records, _FIELDS, form, session.zone)


def _list(session: "Session", form: str) -> None:
    from tablewatch_console.incidents.patterns import active_silences

    silences = active_silences(session)
    _show(session, silences, form)
    if not silences:
        say("No silence is in force.")
    for index, window in enumerate(session.config.quiet_windows):
        if end := window.ends_at(session.now(), session.zone):
            place = session.config.place("quiet_windows", index)
            say(f"The quiet window at {place} is in force until {session.time(end)}.")


def _lift(session: "Session", typed: str, reason: str | None, form: str) -> None:
    from tablewatch_console.incidents.patterns import resolve_silences
    from tablewatch_console.incidents.sending import confirm

    found = resolve_silences(session, typed)
    for each in found:
        receipt = session.lift_silence(each.id, reason)
        confirm(receipt, err=form != "table")
    if form != "table":
        _show(session, found, form)

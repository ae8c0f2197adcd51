"""`tablewatch dlq`: the messages that a deployed service could not handle."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tablewatch.errors import BadInput, TablewatchError
from tablewatch.messages.topology import SERVICES
from tablewatch.text import one_line
from tablewatch.times import utc_now
from tablewatch_console.commands.options import (
    DurationType,
    Group,
    config_option,
    config_source,
    format_option,
    project_option,
)
from tablewatch_console.output import say, show

if TYPE_CHECKING:
    from tablewatch_console.dead_letters.letters import DeadLetter
    from tablewatch_console.dead_letters.queue import LeasedQueue

_COLUMNS = ("id", "service", "age", "attempts", "kind", "reason")
_DETAILS = (*_COLUMNS, "scan", "published_at", "dead_at", "bytes", "attributes")
_FIELDS = (*_DETAILS, "message")
_LISTED_BYTES = 2000

_Command = Callable[..., None]


def _queue_options(function: _Command) -> _Command:
    for option in (
        config_option,
        click.option(
            "--wait",
            type=DurationType(),
            default="5s",
            show_default=True,
            help="Stop reading once Pub/Sub has sent nothing for this long.",
        ),
        project_option,
        click.option(
            "--service",
            type=click.Choice([*(one.name for one in SERVICES), "all"], case_sensitive=False),
            default="all",
            show_default=True,
            help="Whose dead letters.",
        ),
    ):
        function = option(function)
    return function


def _id_arguments(function: _Command) -> _Command:
    everything = click.option("--all", "everything", is_flag=True, help="Every dead letter.")
    return click.argument("ids", nargs=-1, metavar="[ID]...")(everything(function))


@click.group("dlq", cls=Group)
def command() -> None:
    """List, show, replay or drop the messages that a service could not handle."""


@command.command("list")
@_queue_options
@format_option
def list_letters(form: str, **options: Any) -> None:
    """List the dead letters, oldest first. Nothing is consumed."""
    with _queue((), **options) as queue:
        _list(queue.letters, form)


@command.command("show")
@_id_arguments
@_queue_options
@format_option
def show_letters(ids: tuple[str, ...], everything: bool, form: str, **options: Any) -> None:
    """Print dead letters whole, with their attributes. Nothing is consumed."""
    with _queue(_require_ids_or_all(ids, everything), **options) as queue:
        if form != "table":
            show([letter.record(utc_now()) for letter in queue.letters], _FIELDS, form)
            return
        for letter in queue.letters:
            record = letter.record(utc_now())
            for name in _DETAILS:
                if record[name] not in (None, {}):
                    click.echo(f"{name.replace('_', ' ') + ':':14}{one_line(str(record[name]))}")
            click.echo(f"\n{letter.readable()}\n")


@command.command("replay")
@_id_arguments
@_queue_options
@format_option
@click.option("--dry-run", is_flag=True, help="List what would be replayed, and change nothing.")
def replay_letters(
    ids: tuple[str, ...], everything: bool, form: str, dry_run: bool, **options: Any
) -> None:
    """Send dead letters to their service again, oldest first.

    It is safe to run twice, or late: the services ignore what they have already applied. A
    message that fails again returns to the queue under a new id.
    """
    from tablewatch.clients.bus import PubSubBus
    from tablewatch_console.dead_letters.removal import replay

    with _queue(_require_ids_or_all(ids, everything), **options) as queue:
        if queue.letters and not dry_run:
            replay(queue.letters, queue.leases, PubSubBus(queue.project), say)
        if dry_run or form != "table":
            _list(queue.letters, form)
        if queue.letters:
            say(f"{'Would replay' if dry_run else 'Replayed'} {queue.tally()}.")


@command.command("drop")
@_id_arguments
@_queue_options
@format_option
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A new file to save them in. Default: ./dead-letters-TIME.jsonl.",
)
def drop_letters(
    ids: tuple[str, ...],
    everything: bool,
    form: str,
    yes: bool,
    output: Path | None,
    **options: Any,
) -> None:
    """Save dead letters to a file, and remove them from the queue."""
    from tablewatch_console.dead_letters.removal import drop

    path = output or Path(f"dead-letters-{utc_now():%Y%m%dT%H%M%S.%fZ}.jsonl")
    if os.path.lexists(path):
        raise BadInput(f"{path} exists and is never overwritten; name a new file with --output")
    with _queue(_require_ids_or_all(ids, everything), **options) as queue:
        _list(queue.letters, form)
        if not queue.letters:
            return
        if not yes:
            _confirm(f"Drop {queue.tally()}?")
        drop(queue.letters, queue.leases, path)
        say(f"Dropped {queue.tally()}; saved in {path}.")


def _confirm(question: str) -> None:
    try:
        agreed = click.confirm(question, err=True)
    except click.Abort:
        say("")
        agreed = False
    if not agreed:
        raise BadInput("nothing was dropped; answer y, or pass --yes")


def _require_ids_or_all(ids: tuple[str, ...], everything: bool) -> tuple[str, ...]:
    if bool(ids) == everything:
        raise click.UsageError("give either ids from `tablewatch dlq list`, or --all")
    return ids


def _queue(
    ids: Sequence[str], service: str, project: str | None, wait: timedelta, location: str | None
) -> AbstractContextManager["LeasedQueue"]:
    from tablewatch_console.dead_letters.queue import leased_queue

    project = project or os.environ.get("GOOGLE_CLOUD_PROJECT") or _configured_project(location)
    return leased_queue(project, service, ids, wait, say)


def _configured_project(location: str | None) -> str:
    try:
        return config_source(location).current().billing_project
    except TablewatchError as error:
        raise BadInput(
            f"{error}\nto do without a config, pass --project or set GOOGLE_CLOUD_PROJECT"
        ) from error


def _list(letters: Sequence["DeadLetter"], form: str) -> None:
    now = utc_now()
    show([letter.record(now, _LISTED_BYTES) for letter in letters], _FIELDS, form, columns=_COLUMNS)

"""`tablewatch incident`: the commands for handling an incident."""

import click

from tablewatch_console.commands.options import Group
from tablewatch_console.commands.respond.incident import containing, reading, reporting, rerunning


@click.group("incident", cls=Group)
def command() -> None:
    """List, report, contain, repair and close incidents.

    An INCIDENT is an id, its first four or more characters, or a table or pipeline that has one
    open incident.
    """


for each in (
    *(reading.list_, reading.show_, reading.rule),
    *(reporting.open_, reporting.close),
    *(containing.notify, containing.quarantine, rerunning.rerun),
):
    command.add_command(each)

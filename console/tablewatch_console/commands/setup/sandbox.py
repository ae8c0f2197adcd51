"""`tablewatch sandbox`: the stand-ins on their own."""

import os
import time
from contextlib import ExitStack

import click

from tablewatch.errors import BadInput
from tablewatch_console.commands.extras import demo_extra
from tablewatch_console.commands.options import Group
from tablewatch_console.local.pacing import stop_requests
from tablewatch_console.output import say


@click.group("sandbox", cls=Group)
def command() -> None:
    """Run a local stand-in for BigQuery."""


@command.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=9050,
    show_default=True,
    help="On 127.0.0.1; 0 takes any that is free.",
)
def bigquery(port: int) -> None:
    """Serve an empty stand-in for BigQuery, in which every project name exists.

    Google's clients can create datasets and tables in it, run SQL, stream rows, copy tables
    and upload CSV, JSON lines and Parquet. It keeps nothing once it is stopped.
    """
    with demo_extra():
        from tablewatch_sandbox.bigquery import Warehouse, create_app
        from tablewatch_sandbox.serving import serve

    with ExitStack() as stack:
        try:
            url = stack.enter_context(serve(create_app(Warehouse()), port))
        except OSError as error:
            why = os.strerror(error.errno or 0)
            raise BadInput(f"cannot listen on port {port}: {why}; try another --port") from None
        stopped = stack.enter_context(stop_requests())
        say("A stand-in for BigQuery is running until Ctrl-C. To use it, in another shell:")
        click.echo(f"export BIGQUERY_EMULATOR_HOST={url}")
        while not stopped():
            time.sleep(0.1)

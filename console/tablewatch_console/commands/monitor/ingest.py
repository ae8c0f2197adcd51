"""`tablewatch ingest`: record how a dbt run ended."""

import click

from tablewatch.errors import BadInput, Unavailable
from tablewatch_console.commands.incident_options import by_option
from tablewatch_console.commands.options import config_option
from tablewatch_console.output import warn


@click.command("ingest")
@click.argument("file", metavar="FILE")
@click.argument("dbt", metavar="[-- DBT_COMMAND...]", nargs=-1)
@click.option(
    "--exit-code",
    type=click.IntRange(0),
    help="dbt's exit code, so that a run that stopped without results counts as failed.",
)
@by_option
@config_option
def command(
    file: str, dbt: tuple[str, ...], exit_code: int | None, by: str | None, location: str | None
) -> None:
    """Record a dbt run, and alert at once if it failed.

    FILE is dbt's run_results.json or sources.json: a path, a gs:// URL, or - for standard input.
    Give it every run, since only a later success ends a failure. Exits 0 once the run is recorded,
    even a failed one.

    With a command, as in `ingest target/run_results.json -- dbt build`, it runs that first and
    exits with dbt's code if dbt failed. A run that stops without results is then a failure too.
    """
    from tablewatch_console.dbt.command import DbtExit, run_dbt
    from tablewatch_console.dbt.ingesting import ingest
    from tablewatch_console.incidents.session import Session

    if dbt and (exit_code is not None or file == "-"):
        raise BadInput("a command to run goes with neither --exit-code nor standard input")
    if dbt and dbt[0].lower().endswith(".json"):
        raise BadInput(f"ingest takes one file at a time, and {dbt[0]} is a second")
    # dbt runs before the config is read, so that a problem in Tablewatch never blocks it.
    ended = run_dbt(dbt, file) if dbt else DbtExit(exit_code or 0)
    dbt_code = ended.code if dbt else 0
    try:
        ingest(Session(location, by), file, ended)
    except (BadInput, Unavailable) as error:
        if not dbt_code:
            raise
        warn(f"the run was not recorded: {error}")
    except click.exceptions.Exit:
        if not dbt_code:
            raise
    raise click.exceptions.Exit(dbt_code)

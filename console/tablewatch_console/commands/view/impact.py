"""`tablewatch impact`: what lies downstream of a table."""

import click

from tablewatch_console.commands.options import clock, config_option, config_source
from tablewatch_console.output import BAD_USAGE, UNCHECKED, say, show, warn


@click.command("impact")
@click.argument("typed", metavar="TABLE")
@click.option("--depth", type=click.IntRange(min=1), help="Only so many steps down.")
@click.option(
    "--now", "live", is_flag=True, help="Also read the jobs and views since the last scan."
)
@config_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["tree", "table", "json", "csv"], case_sensitive=False),
    default="tree",
    show_default=True,
)
def command(typed: str, depth: int | None, live: bool, location: str | None, form: str) -> None:
    """List what is made from a table, with owners, dashboards and recent readers.

    It goes by the last scan and the config's lineage files; before any scan, it asks BigQuery.
    TABLE may be a failed pipeline. The list may be short if it exits 2, for a lineage file that
    cannot be used, or 3, for a source that could not be read.
    """
    from tablewatch_console.incidents.diagnosis.downstream import FIELDS, Downstream
    from tablewatch_console.incidents.diagnosis.lineage_query import LineageQuery

    query = LineageQuery(config_source(location).current(), clock()(), live)
    for gap in query.gaps:
        warn(gap)
    downstream = Downstream(query, query.node(typed))
    shown = [each for each in downstream.below if depth is None or each.depth <= depth]
    if form == "tree":
        click.echo("\n".join(downstream.tree(shown)))
    else:
        show(downstream.records(shown), FIELDS, form)
    say(downstream.summary())
    if query.gaps:
        raise click.exceptions.Exit(BAD_USAGE if query.has_bad_lineage_file() else UNCHECKED)

"""`tablewatch history`: the status log."""

from dataclasses import asdict

import click

from tablewatch.budget import Budget
from tablewatch.names import Pattern
from tablewatch.text import counted
from tablewatch_console.commands.options import (
    PatternType,
    config_option,
    config_source,
    format_option,
)
from tablewatch_console.output import say, show, warn

_COLUMNS = ("at", "table", "check", "event", "noticed_at", "reason")
_FIELDS = (
    *("table", "check", "event", "at", "noticed_at", "tier", "reason"),
    *("owner", "evidence", "incident_id", "scan_id"),
)


@click.command("history")
@click.argument("pattern", metavar="[TABLE]", type=PatternType(), required=False)
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    default=1000,
    show_default=True,
    help="Show only the latest so many; 0 shows all.",
)
@config_option
@format_option
def command(pattern: Pattern | None, limit: int, location: str | None, form: str) -> None:
    """Show when tables went wrong and recovered, oldest first.

    TABLE may also be a short name, a project, a dataset or a pattern such as '*.sales.orders_*'.
    """
    from tablewatch.state import open_store
    from tablewatch_console.incidents.lookup import Lookup
    from tablewatch_console.incidents.patterns import resolve_pattern
    from tablewatch_console.status import latest_transitions
    from tablewatch_statuslog.api import SCHEMA

    config = config_source(location).current()
    store = open_store(config)
    has_state = store.head(SCHEMA, Budget()) is not None
    found = latest_transitions(store, pattern, limit) if has_state else []
    hint = None
    if has_state and pattern and not found:  # Only now, since this reads every table's name.
        find, hint = resolve_pattern(str(pattern), Lookup(store).names)
        if find != pattern:
            pattern, found = find, latest_transitions(store, find, limit)
    rows = sorted(found[: limit or None], key=lambda row: (row.happened_at, row.position))
    records = [
        {**asdict(row), "table": row.table_name, "check": row.check_name, "at": row.happened_at}
        for row in rows
    ]
    show(records, _FIELDS, form, config.timezone, _COLUMNS)
    if not has_state:
        say(f"Nothing is recorded in {config.state} yet. `tablewatch run --once` makes a scan.")
    elif len(found) > len(rows):
        say(f"Only the latest {counted(limit, 'transition')}; --limit 0 shows all.")
    elif not rows and pattern:
        say(f"No transition is recorded for {pattern}.")
        if hint:
            warn(f"{pattern} matches nothing that is watched: {hint}")
    elif not rows:
        say("No transition is recorded: no scan has found a problem.")

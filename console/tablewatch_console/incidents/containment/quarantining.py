"""Quarantines a window of a table's rows, and lifts quarantines."""

from collections.abc import Iterator

from tablewatch.errors import BadInput
from tablewatch.messages.commands import Quarantine, Window
from tablewatch.messages.sending import Receipt
from tablewatch_console.incidents.lookup import require_table
from tablewatch_console.incidents.session import Session
from tablewatch_console.incidents.stored_lineage import StoredLineage


def quarantine(
    session: Session,
    typed: str,
    start: str | None,
    end: str | None,
    column: str | None,
    reason: str | None,
) -> tuple[str, Window, Receipt | None]:
    """Returns the table, the window and the receipt, which is None if it was quarantined already.

    The window, the column and the reason default to those of the incident's report.
    """
    incident = session.lookup.incident(typed)
    table, report = require_table(incident.table), session.report_of(incident)
    column = column and StoredLineage(session).column(table, column)
    reported = report.window if report else None
    window = reported if start is None and end is None else session.window(incident, start, end)
    if window is None:
        raise BadInput(f"which rows of {table} are wrong? Give --from and --to")
    column = column or (report.column if report else None)
    for row in session.quarantines(incident):
        if (Window(row.window_start, row.window_end), row.column_name) == (window, column):
            return table, window, None
    reason = reason or (report.claim if report else incident.opened.reason)
    command = Quarantine(**session.about(incident, reason), window=window, column=column)
    return table, window, session.send(command)


def lift_all(session: Session, typed: str, reason: str | None) -> Iterator[tuple[str, Receipt]]:
    """Lift the quarantines of an incident or a table; yields each table with its receipt."""
    if not (tables := session.quarantined_tables(typed)):
        raise BadInput(f"{typed} has no quarantine to lift")
    for incident_id, table in tables.items():
        yield table, session.lift(incident_id, table, reason)

"""Whether a job may run: what is wrong or unknown upstream of the tables that it builds."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from tablewatch.budget import Budget
from tablewatch.errors import Unavailable
from tablewatch.messages.commands import Window
from tablewatch.messages.findings import ACCESS, Status, is_unchecked
from tablewatch.names import split_name
from tablewatch_console.incidents.lookup import first_few
from tablewatch_console.incidents.session import Session
from tablewatch_console.incidents.stored_lineage import StoredLineage
from tablewatch_console.incidents.windows import in_words
from tablewatch_console.output import warn
from tablewatch_detector.api import Graph, failed_tables, is_table
from tablewatch_notifier.api import read_health
from tablewatch_statuslog.api import CURRENT_STATUS, SCHEMA, StatusRow

QUARANTINED = "QUARANTINED"


@dataclass(frozen=True, slots=True)
class Blocker:
    """One reason not to run. Its status is a check's, or QUARANTINED."""

    table: str
    check: str
    status: str
    reason: str
    incident_id: str | None = None

    @property
    def is_certain(self) -> bool:
        """Whether something is known to be wrong, rather than not known to be right."""
        return self.status != Status.UNKNOWN


def blocker_of(row: StatusRow) -> Blocker | None:
    """The check's latest finding as a blocker; None if it does not block."""
    status = row.status
    if row.incident_id and row.check_name != ACCESS:
        # An open incident counts even if the check could not run.
        status = row.known_status or status
    elif is_unchecked(row.check_name, status):
        status = Status.UNKNOWN
    elif not status.is_problem:
        return None
    return Blocker(row.table_name, row.check_name, status, row.reason, row.incident_id)


def inputs(
    tables: Collection[str], graph: Graph, failing: Collection[str], with_self: bool
) -> set[str]:
    """The tables and pipelines that must be healthy before the job that builds `tables` runs."""
    upstream = {each.table for table in tables for each in graph.upstream(table)}
    if with_self:
        return upstream | set(tables)
    writers = {node for table in tables for node in graph.parents(table) if not is_table(node)}
    # In a cycle a failing table is upstream of itself, and must not block the job that fixes it.
    in_cycle = {
        each.table
        for table in tables
        if table in failing or any(node in failing for node in writers)
        for each in graph.downstream(table)
    }
    return upstream - writers - in_cycle - set(tables)


def _relevant(
    nodes: Collection[str], tables: Collection[str], blockers: Iterable[Blocker]
) -> list[Blocker]:
    """The blockers of these nodes and of their datasets and projects, the certain ones first."""
    parts = [split_name(node) for node in nodes if is_table(node)]
    names = {*nodes, *(".".join(each[:length]) for each in parts for length in (1, 2))}
    # Lineage is read from the gated tables' own projects, so those must be readable too.
    containers = {".".join(split_name(table)[:length]) for table in tables for length in (1, 2)}
    found = [
        each
        for each in blockers
        if each.table in names or (each.table in containers and not each.is_certain)
    ]
    return sorted(found, key=lambda each: (not each.is_certain, each.table, each.check))


def overdue_note(session: Session) -> str | None:
    """A sentence if the monitor is overdue; raises Unavailable if it has never scanned."""
    health = read_health(session.store, session.now(), Budget())
    if health.last_scan is None:
        raise Unavailable(
            f"no scan has completed yet, going by {session.config.state}. "
            "`tablewatch run --once` makes one; in a deployment, `tablewatch tick` does"
        )
    last = session.time(health.last_scan.observed_at)
    return (
        f"the monitor is overdue: its last scan was {last}"
        if health.overdue(session.now())
        else None
    )


def find_blockers(
    session: Session, typed: tuple[str, ...], with_self: bool
) -> tuple[list[Blocker], int]:
    """What blocks the job, and how many watched tables were looked at."""
    lineage = StoredLineage(session)
    tables = [lineage.table(each) for each in typed]
    found = list(filter(None, map(blocker_of, session.lookup.rows(SCHEMA, CURRENT_STATUS))))
    for row in session.quarantines():
        span = in_words(Window(row.window_start, row.window_end), session.zone)
        reason = f"{span}, by {row.quarantined_by}" + (f": {row.reason}" if row.reason else "")
        found.append(Blocker(row.table_name, "quarantine", QUARANTINED, reason, row.incident_id))
    failing = {each.table for each in found if each.is_certain}
    nodes = inputs(tables, lineage.graph, failing, with_self)
    upstream = {node for node in nodes if is_table(node)}
    # A pipeline that builds these tables still counts if it failed at a step upstream of them.
    nodes |= {name for name, failed in failed_tables(lineage.runs).items() if failed & upstream}
    if unwatched := sorted(upstream - session.lookup.names):
        warn(f"not watched, so not judged: {first_few(unwatched)}")
    blockers, warnings = [], lineage.runs.only_warning()
    for each in _relevant(nodes | lineage.loader_datasets(nodes), tables, found):
        if (each.table, each.check) in warnings:
            warn(each.reason)
        else:
            blockers.append(each)
    for table in filter(lineage.has_unread_lineage, tables):
        reason = (
            f"its inputs are not known, since no scan has read the jobs of {split_name(table)[0]}; "
            "`tablewatch doctor` says why"
        )
        blockers.append(Blocker(table, "lineage", Status.UNKNOWN, reason))
    return blockers, len(upstream) - len(unwatched)

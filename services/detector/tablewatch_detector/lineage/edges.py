"""The stored lineage. Times are kept by the day, so that most ticks change no row."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Any, NamedTuple, Self

from pydantic import AwareDatetime

from tablewatch.state import Change, Rows, Table
from tablewatch_detector.lineage.nodes import RUN, Link, is_passing, sources_behind

JOBS = "jobs"
OPENLINEAGE = "openlineage"
VIEWS = "views:"

KEPT = timedelta(days=45)
"""How long an edge or a reader is kept after it was last seen: a monthly job may run late."""
_MAX_READERS = 10
# An edge of an intermediate node is only kept long enough to be joined to the next edge.
_INTERMEDIATE_KEPT = timedelta(days=8)
_RUN_KEPT = timedelta(days=2)
_DECLARED_REFRESH = timedelta(days=7)


class Hop(NamedTuple):
    """One node was made from another at some moment."""

    upstream: str
    downstream: str
    at: datetime


class TableRead(NamedTuple):
    """Someone queried a table without writing another."""

    table: str
    user: str
    at: datetime


@dataclass(frozen=True, slots=True)
class Edge:
    """One node feeds another, according to one source."""

    upstream: str
    downstream: str
    source: str
    """`jobs`, `openlineage`, `views:PROJECT/LOCATION`, or a file as `KIND:LOCATION`."""
    last_seen: AwareDatetime


@dataclass(frozen=True, slots=True)
class TableReader:
    """A person or service account, and the last day on which they queried a table."""

    user: str
    last_seen: AwareDatetime


@dataclass(frozen=True, slots=True)
class LatestReaders:
    """A table's latest readers, the most recent first."""

    table_name: str
    readers: tuple[TableReader, ...]


EDGES = Table(
    "lineage_edges",
    Edge,
    "Which table feeds which, who says so, and the day on which that was last seen.",
    key=("upstream", "downstream", "source"),
)
READERS = Table(
    "table_readers", LatestReaders, "Who has lately queried each table.", key=("table_name",)
)


@dataclass(frozen=True, slots=True)
class Lineage:
    """Every edge and reader as one value; `Lineage()` is empty."""

    edges: Mapping[tuple[str, str, str], Edge] = field(default_factory=dict)
    readers: Mapping[str, LatestReaders] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """Build it from stored rows."""
        return cls(
            {(row.upstream, row.downstream, row.source): row for row in rows[EDGES]},
            {row.table_name: row for row in rows[READERS]},
        )

    def changes_from(self, stored: "Lineage") -> list[Change[Any]]:
        """The row changes that turn `stored` into this."""
        return [
            Change.between(EDGES, stored.edges, self.edges),
            Change.between(READERS, stored.readers, self.readers),
        ]

    def links(self, watched: Container[str] = ()) -> set[Link]:
        """The links of the graph. Intermediate nodes are left out, unless they are watched."""
        hidden = cache(lambda node: node not in watched and is_passing(node))
        return {(up, down) for up, down, _ in self.edges if not (hidden(up) or hidden(down))}

    def with_hops(self, hops: Collection[Hop], source: str) -> Self:
        """Add observed hops, and a direct edge for each path through intermediate nodes."""
        added: dict[tuple[str, str, str], Edge] = {}

        def add(upstream: str, downstream: str, day: datetime) -> None:
            known = added.get(key := (upstream, downstream, source)) or self.edges.get(key)
            if upstream != downstream and (known is None or known.last_seen < day):
                added[key] = Edge(*key, day)

        for hop in hops:
            add(hop.upstream, hop.downstream, _day(hop.at))
        intermediate = cache(is_passing)
        if not any(intermediate(node) for key in added for node in key[:2]):
            return replace(self, edges={**self.edges, **added}) if added else self
        parents: dict[str, list[str]] = defaultdict(list)
        exits = []
        for edge in (edge for edge in {**self.edges, **added}.values() if edge.source == source):
            if intermediate(edge.downstream):
                parents[edge.downstream].append(edge.upstream)
            elif intermediate(edge.upstream):
                exits.append(edge)
        for edge in exits:
            for upstream in sources_behind([edge.upstream], parents, intermediate):
                add(upstream, edge.downstream, edge.last_seen)
        return replace(self, edges={**self.edges, **added})

    def with_declared(self, declared: Mapping[str, Collection[Link]], now: datetime) -> Self:
        """Replace all edges of each source given. Leave out a source that could not be read."""
        if not declared:
            return self
        edges = {key: edge for key, edge in self.edges.items() if edge.source not in declared}
        today = _day(now)
        for source, links in declared.items():
            for link in links:
                known = self.edges.get(key := (*link, source))
                recent = known and today - known.last_seen < _DECLARED_REFRESH
                edges[key] = known if known and recent else Edge(*key, today)
        return replace(self, edges=edges)

    def with_reads(self, reads: Iterable[TableRead]) -> Self:
        """Add readers, keeping each table's latest few."""
        days: dict[str, dict[str, datetime]] = {}
        for table, user, at in reads:
            if table not in days:
                known = self.readers[table].readers if table in self.readers else ()
                days[table] = {reader.user: reader.last_seen for reader in known}
            days[table][user] = max(_day(at), days[table].get(user, _day(at)))
        readers = dict(self.readers)
        for table, users in days.items():
            latest = sorted(sorted(users.items()), key=lambda pair: pair[1], reverse=True)
            readers[table] = LatestReaders(
                table, tuple(TableReader(*p) for p in latest[:_MAX_READERS])
            )
        return replace(self, readers=readers)

    def expired(self, now: datetime, files: Container[str]) -> Self:
        """Drop old edges and readers, and the edges of files that are not in `files`."""
        today = _day(now)

        def is_current(edge: Edge) -> bool:
            if edge.source not in (JOBS, OPENLINEAGE) and not edge.source.startswith(VIEWS):
                return edge.source in files
            age, ends = today - edge.last_seen, (edge.upstream, edge.downstream)
            if age > _RUN_KEPT and any(end.startswith(RUN) for end in ends):
                return False
            return age <= _INTERMEDIATE_KEPT or (age <= KEPT and not any(map(is_passing, ends)))

        readers = {}
        for table, row in self.readers.items():
            if recent := tuple(each for each in row.readers if today - each.last_seen <= KEPT):
                readers[table] = LatestReaders(table, recent)
        edges = self.edges
        if not all(map(is_current, edges.values())):  # Usually they are, and need no copy.
            edges = {key: edge for key, edge in edges.items() if is_current(edge)}
        return type(self)(edges, readers)


def _day(moment: datetime) -> datetime:
    return _start_of(moment.astimezone(UTC).date())


@cache  # So that all edges of a day share one value.
def _start_of(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)

"""What a scan already knows about a table and its neighbours, without a further query."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from tablewatch.messages.findings import ACCESS, CONFIG, FRESHNESS, PIPELINE, Finding, Status
from tablewatch.names import TableName, split_name
from tablewatch.text import cut
from tablewatch_detector.checks.schema.verdict import CHECK as SCHEMA
from tablewatch_detector.checks.values.settings import CHECK as VALUES
from tablewatch_detector.checks.volume.verdict import CHECK as VOLUME
from tablewatch_detector.lineage import Dashboard, Graph, is_table, node_of
from tablewatch_detector.lineage.nodes import is_metadata, is_passing, is_throwaway
from tablewatch_detector.observations import TableObservation
from tablewatch_detector.state.profile import Kind, Profile
from tablewatch_detector.triage.evidence import (
    MAX_JOBS,
    MAX_NEIGHBOURS,
    MAX_TEXT_BYTES,
    Evidence,
    Neighbour,
)

# A job ends a little after the write that it made, and its script may run on for a while.
_SLACK = timedelta(minutes=10)


class TriageContext:
    """One scan's observations, the profiles and findings that it led to, and the lineage."""

    def __init__(
        self,
        table_observations: Mapping[TableName, TableObservation],
        profiles: Mapping[TableName, Profile],
        graph: Graph,
        findings: Iterable[Finding],
        dashboards: Mapping[str, Dashboard],
        empty_datasets: Mapping[str, str] | None = None,
    ) -> None:
        self._observations, self._profiles = table_observations, profiles
        self._locations = {name[:2]: each.location for name, each in table_observations.items()}
        self._empty_datasets = empty_datasets or {}
        self._graph, self._dashboards = graph, dashboards
        self._by_check: dict[str, dict[str, Finding]] = defaultdict(dict)
        for finding in findings:
            self._by_check[finding.check][finding.table] = finding
        self._failed_checks: dict[str, list[str]] = defaultdict(list)
        for check in filter(is_declared, self._by_check):
            for table, finding in self._by_check[check].items():
                if finding.status is Status.FAILING:
                    self._failed_checks[table].append(cut(check, 200))

    def __contains__(self, table: str) -> bool:
        return self._profile(table) is not None

    @property
    def table_observations(self) -> dict[str, TableObservation]:
        """A copy of all the observations, by full name."""
        return {str(name): each for name, each in self._observations.items()}

    def observation(self, table: str) -> TableObservation | None:
        """What the scan saw of a watched table, if it found it."""
        return self._observations.get(TableName(*split_name(table)))

    def region(self, table: str) -> tuple[str, str] | None:
        """A table's project and location; None when its dataset could not be listed."""
        name = TableName(*split_name(table))
        location = self._locations.get(name[:2]) or self._empty_datasets.get(".".join(name[:2]))
        return (name.project, location) if location else None

    def known_evidence(self, table: str, now: datetime) -> Evidence:
        """The evidence about a table, without its inputs or anything that needs an API call."""
        profile = self._profiles[TableName(*split_name(table))]
        volume = self._by_check[VOLUME].get(table)
        freshness = self._by_check[FRESHNESS].get(table)
        schema = self._by_check[SCHEMA].get(table)
        values = self._by_check[VALUES].get(table)
        status = freshness.status if freshness else profile.status
        overdue = status in (Status.STALE, Status.GONE, Status.DORMANT)
        last = profile.last_write or profile.created_at or profile.first_seen
        start = last - _SLACK
        if overdue:
            # Under a column rule writes go on while the rows stay old; then those writes count.
            last = min(last, (freshness and freshness.last_write) or last)
            start = last + min(_SLACK, abs((profile.stale_at or now) - last) / 10)
        below = self._graph.skipping_down(self._graph.children(node_of(table)), self._is_view)
        consumers = [self._neighbour(node) for node in below - {table} if is_table(node)]
        # Outdated consumers first, then unknown ones, so that the limit cuts neither.
        written = profile.last_write or now
        consumers.sort(key=lambda c: (c.last_write or written, c.last_write is not None, c.table))
        dashboards = sorted(
            self._dashboards[node].name for node in below if node in self._dashboards
        )
        failures = (self._by_check[PIPELINE].get(up) for up in self._graph.parents(table))
        pipelines = [f"{f.table}: {f.reason}" for f in failures if f and f.status.is_problem]
        return Evidence(
            table=table,
            kind=profile.kind,
            at=now,
            overdue=overdue,
            window_start=start,
            last_write=profile.last_write,
            failed_pipelines=tuple(cut(text, MAX_TEXT_BYTES) for text in pipelines[:MAX_JOBS]),
            volume_status=volume.status if volume else None,
            volume_reason=_described(volume) if volume else None,
            broken_schema=_described(schema)
            if schema and schema.status is Status.FAILING
            else None,
            failed_checks=tuple(sorted(self._failed_checks[table])[:MAX_NEIGHBOURS]),
            # Not its reason, which may name a value: evidence outlasts `show_values`.
            unusual_values=f"it {values.headline}" if values and values.headline else None,
            consumers=tuple(consumers[:MAX_NEIGHBOURS]),
            consumer_count=len(consumers),
            dashboards=tuple(cut(name, 200) for name in dashboards[:MAX_NEIGHBOURS]),
        )

    def inputs(self, table: str, referenced: Iterable[str]) -> list[Neighbour]:
        """Its inputs, by the lineage and its latest jobs. Those with problems come first."""
        read = (node_of(name) for name in referenced if not is_metadata(name))
        permanent = [n for n in read if n in self or not (is_throwaway(n) or is_passing(n))]
        above = self._graph.skipping_up([*self._graph.parents(table), *permanent], self._is_view)
        return sorted(
            (self._neighbour(node) for node in above - {table} if is_table(node)),
            key=lambda each: (
                not (each.odd_volume or (each.status and each.status.is_problem)),
                each.status is Status.OK,
                each.table,
            ),
        )

    def _profile(self, node: str) -> Profile | None:
        return self._profiles.get(name) if (name := TableName.of(node)) else None

    def _is_view(self, node: str) -> bool:
        return (profile := self._profile(node)) is not None and profile.kind is Kind.VIEW

    def _neighbour(self, table: str) -> Neighbour:
        if (profile := self._profile(table)) is None:
            return Neighbour(table=table)
        freshness, volume = (self._by_check[check].get(table) for check in (FRESHNESS, VOLUME))
        return Neighbour(
            table=table,
            kind=profile.kind,
            last_write=profile.last_write if profile.kind.is_written else None,
            status=freshness.status if freshness else None,
            has_rhythm=profile.usual_seconds is not None,
            odd_volume=_described(volume) if volume and volume.status.is_problem else None,
        )


def is_declared(check: str) -> bool:
    """Whether a check is one of the config's `checks`, which judge a table's rows."""
    return check not in (ACCESS, CONFIG, FRESHNESS, PIPELINE, SCHEMA, VALUES, VOLUME)


def _described(finding: Finding) -> str:
    unsaid = finding.expected and finding.expected not in finding.reason
    expected = f" ({finding.expected})" if unsaid else ""
    return cut(finding.reason + expected, MAX_TEXT_BYTES)

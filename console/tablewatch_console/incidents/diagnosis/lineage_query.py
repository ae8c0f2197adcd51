"""Loads the lineage for `impact` and `triage`, and notes what is missing from it."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property

from tablewatch.budget import Budget
from tablewatch.config import Config
from tablewatch.errors import BadInput, Unavailable
from tablewatch.messages.findings import CONFIG
from tablewatch.state import Store, open_store
from tablewatch_console.incidents.lookup import UnknownName, first_few, resolve
from tablewatch_detector.api import (
    SCHEMA,
    BigQueryWarehouse,
    BlastRadius,
    Files,
    TableObservation,
    blast_radius,
    list_catalog,
    node_of,
    read_lineage_files,
)


class LineageQuery:
    """The stored lineage. With `live`, or before any scan, BigQuery is read as well."""

    def __init__(self, config: Config, now: datetime, live: bool) -> None:
        self.config, self.now = config, now
        self.gaps: list[str] = []
        """Why the lineage may be incomplete."""
        store = open_store(config)
        self.store: Store | None = None
        """None if there is no state to read."""
        try:
            head = store.head(SCHEMA, Budget())
        except Unavailable as error:  # Someone who may read the tables need not read the state.
            head = None
            self.gaps.append(f"going without what earlier scans learned: {error}")
        self.store = store if head else None
        self.live = live or not (head and head.memo.observed_at)
        self.radius = self._radius()
        self.gaps += self.radius.warnings

    def node(self, typed: str) -> str:
        """The full name of a typed table, pipeline or dataset outside BigQuery."""
        lineage_state = self.radius.lineage_state
        known = {
            *self.radius.profiles,
            *(failure.subject for failure in lineage_state.runs.failures.values()),
            *(node for link in lineage_state.lineage.links(self.radius.profiles) for node in link),
        }
        known.update(self.listed)
        if typed not in known:
            with suppress(UnknownName):  # A short name means a watched table before any other.
                return resolve(typed, {*self.radius.profiles, *self.listed})
        with suppress(UnknownName):
            return resolve(typed, known)
        known.update(self._in_manifests())
        try:
            return resolve(typed, known)
        except UnknownName as error:
            if not self.gaps:
                raise
            raise UnknownName(f"{error}\nthe lineage may lack it: {self.gaps[0]}") from error

    def has_bad_lineage_file(self) -> bool:
        """Whether one of the config's lineage files is missing or is not what it should be."""
        access_problems = read_lineage_files(Files(), self.config, {}, self.now).access_problems
        return any(problem.check_name == CONFIG for problem in access_problems)

    def _in_manifests(self) -> Iterator[str]:
        """Every table in the dbt manifests, including sources that no model reads."""
        for location in map(self.config.beside, self.config.lineage.dbt):
            with suppress(BadInput, Unavailable):  # Already among the gaps.
                yield from map(node_of, Files().read("dbt", location).tables.values())

    def _radius(self) -> BlastRadius:
        if self.live:
            try:
                return blast_radius(self.config, self.store, self.now, Budget(), live=True)
            except Unavailable as error:  # The lineage files can still be used.
                self.gaps.append(f"lineage lacks what BigQuery says now: {error}")
                self.live = False
        radius = blast_radius(self.config, self.store, self.now, Budget())
        self.gaps += self._unread(radius)
        return radius

    def _unread(self, radius: BlastRadius) -> Iterator[str]:
        memo = radius.state.memo
        projects = {name.project for name, p in radius.state.profiles.items() if not p.gone_at}
        read = {
            mark.rpartition("/")[0]
            for mark, until in memo.traced.jobs_until.items()
            if until == memo.observed_at
        }
        if projects and (unread := sorted({*projects, *self.config.job_projects} - read)):
            yield f"the last scan could not read the jobs of {first_few(unread)}; --now tries again"

    @cached_property
    def listed(self) -> dict[str, TableObservation]:
        """By node, the watched tables that BigQuery lists now; empty unless `live`."""
        if not self.live:
            return {}
        client, rulebook = BigQueryWarehouse().client(self.config), self.radius.rulebook
        tables = list_catalog(client, rulebook, (), Budget()).tables
        return {node_of(str(each.name)): each for each in tables if rulebook.reaches(*each.name)}

"""One scan's reading of BigQuery: the cheap sources for all tables, costlier ones for a few."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial

from google.cloud import bigquery

from tablewatch.budget import Budget
from tablewatch.config import Rulebook
from tablewatch.config.keys.freshness import NewestRow
from tablewatch.errors import OutOfTime
from tablewatch.names import TableName
from tablewatch_detector.checks.freshness.writes import time_problem
from tablewatch_detector.checks.volume.counts import awaited_shards
from tablewatch_detector.checks.watched import reports_deletion
from tablewatch_detector.observations import (
    OUT_OF_TIME,
    TABLE_STORAGE,
    TABLES_GET,
    MetadataReading,
    Observations,
    TableObservation,
)
from tablewatch_detector.state.detector import DetectorState
from tablewatch_detector.state.profile import Kind
from tablewatch_detector.warehouse.calls import FailedCall, each
from tablewatch_detector.warehouse.catalog import WatchedCatalog, list_catalog, observation_of
from tablewatch_detector.warehouse.history.jobs import JobHistory, read_job_history
from tablewatch_detector.warehouse.history.windows import OVERLAP
from tablewatch_detector.warehouse.schemas import read_all_schemas
from tablewatch_detector.warehouse.selection import choose
from tablewatch_detector.warehouse.sources import bulk
from tablewatch_detector.warehouse.sources.columns import ColumnReader
from tablewatch_detector.warehouse.sources.rechecks import ambiguous_changes, tables_to_recheck
from tablewatch_detector.warehouse.sources.single import TableGetter
from tablewatch_detector.warehouse.together import Region

# Limits on one scan's rechecks.
FEW_GETS = 50
MAX_GETS = 2000
MAX_AMBIGUOUS = 2 * bulk.PARTITIONED_PER_QUERY
_STREAMING_LOOKBACK = timedelta(days=7)


class Survey:
    """Adds what each source says to the observations, one source after another."""

    def __init__(
        self,
        client: bigquery.Client,
        getter: TableGetter,
        rulebook: Rulebook,
        state: DetectorState,
        now: datetime,
    ) -> None:
        self._client, self._getter = client, getter
        self._rulebook, self._state, self._now = rulebook, state, now
        self._tables: dict[TableName, TableObservation] = {}
        self._quota_wait_seconds = 0.0
        self._warnings: list[str] = []

    def run(self, learning: bool, budget: Budget) -> Observations:
        """Read each source in turn, giving each a share of the time that is left."""
        known, seconds = {name[:2] for name in self._state.profiles}, budget.remaining()
        listing = budget.share(0.5)
        catalog = list_catalog(self._client, self._rulebook, known, listing)
        listed = listing.used()
        self._get_missing(catalog, budget.share(0.1))
        self._tables = choose(catalog.tables, self._rulebook, self._now)
        self._find_late_shards(catalog)
        self._read_times(budget.share(0.7))
        history = self._read_jobs(budget.share(0.4))
        self._read_partition_times(self._tables.values(), budget.share(0.3))
        self._recheck_stale(budget.share(0.6))
        self._read_columns(budget.share(0.6))
        self._read_last_shards(budget.share(0.3))
        self._read_schemas(catalog, learning, budget)
        others = [table.name for table in catalog.tables if table.name not in self._tables]
        filled = {name[:2] for name in self._tables}
        return Observations(
            tables=self._tables,
            unreadable=catalog.unreadable,
            absent=catalog.absent,
            bystanders=[*catalog.datasets, *others],
            empty_datasets={
                ".".join(d): at for d, at in catalog.locations.items() if d not in filled
            },
            unlisted=catalog.unlisted,
            strain=max(listed, budget.used() - self._quota_wait_seconds / max(seconds, 1)),
            jobs_read=history.read_until,
            jobs_progress=history.progress,
            warnings=[*self._warnings, *history.warnings],
        )

    def _get_missing(self, catalog: WatchedCatalog, budget: Budget) -> None:
        """Ask by name for the tables that are about to be called gone."""
        missed = {
            name._replace(table=profile.shard or name.table)
            for name, profile in self._state.profiles.items()
            if profile.missing_since and not profile.gone_at and reports_deletion(profile)
        }
        if missed:
            missed -= {table.name for table in catalog.tables}
        names = sorted(name for name in missed if name[:2] in catalog.locations)[:FEW_GETS]
        for name, found in each(lambda name: self._getter.get(name, budget), names):
            if not isinstance(found, FailedCall):
                catalog.tables.append(observation_of(found, name, catalog.locations[name[:2]]))

    def _find_late_shards(self, catalog: WatchedCatalog) -> None:
        awaited = {
            name._replace(table=shard): self._tables[name]
            for name, profile in self._state.profiles.items()
            if profile.missing_shards and name in self._tables
            for shard in profile.missing_shards.names
        }
        for table in catalog.tables if awaited else ():
            if family := awaited.get(table.name):
                family.late_shards = [*family.late_shards, table.name.table]

    def _read_times(self, budget: Budget) -> None:
        """TABLE_STORAGE, then `__TABLES__` for what that left out, then `tables.get`."""
        left = [table for table in self._tables.values() if table.kind is Kind.TABLE]
        legacy = partial(bulk.read_legacy, warn=self._warnings.append)
        for source in (bulk.read_storage, legacy):
            readings, asked, left = source(self._client, left, budget.share(0.5)), left, []
            for table in asked:
                reading = readings.get(table.physical)
                if reading and not time_problem(reading, self._now):
                    table.reading = reading
                    if table.earlier_shards:
                        table.shard_readings = _shards(table, readings)
                else:
                    left.append(table)
        left += [table for table in self._tables.values() if table.kind is Kind.MATERIALIZED_VIEW]
        left.sort(key=self._read_order)
        before = budget.remaining()
        answers = self._getter.read([table.physical for table in left], budget)
        self._quota_wait_seconds = before - budget.remaining()
        for table in left:
            answer = answers[table.physical]
            if isinstance(answer, MetadataReading):
                table.reading = answer
            elif answer.not_found and not table.shard:
                del self._tables[table.name]  # Dropped since it was listed.
            elif isinstance(answer.error, OutOfTime):
                table.problem = OUT_OF_TIME
            else:
                table.problem = answer.reason("bigquery.tables.get")

    def _read_order(self, table: TableObservation) -> tuple[bool, datetime]:
        """The tables that have waited longest to be read go first."""
        profile = self._state.profiles.get(table.name)
        if profile is None or profile.unread_after is None:
            return True, self._now
        return False, profile.unread_after if profile.last_write else profile.first_seen - OVERLAP

    def _read_jobs(self, budget: Budget) -> JobHistory:
        tables = [table for table in self._tables.values() if table.kind.is_written]
        until = self._state.memo.jobs_read
        if any(self._has_unread_past(table) for table in tables):
            until = {}
        config, progress = self._rulebook.config, self._state.memo.jobs_progress
        steps = {n: p.jobs.step for n, p in self._state.profiles.items() if p.jobs and p.jobs.step}
        history = read_job_history(
            self._client, config, tables, self._now, budget, until, progress, steps
        )
        for name in history.groups.keys() & self._tables.keys():
            self._tables[name].jobs = history.groups[name]
        for name in history.earlier_writes.keys() & self._tables.keys():
            self._tables[name].earlier_job_writes = list(history.earlier_writes[name])
        for name in history.writes.keys() & self._tables.keys():
            self._tables[name].job_writes = history.writes[name]
        return history

    def _has_unread_past(self, table: TableObservation) -> bool:
        """Whether a table is older than the last scan and yet is read for the first time."""
        profile, last_scan = self._state.profiles.get(table.name), self._state.memo.observed_at
        if (profile and profile.last_write) or not (last_scan and table.created_at):
            return False
        dated = table.reading is not None and not time_problem(table.reading, self._now)
        return dated and table.created_at < last_scan - OVERLAP

    def _read_partition_times(self, tables: Iterable[TableObservation], budget: Budget) -> None:
        asked = ambiguous_changes(tables, self._state, self._now)[:MAX_AMBIGUOUS]
        written = bulk.read_partitions(self._client, asked, budget)
        for table in asked:
            table.partitions_written_at = written.get(table.physical)

    def _recheck_stale(self, budget: Budget) -> None:
        """Before a table is called stale, ask a source that does not lag, and about streaming."""
        found = tables_to_recheck(self._tables, self._state, self._rulebook, self._now)
        new, everyone = found.newly_silent, found.newly_silent + found.revisits
        self._get_again(new[:FEW_GETS] + found.revisits, budget.share(0.3))
        lagging = [t for t in new if t.reading and t.reading.source == TABLE_STORAGE]
        rest = _unanswered(lagging)
        readings = bulk.read_legacy(self._client, rest, budget.share(0.4))
        for table in rest:
            table.second_reading = readings.get(table.physical)
        self._get_again(_unanswered(lagging)[:MAX_GETS], budget.share(0.6))
        for table in _unanswered(lagging):
            table.unconfirmed = True
        # The timelines cost a job, so a table that is stale already must show a buffer first.
        streaming = new + [table for table in found.revisits if self._new_buffer(table)]
        since = self._now - _STREAMING_LOOKBACK
        streamed = bulk.read_streams(self._client, streaming, since, budget.share(0.5))
        for table in everyone:
            table.streamed_at = streamed.get(table.physical)
        self._read_partition_times([table for table in everyone if table.second_reading], budget)

    def _new_buffer(self, table: TableObservation) -> bool:
        reading, profile = table.second_reading, self._state.profiles.get(table.name)
        return bool(reading and reading.buffer and profile and reading.buffer != profile.buffer)

    def _get_again(self, tables: Sequence[TableObservation], budget: Budget) -> None:
        asked = [table for table in tables if table.reading and table.reading.source != TABLES_GET]
        readings = self._get_readings([table.physical for table in asked], budget)
        for table in asked:
            table.second_reading = readings.get(table.physical)

    def _get_readings(
        self, names: Sequence[TableName], budget: Budget
    ) -> dict[TableName, MetadataReading]:
        answers = self._getter.read(names, budget)
        return {name: each for name, each in answers.items() if isinstance(each, MetadataReading)}

    def _read_columns(self, budget: Budget) -> None:
        rules = {
            name: rule
            for name, table in self._tables.items()
            if isinstance(
                rule := self._rulebook.policy(name, table.labels).settings.freshness, NewestRow
            )
        }
        zone = self._rulebook.config.timezone
        reader = ColumnReader(self._client, self._getter, zone, self._now, budget)

        def read(name: TableName) -> datetime | str | None:
            return reader.newest(self._tables[name], rules[name], self._state.profiles.get(name))

        for name, answer in each(read, list(rules)):
            table = self._tables[name]
            if isinstance(answer, FailedCall):
                why = answer.reason("bigquery.tables.getData", "roles/bigquery.dataViewer")
                why = "it would bill more than the rule's `max_bytes`" if answer.over_cap else why
                table.column_problem = f"{rules[name].column} cannot be read: {why}"
            elif isinstance(answer, str):
                table.column_problem = answer
            else:
                table.newest_row = answer

    def _read_last_shards(self, budget: Budget) -> None:
        """Where no bulk source serves, ask for the shards that volume is waiting for."""
        families = [t for t in self._tables.values() if t.earlier_shards and not t.shard_readings]
        wanted = [
            table.name._replace(table=shard)
            for table in families
            if self._rulebook.policy(table.name, table.labels).settings.volume != "off"
            for shard in awaited_shards(table, self._state.profiles.get(table.name))
        ]
        readings = self._get_readings(wanted[:MAX_GETS], budget)
        for table in families:
            table.shard_readings = _shards(table, readings)

    def _read_schemas(self, catalog: WatchedCatalog, learning: bool, budget: Budget) -> None:
        known: dict[Region, dict[TableName, int | None]] = defaultdict(dict)
        asked = []
        for name, table in self._tables.items():
            profile = self._state.profiles.get(name)
            baseline = profile.schema_baseline if profile else None
            if (
                (baseline or learning)
                and self._rulebook.policy(name, table.labels).settings.schema_check == "on"
                and name[:2] not in catalog.external
            ):
                asked.append(table)
                digest = baseline.digest if baseline else None
                known[name.project, table.location][table.physical] = digest
        readings = read_all_schemas(self._client, known, budget)
        for table in asked:
            table.schema = readings.get(table.physical)


def _unanswered(tables: Sequence[TableObservation]) -> list[TableObservation]:
    return [table for table in tables if table.second_reading is None]


def _shards(
    family: TableObservation, readings: Mapping[TableName, MetadataReading]
) -> dict[str, MetadataReading]:
    names = (family.name._replace(table=shard) for shard in family.earlier_shards)
    return {name.table: readings[name] for name in names if name in readings}

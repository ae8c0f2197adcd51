"""The detector: ticks, pipeline events and commands in, findings out."""

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Protocol

from google.cloud import bigquery

from tablewatch.budget import Budget
from tablewatch.config import Config
from tablewatch.messages.commands import Accept
from tablewatch.messages.events import Findings, PipelineEvent, Tick
from tablewatch.messages.findings import is_test
from tablewatch.state import Head, Owner, Select, Store
from tablewatch.state.actions import Effect, perform
from tablewatch.times import Clock, utc_now
from tablewatch_detector.between_scans.accept_handler import accept_tables, reply_to_click, signed
from tablewatch_detector.between_scans.pipeline_events import RunLog
from tablewatch_detector.checks.access.check import bad_config
from tablewatch_detector.checks.dbt_sources.results import IngestSources, record
from tablewatch_detector.lineage import is_table
from tablewatch_detector.observations import WarehouseReader
from tablewatch_detector.pipelines.ingest import Ingest
from tablewatch_detector.scan.slices import MergeSlices, ScanSlice
from tablewatch_detector.scan.steps import Scanner
from tablewatch_detector.scan.ticks import TickHandler
from tablewatch_detector.state.detector import DetectorHead
from tablewatch_detector.state.sources import DBT_READINGS
from tablewatch_detector.state.tables import ACTIONS, SCHEMA
from tablewatch_detector.warehouse import BigQueryWarehouse

log = logging.getLogger(__name__)


class Source(Protocol):
    """Where the config comes from."""

    location: str
    problem: str | None

    def current(self) -> Config:
        """The config in force."""


class Detector:
    """Turns a tick into a scan's findings, and an event or command into its subject's.

    `client` gives the BigQuery client for declared checks, lineage and evidence. Without it,
    Dataform is not read either.
    """

    accepts = (Tick, ScanSlice, MergeSlices, Accept, Ingest, IngestSources)

    def __init__(
        self,
        source: Source,
        store: Store,
        warehouse: WarehouseReader,
        clock: Clock = utc_now,
        sleep: Callable[[float], None] = time.sleep,
        client: Callable[[Config], bigquery.Client] | None = None,
    ) -> None:
        self._source, self._clock, self._client = source, clock, client
        self._owner = Owner(store, SCHEMA, sleep)
        scanner = Scanner(store, warehouse, client, self._owner)
        self._ticks = TickHandler(self._owner, scanner, clock, sleep)
        self._runs = RunLog(self._owner, clock, sleep)

    @property
    def warnings(self) -> list[str]:
        """The last scan's warnings."""
        return self._ticks.warnings

    def handle(
        self,
        message: Tick | ScanSlice | MergeSlices | PipelineEvent | Accept | Ingest | IngestSources,
        budget: Budget,
    ) -> Sequence[Findings | Tick | ScanSlice | MergeSlices]:
        """Handle one message, commit, and return the findings or follow-up messages to publish."""
        config, problem = self._source.current(), self._source.problem
        problems = [bad_config(self._source.location, problem, self._clock())] if problem else []
        match message:
            case PipelineEvent():
                return self._runs.event(message, config, budget)
            case IngestSources():
                return self._ingest_sources(message, budget)
            case Ingest():
                return self._runs.ingest(message, config, budget)
            case Accept():
                return self._accept(message, config, budget)
            case ScanSlice():
                return self._ticks.read_slice(message, config, budget)
        if self._client:
            problems += self._runs.poll_dataform(config, self._client(config), budget)
        self._runs.retire_dropped(config, budget.share(0.1))
        unapplied = self._runs.batches.catch_up(config, budget.share(0.1))
        results: Sequence[Findings | Tick | ScanSlice]
        if isinstance(message, MergeSlices):
            results = self._ticks.merge(message, config, problems, budget)
        else:
            self._runs.ignored.store(budget.share(0.05))
            results = self._ticks.tick(config, problems, budget)
        if unapplied:  # Only now, since a state that is down has raised the same error above.
            log.warning("could not apply the latest pipeline events: %s", unapplied)
        return results

    def finish(self, message: Tick | Accept | Ingest | IngestSources) -> list[Findings]:
        """Handle a message and all of its follow-up messages, and return the findings."""
        findings, waiting = (
            [],
            deque[Tick | ScanSlice | MergeSlices | Accept | Ingest | IngestSources]([message]),
        )
        while waiting:
            for result in self.handle(waiting.popleft(), Budget()):
                if isinstance(result, Findings):
                    findings.append(result)
                else:
                    waiting.append(result)
        return findings

    def _ingest_sources(self, command: IngestSources, budget: Budget) -> list[Tick]:
        """Record the readings, and ask for a scan, which judges them all in one alert."""
        now = self._clock()

        def effect(head: Head[DetectorHead]) -> Effect[DetectorHead]:
            rows = self._owner.store.read([Select(DBT_READINGS)], budget)[DBT_READINGS]
            return record(command, {row.table_name: row for row in rows}, head.memo, now)

        perform(self._owner, ACTIONS, command, effect, now, budget)
        return [Tick()]

    def _accept(self, command: Accept, config: Config, budget: Budget) -> Sequence[Findings | Tick]:
        results: Sequence[Findings | Tick]
        only_tests = command.checks and all(map(is_test, command.checks))
        if command.until or (is_table(command.table) and not only_tests):
            results = accept_tables(command, self._owner, config, self._clock(), budget)
        else:
            found = self._runs.accept(command, config, budget)
            results = [signed(message, command) for message in found]
        reply_to_click(command, self._owner.store, budget)
        return results


def wire(source: Source, store: Store, clock: Clock = utc_now) -> Detector:
    """A detector that reads BigQuery."""
    warehouse = BigQueryWarehouse()
    return Detector(source, store, warehouse, clock, client=warehouse.client)

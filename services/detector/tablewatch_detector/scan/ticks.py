"""Turns a tick into a scan: in one request or, if that is too short, in slices."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime

from tablewatch.budget import Budget
from tablewatch.config import Config
from tablewatch.errors import Unavailable
from tablewatch.messages.events import Findings, Scan, Tick, in_parts
from tablewatch.messages.findings import PIPELINE, Finding
from tablewatch.service.logs import for_scan
from tablewatch.state import Owner, Select, within
from tablewatch.state.rewind import Rewinder, is_future
from tablewatch.text import counted
from tablewatch.times import Clock
from tablewatch_detector.clock import FAR_AHEAD
from tablewatch_detector.scan.slices import TIMEOUT, MergeSlices, ScanSlice, SliceStore, slices_of
from tablewatch_detector.scan.steps import READING_SHARE, Scanner, ScanResult
from tablewatch_detector.state.detector import (
    PROFILES,
    AccessProblem,
    DetectorHead,
    DetectorState,
    by_name,
)
from tablewatch_detector.state.lineage_files import FILES, read_lineage_files, rulebook_with
from tablewatch_detector.state.tables import SCHEMA

log = logging.getLogger(__name__)


def _latest_time(head: DetectorHead) -> datetime | None:
    """When the detector last published findings."""
    return max(filter(None, (head.observed_at, head.restated_at)), default=None)


class TickHandler:
    """Handles the three messages of the tick topic that belong to a scan."""

    def __init__(
        self,
        owner: Owner[DetectorHead],
        scanner: Scanner,
        clock: Clock,
        sleep: Callable[[float], None],
    ) -> None:
        self._rewinder = Rewinder(owner, SCHEMA, _latest_time)
        self._owner, self._scanner, self._clock = owner, scanner, clock
        self._slices = SliceStore(owner.store, sleep)
        self.warnings: list[str] = []
        """The last scan's warnings."""

    def tick(
        self, config: Config, problems: Sequence[AccessProblem], budget: Budget
    ) -> list[Findings] | list[ScanSlice]:
        """The findings of one scan, once it is committed; or its slices, if it is divided."""
        head = self._owner.head(budget)
        # Dated before the state is read, so that it is older than any event that it has missed.
        now = self._clock()
        if (latest := _latest_time(head.memo)) and now - latest > FAR_AHEAD:
            self._scanner.clock_check.confirm(config, now, budget)
        elif is_future(latest, now):
            if not self._scanner.clock_check.confirm(config, now, budget):
                raise Unavailable(
                    "the last scan is dated in the future, "
                    "and BigQuery could not be asked for the time"
                )
            self._rewinder.rewind(now, now, budget)
            head = self._owner.head(budget)
        scan = Scan.begin(now, int(config.scan_every.total_seconds()))
        if head.memo.cuts:
            return slices_of(scan, head.memo.cuts)
        with for_scan(scan.id):
            findings = self._report(self._scanner.run(config, now, budget, head, problems))
        return in_parts(scan, findings)

    def read_slice(self, part: ScanSlice, config: Config, budget: Budget) -> list[MergeSlices]:
        """Read and store one slice of a divided scan. The last to finish asks for the merge."""
        scan, head = part.scan, self._owner.head(budget)
        with for_scan(scan.id):
            if self._is_obsolete(scan, head.memo):
                return []
            in_slice = Select(PROFILES, within(PROFILES.c.table_name, part.scope))
            rows = self._owner.store.read([in_slice, Select(FILES)], budget)
            profiles = by_name(rows[PROFILES])
            stored = {row.source: row for row in rows[FILES]}
            files = read_lineage_files(
                self._scanner.files, config, stored, scan.observed_at
            ).facts.values()
            rulebook = rulebook_with(config, files).for_share(part.scope, part.count)
            state, reading = DetectorState(head.memo, profiles), budget.share(READING_SHARE)
            seen = self._scanner.warehouse.observe(rulebook, state, scan.observed_at, reading)
            complete = self._slices.add(part, seen, self._clock(), budget)
            log.info("read share %d of %d", part.index + 1, part.count, extra={"event": "share"})
        return [MergeSlices(scan=scan, count=part.count)] if complete else []

    def merge(
        self, merge: MergeSlices, config: Config, problems: Sequence[AccessProblem], budget: Budget
    ) -> list[Findings] | list[Tick]:
        """The findings of a divided scan, once it is committed."""
        scan, head, now = merge.scan, self._owner.head(budget), merge.scan.observed_at
        with for_scan(scan.id):
            if head.memo.observed_at == now:
                # It was committed, but its findings may not have been published: scan again.
                return [Tick()]
            if self._is_obsolete(scan, head.memo) or not (seen := self._slices.load(merge, budget)):
                return list[Findings]()
            findings = self._report(self._scanner.run(config, now, budget, head, problems, seen))
        del seen  # Frees memory for packing the findings.
        return in_parts(scan, findings)

    def _is_obsolete(self, scan: Scan, head: DetectorHead) -> bool:
        if head.observed_at and head.observed_at >= scan.observed_at:
            return True
        if late := self._clock() - scan.observed_at > TIMEOUT:
            log.warning("gave up a divided scan that began at %s", scan.observed_at.isoformat())
        return late

    def _report(self, result: ScanResult) -> list[Finding]:
        """Log a scan's warnings and totals, and return its findings."""
        self.warnings = result.warnings
        for warning in result.warnings:
            log.warning("%s", warning)
        on_tables = [finding for finding in result.findings if finding.check != PIPELINE]
        statuses = Counter(str(finding.status) for finding in on_tables)
        sources = Counter(finding.source for finding in on_tables if finding.source)
        log.info(
            "scanned %s: %s",
            counted(len(result.tables), "table"),
            ", ".join(f"{n} {status}" for status, n in sorted(statuses.items())) or "no checks",
            extra={"event": "scan", "statuses": dict(statuses), "sources": dict(sources)},
        )
        return result.findings

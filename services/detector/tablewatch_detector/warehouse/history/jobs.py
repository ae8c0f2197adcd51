"""Job history: when jobs wrote each table. The text of queries is never read."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from google.cloud import bigquery

from tablewatch.budget import Budget
from tablewatch.config import Config
from tablewatch.names import TableName
from tablewatch_detector.observations import JobGroup, TableObservation
from tablewatch_detector.state.detector import JobProgress
from tablewatch_detector.warehouse.calls import FailedCall, each
from tablewatch_detector.warehouse.history.compact_times import CompactTimes
from tablewatch_detector.warehouse.history.job_groups import JOB_GROUPS, JobGroupRow, job_groups
from tablewatch_detector.warehouse.history.windows import (
    JobReader,
    share_routine_windows,
    why_unreadable,
)
from tablewatch_detector.warehouse.scan_warnings import ScanWarning
from tablewatch_detector.warehouse.selection import family_writes
from tablewatch_detector.warehouse.together import Region

Writes = dict[TableName, CompactTimes]

REACH = timedelta(days=120)
"""How far back history is read."""


@dataclass(frozen=True, slots=True)
class JobHistory:
    """The writes that were found, oldest first, of each table and of each family of shards."""

    writes: Mapping[TableName, Sequence[datetime]]
    read_until: dict[str, datetime]
    """What to pass as `read_until` next time, to read only what is new."""
    unreadable: dict[Region, str]
    """Why the history of a project in a location could not be read."""
    earlier_writes: Mapping[TableName, Sequence[datetime]] = field(default_factory=dict)
    """Those from the past that earlier readings had left unread."""
    progress: dict[str, JobProgress] = field(default_factory=dict)
    """What to pass as `progress` next time."""
    groups: Mapping[TableName, Sequence[JobGroup]] = field(default_factory=dict)
    """Who ran each table's latest jobs, and how they ended."""

    @property
    def warnings(self) -> list[str]:
        """What a scan says about each history that it could not read."""
        return [
            ScanWarning.of(
                f"the job history of {project} in {location} cannot be read, so rhythms are "
                "learned from scans",
                reason,
            )
            for (project, location), reason in self.unreadable.items()
        ]


def read_job_history(
    client: bigquery.Client,
    config: Config,
    tables: Iterable[TableObservation],
    now: datetime,
    budget: Budget,
    read_until: Mapping[str, datetime] | None = None,
    progress: Mapping[str, JobProgress] | None = None,
    steps: Mapping[TableName, str] | None = None,
) -> JobHistory:
    """One reading for each location of these tables' projects and of `job_projects`.

    `steps` are the pipeline steps that are known to write tables.
    """
    datasets: dict[str, set[str]] = defaultdict(set)
    regions: set[Region] = set()
    for table in tables:
        datasets[table.location].add(table.name.dataset)
        regions.add((table.name.project, table.location))
    regions |= {(project, location) for project in config.job_projects for location in datasets}
    # Only watched tables' writes are read, so a change of what is watched starts the reading anew.
    scope = hashlib.sha256(repr((config.watch, config.ignore)).encode()).hexdigest()[:8]
    keys = {region: "/".join((*region, scope)) for region in sorted(regions)}
    until = {key: read_until[key] for key in keys.values() if read_until and key in read_until}

    known, cap = progress or {}, config.job_history_max_bytes
    readers = {
        region: JobReader(client, region, "history", cap, now, budget, known.get(key))
        for region, key in keys.items()
    }

    def values(region: Region) -> dict[str, object]:
        return {"datasets": sorted(datasets[region[1]])}

    def last(region: Region) -> datetime | None:
        return until.get(keys[region])

    def read(region: Region) -> tuple[list[JobGroupRow], list[JobGroupRow]] | FailedCall:
        found = readers[region].catch_up(JOB_GROUPS, values(region), now - REACH, last(region))
        return found.failure or (
            [*map(JobGroupRow.of, found.recent)],
            [*map(JobGroupRow.of, found.earlier)],
        )

    share_routine_windows(client, "history", readers, JOB_GROUPS, values, last, now, budget)
    recent: list[JobGroupRow] = []
    earlier: list[JobGroupRow] = []
    unreadable = {}
    for region, found in each(read, list(keys)):
        if isinstance(found, FailedCall):
            unreadable[region] = why_unreadable(found)
        else:
            until[keys[region]] = now
            recent += found[0]
            earlier += found[1]
    reached = {keys[region]: reader.progress for region, reader in readers.items()}
    groups = job_groups([*recent, *earlier], steps or {})
    return JobHistory(_writes(recent), until, unreadable, _writes(earlier), reached, groups)


def _writes(rows: Iterable[JobGroupRow]) -> Mapping[TableName, Sequence[datetime]]:
    writes: Writes = {}
    for name, times, outcome, *_ in rows:
        if name and outcome == "wrote":
            writes[name] = writes[name] | times if name in writes else times
    return {**writes, **family_writes(writes)}

"""Lineage and readers from job history. The text of queries is never read."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from google.cloud.bigquery import Client

from tablewatch.budget import Budget
from tablewatch_detector.lineage.edges import KEPT, Hop, TableRead
from tablewatch_detector.lineage.nodes import (
    is_metadata,
    is_passing,
    is_throwaway,
    node_of,
    sources_behind,
)
from tablewatch_detector.state.detector import JobProgress
from tablewatch_detector.warehouse.calls import FailedCall, each
from tablewatch_detector.warehouse.history.windows import (
    OVERLAP,
    JobReader,
    share_routine_windows,
    why_unreadable,
)
from tablewatch_detector.warehouse.history.writes import JOBS_WITH_WRITES
from tablewatch_detector.warehouse.scan_warnings import ScanWarning
from tablewatch_detector.warehouse.together import Region

_TEMPORARY_TABLE_LIFE = timedelta(hours=24)
_LISTING_DELAY = timedelta(hours=1)  # How long after its end a job may first show as done.

# Every plain SELECT writes a hidden table of its own. Unless another job read that table its name
# is dropped, so that the answer has a row for each table and reader, not for each query.
# Creating a view or a model writes no rows, but does link it to what it reads.
# What an earlier reading has seen is left out, unless it may have made a temporary table.
_FLOWS = f"""\
WITH flows AS (
  SELECT CONCAT(input.project_id, '.', input.dataset_id, '.', input.table_id) AS upstream,
    job.destination AS downstream,
    STARTS_WITH(job.target.dataset_id, '_')
      AND STARTS_WITH(job.target.table_id, 'anon') AS anonymous,
    job.user_email, job.applied_at AS end_time
  FROM {JOBS_WITH_WRITES} AS job
  LEFT JOIN UNNEST(job.referenced_tables) AS input
  WHERE job.applied_at IS NOT NULL AND IFNULL(job.statement_type, '') != 'SCRIPT'
    AND (job.wrote OR job.destination IS NULL
      OR job.statement_type IN ('CREATE_VIEW', 'CREATE_MATERIALIZED_VIEW', 'CREATE_MODEL'))
    AND NOT EXISTS (SELECT 1 FROM UNNEST(job.labels) AS label WHERE label.key = 'tablewatch')
), named AS (
  SELECT flows.upstream, flows.user_email, flows.end_time,
    IF(flows.anonymous AND reread.upstream IS NULL, NULL, flows.downstream) AS downstream
  FROM flows
  LEFT JOIN (SELECT DISTINCT upstream FROM flows) AS reread ON reread.upstream = flows.downstream
)
SELECT upstream, downstream, user_email, MAX(end_time) AS ended
FROM named
GROUP BY upstream, downstream, user_email
HAVING MAX(end_time) >= @unseen_since OR STRPOS(downstream, '._') > 0"""


class Flow(NamedTuple):
    """What one user's jobs read and wrote, and when the last of them ended."""

    upstream: str | None
    downstream: str | None
    user: str | None
    at: datetime


@dataclass(frozen=True, slots=True)
class JobLineage:
    """What the jobs since the last reading did."""

    hops: list[Hop]
    reads: list[TableRead]
    read_until: dict[str, datetime]
    """What to pass as `read_until` next time, to read only what is new."""
    warnings: list[str]
    progress: dict[str, JobProgress] = field(default_factory=dict)
    """What to pass as `progress` next time."""


def read_jobs(
    client: Client,
    regions: Collection[Region],
    read_until: Mapping[str, datetime],
    max_bytes: int | None,
    now: datetime,
    budget: Budget,
    progress: Mapping[str, JobProgress] | None = None,
) -> JobLineage:
    """One reading for each project and location, and a day more if a temporary table is older."""
    keys = {region: "/".join(region) for region in sorted(regions)}
    until = {key: read_until[key] for key in keys.values() if key in read_until}

    known = progress or {}
    readers = {
        region: JobReader(client, region, "lineage", max_bytes, now, budget, known.get(key))
        for region, key in keys.items()
    }

    def values(region: Region) -> dict[str, object]:
        last = None if readers[region].progress.unread_before else until.get(keys[region])
        return {"unseen_since": last - _LISTING_DELAY if last else now - KEPT}

    def read(region: Region) -> list[Flow] | FailedCall:
        reader, last, given = readers[region], until.get(keys[region]), values(region)
        windows = reader.catch_up(_FLOWS, given, now - KEPT, last)
        if windows.failure:
            return windows.failure
        found = [Flow(*row[:]) for row in windows.recent]
        # Temporary tables are too many to store, so the job that made one is looked for instead.
        if last and _reads_older_temporary_table(found, last):
            start = max(last - OVERLAP, now - KEPT) - _TEMPORARY_TABLE_LIFE
            if reader.affords(now - start):
                longer = reader.window(_FLOWS, given, start, now)
                if not isinstance(longer, FailedCall):
                    found = [Flow(*row[:]) for row in longer]
        return found + [Flow(*row[:]) for row in windows.earlier]

    share_routine_windows(
        client, "lineage", readers, _FLOWS, values, lambda r: until.get(keys[r]), now, budget
    )
    flows: list[Flow] = []
    warnings = []
    for region, found in each(read, list(keys)):
        if isinstance(found, FailedCall):
            warnings.append(_warning(region, found))
        else:
            until[keys[region]] = now
            flows += found
    reached = {keys[region]: reader.progress for region, reader in readers.items()}
    return JobLineage(*_hops_and_reads(flows), until, warnings, reached)


def _reads_older_temporary_table(flows: Collection[Flow], after: datetime) -> bool:
    made = {flow.downstream for flow in flows}
    return any(
        flow.upstream not in made and is_throwaway(flow.upstream)
        for flow in flows
        if flow.upstream and flow.downstream and flow.at >= after
    )


def _hops_and_reads(flows: Iterable[Flow]) -> tuple[list[Hop], list[TableRead]]:
    node, throwaway = cache(node_of), cache(is_throwaway)  # Most tables are in several flows.
    parents: dict[str, list[str]] = defaultdict(list)
    lasting: dict[str, list[Flow]] = defaultdict(list)
    for flow in flows:
        if flow.upstream is None or is_metadata(flow.upstream):
            continue
        if flow.downstream and throwaway(flow.downstream):
            parents[flow.downstream].append(flow.upstream)
        else:
            lasting[flow.upstream].append(flow)
    hops, reads = [], []
    for upstream, uses in lasting.items():
        for source in map(node, sources_behind([upstream], parents, throwaway)):
            for _, downstream, user, at in uses:
                if downstream:
                    hops.append(Hop(source, node(downstream), at))
                elif user and not is_passing(source):
                    reads.append(TableRead(source, user, at))
    return hops, reads


def _warning(region: Region, failure: FailedCall) -> str:
    subject = f"lineage lacks the jobs of {region[0]} in {region[1]}"
    return ScanWarning.of(subject, why_unreadable(failure))

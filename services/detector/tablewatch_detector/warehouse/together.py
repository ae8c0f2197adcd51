"""Running several projects' queries as one job, so that jobs grow with locations, not projects."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from google.cloud.bigquery import Client, QueryJobConfig

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import dry_run, job_config, query
from tablewatch.clients.cloud import ErrorKind, explain
from tablewatch_detector.warehouse.calls import FailedCall, attempt, chunks, each

log = logging.getLogger(__name__)

Region = tuple[str, str]
"""A project and a location."""
Values = tuple[Any, ...]
"""A row, without the names of its columns."""

PROJECTS_PER_JOB = 40  # Well within a query's 1 MB of text and 1,000 referenced resources.
_OF_ONE_PROJECT = (ErrorKind.DENIED, ErrorKind.NOT_FOUND, ErrorKind.INVALID)


@dataclass(frozen=True, slots=True)
class ProjectQuery:
    """A SELECT over one project's views, and its parameters."""

    sql: str
    parameters: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class SharedJob:
    """The rows that each region's query would have given alone, and what all of them billed."""

    rows: Mapping[Region, list[Values]]
    columns: dict[str, int]
    billed: int


def run_together(
    client: Client, purpose: str, queries: Mapping[Region, ProjectQuery], budget: Budget
) -> list[SharedJob]:
    """Run queries that have the same columns as one job for each location.

    A region is left out if it is alone in its location, or if its job fails. The caller then
    runs that query by itself, so each project gets its own error. Half the time is kept for that.
    """
    by_location: dict[str, list[Region]] = defaultdict(list)
    for region in sorted(queries):
        by_location[region[1]].append(region)
    budget = budget.share(0.5)

    def run(regions: Sequence[Region]) -> SharedJob:
        sql, config = _union(purpose, [queries[region] for region in regions])
        answer = query(client, sql, config, budget, regions[0][1])
        columns = {column.name: index for index, column in enumerate(answer.schema[1:])}
        rows: list[list[Values]] = [[] for _ in regions]
        for values in answer.tuples():
            rows[values[0]].append(values[1:])
        billed = answer.bytes_billed() or answer.total_bytes_processed or 0
        return SharedJob(dict(zip(regions, rows, strict=True)), columns, billed)

    def check(region: Region) -> None:
        config = job_config(purpose, queries[region].parameters)
        dry_run(client, queries[region].sql, config, budget, region[1])

    def run_allowed(regions: Sequence[Region]) -> SharedJob:
        whole = attempt(run, regions)
        if isinstance(whole, SharedJob):
            return whole
        if whole.kind in _OF_ONE_PROJECT and len(regions) > 2:
            # One denied project fails the whole union. Dry runs find it for free.
            allowed = [region for region, failure in each(check, regions) if failure is None]
            if 1 < len(allowed) < len(regions):
                return run(allowed)
        raise whole.error

    groups = [g for all_ in by_location.values() for g in chunks(all_, PROJECTS_PER_JOB) if g[1:]]
    jobs = []
    for _, job in each(run_allowed, groups):
        if isinstance(job, FailedCall):
            log.debug("reading each project by itself: %s", explain(job.error))
        else:
            jobs.append(job)
    return jobs


class ProjectQueries:
    """Queries whose rows come from a shared job where that worked, and else from their own."""

    def __init__(
        self, client: Client, purpose: str, queries: Mapping[Region, ProjectQuery], budget: Budget
    ) -> None:
        self._client, self._purpose, self._queries, self._budget = client, purpose, queries, budget
        jobs = run_together(client, purpose, queries, budget)
        self._shared = {region: rows for job in jobs for region, rows in job.rows.items()}

    def rows(self, region: Region) -> Iterable[Values]:
        """One region's rows. Raises the error of its own query."""
        if region in self._shared:
            return self._shared.pop(region)
        own = self._queries[region]
        config = job_config(self._purpose, own.parameters)
        return query(self._client, own.sql, config, self._budget, region[1]).tuples()


def _union(purpose: str, queries: Sequence[ProjectQuery]) -> tuple[str, QueryJobConfig]:
    """Each row begins with its query's index. A parameter that differs is renamed after it."""
    first = queries[0].parameters
    selects, parameters = [], dict(first)
    for index, part in enumerate(queries):
        sql = part.sql
        for name, value in part.parameters.items():
            if value != first.get(name):
                sql = re.sub(rf"@{name}\b", f"@{name}_{index}", sql)
                parameters[f"{name}_{index}"] = value
        selects.append(f"SELECT {index} AS query_index, * FROM (\n{sql}\n)")
    return "\nUNION ALL\n".join(selects), job_config(purpose, parameters)

"""The sources that answer for many tables in one query. Each leaves out what it cannot read."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TypeVar

from google.cloud import bigquery

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import dry_run, job_config, query
from tablewatch.clients.cloud import CLOUD_ERRORS, ErrorKind, explain, kind_of, may_not_run_jobs
from tablewatch.names import TableName, quote
from tablewatch.text import counted
from tablewatch_detector.observations import (
    LEGACY_TABLES,
    TABLE_STORAGE,
    TABLES_GET,
    MetadataReading,
    TableObservation,
)
from tablewatch_detector.warehouse.calls import (
    FailedCall,
    RateLimiter,
    attempt,
    chunks,
    each,
    from_millis,
    regional,
)
from tablewatch_detector.warehouse.scan_warnings import ScanWarning
from tablewatch_detector.warehouse.together import ProjectQueries, ProjectQuery, Region

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Value = TypeVar("Value")
Dataset = tuple[str, str]

# A query may reference 1,000 resources and hold 1 MB of text; a dataset's name may take 1 KB.
DATASETS_PER_QUERY = 400
# BigQuery limits a project's concurrent reads of `__TABLES__`, and does not say to how many.
LEGACY_PER_QUERY = 15
PARTITIONED_PER_QUERY = 900  # PARTITIONS fails beyond 1,000 tables.

_STORAGE = """\
SELECT table_schema, table_name, UNIX_MILLIS(storage_last_modified_time) AS written,
  UNIX_MILLIS(creation_time) AS created, total_rows, total_logical_bytes
FROM {view}
WHERE NOT deleted AND table_schema IN UNNEST(@datasets)"""

_LEGACY = """\
SELECT {index} AS dataset, table_id, last_modified_time, row_count, size_bytes FROM {table}"""

_PARTITIONS = """\
SELECT {index} AS dataset, table_name, UNIX_MILLIS(MAX(last_modified_time)) AS written
FROM {view} WHERE table_name IN UNNEST(@tables_{index}) GROUP BY table_name"""

_STREAMED = """\
SELECT dataset_id, table_id, UNIX_MILLIS(MAX(start_timestamp)) AS streamed
FROM (
  SELECT dataset_id, table_id, start_timestamp, total_rows FROM {inserts}
  WHERE start_timestamp >= @since AND error_code IS NULL
  UNION ALL
  SELECT dataset_id, table_id, start_timestamp, total_rows FROM {appends}
  WHERE start_timestamp >= @since AND error_code = 'OK'
)
WHERE total_rows > 0
GROUP BY dataset_id, table_id"""


def read_storage(
    client: bigquery.Client, tables: Iterable[TableObservation], budget: Budget
) -> dict[TableName, MetadataReading]:
    """TABLE_STORAGE, in one job for each location."""
    datasets: dict[Region, set[str]] = defaultdict(set)
    for table in tables:
        datasets[table.name.project, table.location].add(table.name.dataset)

    queries = {
        region: ProjectQuery(
            _STORAGE.format(view=regional(*region, "TABLE_STORAGE")), {"datasets": sorted(names)}
        )
        for region, names in datasets.items()
    }
    answers = ProjectQueries(client, "freshness", queries, budget)

    def read(region: Region) -> dict[TableName, MetadataReading]:
        readings = {}
        for dataset, table, written, created, rows, size in answers.rows(region):
            # A table without data has no time of writing, and has been silent since it was made.
            if at := from_millis(written or (None if rows else created)):
                reading = MetadataReading(source=TABLE_STORAGE, at=at, rows=rows, size=size)
                readings[TableName(region[0], dataset, table)] = reading
        return readings

    return _merged(TABLE_STORAGE, read, list(datasets))


def read_legacy(
    client: bigquery.Client,
    tables: Iterable[TableObservation],
    budget: Budget,
    warn: Callable[[str], None] = log.warning,
) -> dict[TableName, MetadataReading]:
    """`__TABLES__` of the tables' datasets, a few to a statement and one statement at a time."""
    by_location: dict[str, set[Dataset]] = defaultdict(set)
    for table in tables:
        by_location[table.location].add(table.name[:2])
    limiter = RateLimiter()

    def union(location: str, datasets: Sequence[Dataset]) -> dict[TableName, MetadataReading]:
        readings = {}
        answer = query(client, _legacy_sql(datasets), job_config("freshness"), budget, location)
        for index, table, modified, rows, size in answer.tuples():
            project, dataset = datasets[index]
            readings[TableName(project, dataset, table)] = MetadataReading(
                source=LEGACY_TABLES, at=from_millis(modified), rows=rows, size=size
            )
        return readings

    def read(chunk: tuple[str, Sequence[Dataset]]) -> dict[TableName, MetadataReading]:
        location, datasets = chunk
        whole = attempt(lambda all_of_them: union(location, all_of_them), datasets)
        if not isinstance(whole, FailedCall):
            return whole
        if len(datasets) == 1 or not _is_permanent(whole) or _cannot_query(whole):
            raise whole.error

        def try_alone(dataset: Dataset) -> None:
            limiter.wait(budget)
            dry_run(client, _legacy_sql([dataset]), job_config("freshness"), budget, location)

        # One forbidden or vanished dataset fails the whole union. Dry runs find them for free.
        allowed = [dataset for dataset, failure in each(try_alone, datasets) if failure is None]
        return union(location, allowed) if allowed else {}

    found: dict[TableName, MetadataReading] = {}
    size, missed, cause = LEGACY_PER_QUERY, 0, None
    for location, datasets in by_location.items():
        left = sorted(datasets)
        while left:
            asked = left[:size]
            answer = attempt(read, (location, asked))
            if not isinstance(answer, FailedCall):
                found |= answer
            elif answer.kind is ErrorKind.RATE_LIMIT and len(asked) > 1:
                size = len(asked) // 2
                continue
            elif _cannot_query(answer):
                return found
            elif not _is_permanent(answer):
                if answer.kind is ErrorKind.RATE_LIMIT or budget.remaining() <= 0:
                    asked = left  # The rest would fail too.
                missed, cause = missed + len(asked), answer.error
            left = left[len(asked) :]
    if cause:
        subject = (
            f"`__TABLES__` could not be read for {counted(missed, 'dataset')}, so this scan falls "
            "back on a tables.get request for each table; TABLE_STORAGE avoids that"
        )
        warn(ScanWarning.of(subject, explain(cause)))
    return found


def _is_permanent(failure: FailedCall) -> bool:
    """Whether a dataset is forbidden, gone or without the view, which no retry changes."""
    return failure.kind in (ErrorKind.DENIED, ErrorKind.NOT_FOUND, ErrorKind.INVALID)


def _cannot_query(failure: FailedCall) -> bool:
    return may_not_run_jobs(failure.error)


def read_partitions(
    client: bigquery.Client, tables: Iterable[TableObservation], budget: Budget
) -> dict[TableName, datetime]:
    """When each table's partitions were last written, which no edit of the table moves."""
    groups: dict[tuple[str, bool], list[TableName]] = defaultdict(list)
    for table in tables:
        # Where `__TABLES__` was forbidden this view may be too, and would fail the others' union.
        forbidden = table.reading is not None and table.reading.source == TABLES_GET
        groups[table.location, forbidden].append(table.physical)

    def read(chunk: tuple[str, Sequence[TableName]]) -> dict[TableName, datetime]:
        names: dict[Dataset, list[str]] = defaultdict(list)
        for name in chunk[1]:
            names[name[:2]].append(name.table)
        datasets = list(names)
        sql = "\nUNION ALL\n".join(
            _PARTITIONS.format(index=i, view=f"{quote(*dataset)}.INFORMATION_SCHEMA.PARTITIONS")
            for i, dataset in enumerate(datasets)
        )
        config = job_config("freshness", {f"tables_{i}": names[d] for i, d in enumerate(datasets)})
        try:
            rows = query(client, sql, config, budget, chunk[0])
        except CLOUD_ERRORS as error:
            if len(datasets) == 1 or kind_of(error) is not ErrorKind.INVALID:
                raise
            # A dataset of over 1,000 tables may be refused despite the filter: read the others.
            first = set(datasets[: len(datasets) // 2])
            halves = [[n for n in chunk[1] if (n[:2] in first) is side] for side in (True, False)]
            return _merged("PARTITIONS", read, [(chunk[0], half) for half in halves])
        return {
            TableName._make((*datasets[row[0]], row[1])): at
            for row in rows
            if (at := from_millis(row[2]))
        }

    work = []
    for (location, _), names in groups.items():
        few = len({name[:2] for name in names}) <= DATASETS_PER_QUERY
        size = PARTITIONED_PER_QUERY if few else DATASETS_PER_QUERY
        work += [(location, chunk) for chunk in chunks(sorted(names), size)]
    return _merged("PARTITIONS", read, work)


def read_streams(
    client: bigquery.Client, tables: Iterable[TableObservation], since: datetime, budget: Budget
) -> dict[TableName, datetime]:
    """When rows were last streamed, by either API, into each table in these tables' regions."""

    def query_of(region: Region) -> ProjectQuery:
        sql = _STREAMED.format(
            inserts=regional(*region, "STREAMING_TIMELINE"),
            appends=regional(*region, "WRITE_API_TIMELINE"),
        )
        return ProjectQuery(sql, {"since": since})

    regions = sorted({(table.name.project, table.location) for table in tables})
    answers = ProjectQueries(client, "freshness", {r: query_of(r) for r in regions}, budget)

    def read(region: Region) -> dict[TableName, datetime]:
        rows = answers.rows(region)
        return {TableName(region[0], r[0], r[1]): at for r in rows if (at := from_millis(r[2]))}

    return _merged("the streaming timelines", read, regions)


def _legacy_sql(datasets: Sequence[Dataset]) -> str:
    return "\nUNION ALL\n".join(
        _LEGACY.format(index=index, table=quote(*dataset, "__TABLES__"))
        for index, dataset in enumerate(datasets)
    )


def _merged(
    source: str, read: Callable[[Item], dict[TableName, Value]], work: Sequence[Item]
) -> dict[TableName, Value]:
    found: dict[TableName, Value] = {}
    for _, answer in each(read, work):
        if isinstance(answer, FailedCall):
            log.debug("doing without %s: %s", source, explain(answer.error))
        else:
            found |= answer
    return found

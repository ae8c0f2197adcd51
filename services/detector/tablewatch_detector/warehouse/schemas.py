"""Reads schemas in bulk: a digest of every table's, and the fields of those that changed.

COLUMNS alone is enough, since a column's `data_type` spells out its nested fields.
"""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from google.api_core.exceptions import Forbidden
from google.cloud.bigquery import Client

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import job_config, query
from tablewatch.clients.cloud import CLOUD_ERRORS, ErrorKind, explain, kind_of
from tablewatch.errors import OutOfTime
from tablewatch.names import TableName, quote
from tablewatch_detector.checks.schema.baseline import SchemaReading
from tablewatch_detector.checks.schema.fields import pack
from tablewatch_detector.warehouse.calls import FailedCall, each
from tablewatch_detector.warehouse.together import ProjectQueries, ProjectQuery, Region, Values

MAX_FETCHED = 100_000
"""Distinct schemas whose fields one scan fetches: a request holds at most 10 MB."""
MOST_SINGLE_DATASETS = 100
"""Datasets that one scan reads one by one, where the region's view cannot be used."""
_AT_ONCE = 8
_ERRORS = (*CLOUD_ERRORS, OutOfTime)

_COLUMNS = """\
WITH described AS (
  SELECT table_schema, table_name, TO_JSON_STRING([column_name, data_type, is_nullable]) AS field
  FROM {source}.INFORMATION_SCHEMA.COLUMNS
  WHERE is_hidden = 'NO' AND table_schema IN UNNEST(@datasets)
)"""
# XOR makes the digest the same in any order of columns.
_DIGESTS = f"""{_COLUMNS}
SELECT table_schema, table_name, BIT_XOR(FARM_FINGERPRINT(field)) AS digest
FROM described
GROUP BY table_schema, table_name"""
# Asked for by digest, so that fields always fit theirs, and tables that are alike come once.
_FIELDS = f"""{_COLUMNS}, per_table AS (
  SELECT BIT_XOR(FARM_FINGERPRINT(field)) AS digest, STRING_AGG(field, ',') AS fields
  FROM described
  GROUP BY table_schema, table_name
)
SELECT digest, ANY_VALUE(fields) AS fields
FROM per_table
WHERE digest IN UNNEST(@digests)
GROUP BY digest"""

Known = Mapping[TableName, int | None]


def read_all_schemas(
    client: Client, known: Mapping[Region, Known], budget: Budget
) -> dict[TableName, SchemaReading]:
    """`read_schemas` for each region, with the digests of a location's projects in one job."""
    queries = {region: _digests(_source(*region), tables) for region, tables in known.items()}
    answers = ProjectQueries(client, "schema", queries, budget)

    def read(region: Region) -> dict[TableName, SchemaReading]:
        return read_schemas(client, *region, known[region], budget, partial(answers.rows, region))

    found: dict[TableName, SchemaReading] = {}
    for region, readings in each(read, list(known)):
        found |= (
            _failed(known[region], readings.error) if isinstance(readings, FailedCall) else readings
        )
    return found


def read_schemas(
    client: Client,
    project: str,
    location: str,
    known: Known,
    budget: Budget,
    digest_rows: Callable[[], Iterable[Values]] | None = None,
) -> dict[TableName, SchemaReading]:
    """A reading of each table in `known`, which gives its last digest. Failures are readings too.

    It takes one query, and a second if anything changed. Linked datasets, and all datasets
    where access is not granted on the project, take the same for each dataset.
    """
    if not known:
        return {}
    try:
        readings = _read(client, _source(project, location), location, known, budget, digest_rows)
    except Forbidden as error:
        if kind_of(error) is not ErrorKind.DENIED:
            return _failed(known, error)  # A rate limit or quota is 403 too.
        readings = {}
    except _ERRORS as error:
        return _failed(known, error)

    listed = {name.dataset for name, reading in readings.items() if reading.digest is not None}
    unlisted: dict[str, dict[TableName, int | None]] = {}
    for name, digest in known.items():
        if name.dataset not in listed:
            unlisted.setdefault(name.dataset, {})[name] = digest

    def read_dataset(dataset: str) -> dict[TableName, SchemaReading]:
        try:
            source = f"{quote(project)}.{quote(dataset)}"
            return _read(client, source, location, unlisted[dataset], budget)
        except _ERRORS as error:
            return _failed(unlisted[dataset], error)

    datasets = sorted(unlisted)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for found in pool.map(read_dataset, datasets[:MOST_SINGLE_DATASETS]):
            readings |= found
    too_many = SchemaReading(
        problem=f"more than {MOST_SINGLE_DATASETS} datasets would have to be read one by one; "
        "grant roles/bigquery.metadataViewer on the project, or set `schema: off` for some"
    )
    for dataset in datasets[MOST_SINGLE_DATASETS:]:
        readings |= dict.fromkeys(unlisted[dataset], too_many)
    return readings


def _source(project: str, location: str) -> str:
    return f"{quote(project)}.{quote(f'region-{location.lower()}')}"


def _digests(source: str, known: Known) -> ProjectQuery:
    datasets = sorted({name.dataset for name in known})
    return ProjectQuery(_DIGESTS.format(source=source), {"datasets": datasets})


def _read(
    client: Client,
    source: str,
    location: str,
    known: Known,
    budget: Budget,
    digest_rows: Callable[[], Iterable[Values]] | None = None,
) -> dict[TableName, SchemaReading]:
    if digest_rows:
        rows = digest_rows()
    else:
        own = _digests(source, known)
        rows = query(
            client, own.sql, job_config("schema", own.parameters), budget, location
        ).tuples()
    digests = {row[:2]: row[2] for row in rows}
    reading_of = cache(SchemaReading)  # Tables that are alike share one.
    readings, changed = {}, {}
    for name, last in known.items():
        readings[name] = reading_of(digest := digests.get(name[1:]))
        if digest is not None and digest != last:
            changed[name] = digest
    if not changed:
        return readings
    # Tables that changed come before new ones, which can wait for the next scan.
    wanted = list(
        dict.fromkeys(changed[n] for n in sorted(changed, key=lambda n: known[n] is None))
    )
    fields: dict[int, str] = {}
    problem = "its fields could not be fetched in this scan"
    try:
        datasets = sorted({name.dataset for name in changed})
        config = job_config("schema", {"datasets": datasets, "digests": wanted[:MAX_FETCHED]})
        for row in query(client, _FIELDS.format(source=source), config, budget, location):
            fields[row[0]] = pack(f"[{row[1]}]")
            budget.timeout(1)  # Raises between pages; what has come so far is kept.
    except _ERRORS as error:
        problem = explain(error)
    for name, digest in changed.items():
        readings[name] = reading_of(
            digest, fields.get(digest), None if digest in fields else problem
        )
    return readings


def _failed(known: Known, error: BaseException) -> dict[TableName, SchemaReading]:
    return dict.fromkeys(known, SchemaReading(problem=explain(error)))

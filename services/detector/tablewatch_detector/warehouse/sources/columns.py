"""`freshness: {column: …}`: the newest time in a table's own rows."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from google.cloud import bigquery

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import job_config, query
from tablewatch.config.keys.freshness import NewestRow
from tablewatch.messages.findings import Status
from tablewatch.names import quote
from tablewatch.text import suggestion
from tablewatch_detector.checks.freshness.writes import AHEAD
from tablewatch_detector.observations import TableObservation
from tablewatch_detector.state.profile import Profile
from tablewatch_detector.warehouse.calls import FailedCall, attempt
from tablewatch_detector.warehouse.sources.single import Resource, TableGetter

_TIME_TYPES = ("TIMESTAMP", "DATETIME", "DATE")
_INGESTION = {"_PARTITIONTIME": "TIMESTAMP", "_PARTITIONDATE": "DATE"}
_EARLIEST = datetime(1970, 1, 2, tzinfo=UTC)
# A partition is named for its start, so a row may lie this far after its partition's time.
_PARTITION_DAYS = {"HOUR": 1, "DAY": 2, "MONTH": 32, "YEAR": 367}


class ColumnReader:
    """Reads the newest row's time, from as few partitions as will tell."""

    def __init__(
        self,
        client: bigquery.Client,
        getter: TableGetter,
        zone: tzinfo,
        now: datetime,
        budget: Budget,
    ) -> None:
        self._client, self._getter, self._budget = client, getter, budget
        self._zone, self._now = zone, now

    def newest(
        self, table: TableObservation, rule: NewestRow, profile: Profile | None
    ) -> datetime | str | None:
        """The newest time, None if no row is newer than those known, or why it cannot be read."""
        resource = self._getter.get(table.physical, self._budget)
        types = _column_types(resource.get("schema", {})) | {
            name.lower(): kind for name, kind in _INGESTION.items()
        }
        kind = types.get(rule.column.lower())
        if kind is None:
            return f"it has no column {rule.column!r}{suggestion(rule.column, types)}"
        if kind not in (*_TIME_TYPES, "STRING"):
            return f"the column {rule.column} is {kind}, not TIMESTAMP, DATETIME, DATE or STRING"
        if profile and profile.time_column != rule.column:
            profile = None
        known, limit = profile and profile.newest_row, self._now - rule.within
        read = self._reader(table, rule, resource, types)
        found = read(known or limit)
        partition = _partition_column(resource)
        complete = known and (partition is None or partition.lower() == rule.column.lower())
        if (found and found >= limit) or complete or (profile and profile.status is Status.STALE):
            return found
        # Before the table is called stale, look once at the rest of it, if the cap allows.
        wider = attempt(read, _EARLIEST)
        if not isinstance(wider, FailedCall):
            return wider
        if wider.over_cap:
            return found
        raise wider.error

    def _reader(
        self, table: TableObservation, rule: NewestRow, resource: Resource, types: dict[str, str]
    ) -> Callable[[datetime], datetime | None]:
        column, kind = _path(rule.column), types[rule.column.lower()]
        if kind == "STRING":
            column, kind = f"SAFE_CAST({column} AS TIMESTAMP)", "TIMESTAMP"
        conditions = [f"{column} BETWEEN CAST(@since AS {kind}) AND CAST(@until AS {kind})"]
        partition = _partition_column(resource) or rule.column
        partition_kind = types.get(partition.lower(), "TIMESTAMP")
        prunes_by_other_column = partition.lower() != rule.column.lower()
        if prunes_by_other_column:
            pruned = f"{_path(partition)} >= CAST(@partition AS {partition_kind})"
            # Rows that were just streamed have no partition time yet.
            conditions.append(f"({pruned} OR {_path(partition)} IS NULL)")
        elif field := resource.get("rangePartitioning", {}).get("field"):
            conditions.append(f"{_path(field)} >= {-(2**63) + 1}")  # It may require a filter.
        sql = f"SELECT MAX({column}) AS newest FROM {quote(*table.physical)}\nWHERE "
        sql += "\n  AND ".join(conditions)
        days = _PARTITION_DAYS.get(resource.get("timePartitioning", {}).get("type"), 2)

        def read(since: datetime) -> datetime | None:
            parameters = {
                "since": self._literal(since, kind),
                # Later rows are mistakes, and would keep a dead table fresh.
                "until": self._literal(self._now + AHEAD, kind),
            }
            if prunes_by_other_column:
                parameters["partition"] = self._literal(since - timedelta(days), partition_kind)
            config = job_config("column", parameters, maximum_bytes_billed=rule.max_bytes)
            rows = query(self._client, sql, config, self._budget, table.location)
            return self._moment(next(iter(rows))[0])

        return read

    def _literal(self, moment: datetime, kind: str) -> str:
        if kind == "TIMESTAMP":
            return moment.astimezone(UTC).isoformat(" ")
        local = moment.astimezone(self._zone).replace(tzinfo=None)
        return local.isoformat(" ") if kind == "DATETIME" else local.date().isoformat()

    def _moment(self, value: date | None) -> datetime | None:
        if value is None:
            return None
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return moment.replace(tzinfo=moment.tzinfo or self._zone).astimezone(UTC)


def _partition_column(resource: Resource) -> str | None:
    partitioning = resource.get("timePartitioning")
    return None if partitioning is None else str(partitioning.get("field") or "_PARTITIONTIME")


def _column_types(record: Resource, prefix: str = "") -> dict[str, str]:
    """The type of each column, nested ones by their path, in lower case as BigQuery compares."""
    types = {}
    for field in record.get("fields", ()):
        path = prefix + field["name"].lower()
        if field.get("mode") == "REPEATED":
            types[path] = "an array"
        else:
            types[path] = field["type"]
            types |= _column_types(field, f"{path}.")
    return types


def _path(column: str) -> str:
    if column.upper() in _INGESTION:
        return column.upper()
    return ".".join(map(quote, column.split(".")))

"""The state that requests and jobs share."""

import threading
from collections import Counter, deque
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import Any

import duckdb

from tablewatch_sandbox.bigquery.data.catalog import Catalog, CatalogTable, Name
from tablewatch_sandbox.bigquery.data.engine import Connection, open_database
from tablewatch_sandbox.bigquery.faults import Faults
from tablewatch_sandbox.bigquery.jobs import Job, Submitted, Usage

_MAX_ROWS_HELD = 1_000_000


class State(Catalog):
    """The catalog with its rows and history; hold `lock` to touch any of it."""

    def __init__(self, clock: Callable[[], datetime]) -> None:
        super().__init__(clock)
        self.lock = threading.Condition()
        self.faults = Faults()
        self.usage = Usage()
        self.statements: deque[Submitted] = deque(maxlen=5000)
        self.disabled_projects: set[str] = set()
        # The OAuth scopes of each access token. A request with any other token has every scope.
        self.token_scopes: dict[str, list[str]] = {}
        self.jobs: dict[tuple[str, str], Job] = {}
        self._results: deque[tuple[Job, int]] = deque()
        self._rows_held = 0
        self.cached_queries: set[bytes] = set()
        self.request_ids: dict[tuple[str, str], Job] = {}
        self.streamed: Counter[tuple[Name, datetime, str]] = Counter()
        self.insert_ids: dict[tuple[CatalogTable, str], datetime] = {}
        # The files in Cloud Storage that loads can read, by `gs://` URI.
        self.objects: dict[str, bytes] = {}
        # By upload id: the job and the bytes so far, and then the id of the job that it started.
        self.uploads: dict[str, tuple[dict[str, Any], bytearray]] = {}
        self.finished_uploads: dict[str, str] = {}
        # Each materialized view's base tables.
        self.materialized: dict[CatalogTable, list[Name]] = {}
        # For each open transaction: the tables that it has mutated, and those others committed.
        self.mutating: dict[object, set[CatalogTable]] = {}
        self.committed_since: dict[object, set[CatalogTable]] = {}

    @cached_property
    def database(self) -> duckdb.DuckDBPyConnection:
        """The tables' rows. It is slow to open, and queries of metadata do not need it."""
        return open_database()

    @cached_property
    def db(self) -> Connection:
        """The connection for all that is not a job."""
        return Connection(self.database)

    def keep_result(self, job: Job) -> None:
        """Hold a job's rows for paging; the oldest expire once many are held."""
        if job.result and job.result.rows:
            self._results.append((job, len(job.result.rows)))
            self._rows_held += len(job.result.rows)
        while self._rows_held > _MAX_ROWS_HELD and len(self._results) > 1:
            oldest, rows = self._results.popleft()
            oldest.result, oldest.expired = None, True
            self._rows_held -= rows

    def refresh_views_of(self, table: CatalogTable) -> None:
        """Refresh the materialized views that follow a table which was just written."""
        for view, bases in self.materialized.items():
            automatic = view.settings.get("materializedView", {}).get("enableRefresh", True)
            if automatic and table.name in bases:
                view.refreshed = self.clock()

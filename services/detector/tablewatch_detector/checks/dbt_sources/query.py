"""The query that finds a source's newest row."""

import hashlib
import re
from functools import lru_cache

from google.cloud.bigquery import Client

from tablewatch.budget import Budget
from tablewatch.clients.cloud import may_not_run_jobs
from tablewatch.config import Config
from tablewatch.config.keys.user_sql import one_statement
from tablewatch.config.policy import LoadedAt
from tablewatch.names import quote
from tablewatch.text import cut, one_line
from tablewatch_detector.checks.declared.queries.plans import CannotRun, OverCap, ReadDenied
from tablewatch_detector.checks.declared.queries.reader import CheckQueries
from tablewatch_detector.checks.declared.queries.spending import size

_THIS = re.compile(r"\{\{-?\s*this\s*-?\}\}")
_JINJA = re.compile(r"\{[{%#]")


class NeedsDbt(CannotRun):
    """The query holds Jinja that only dbt can render."""


@lru_cache(4096)
def newest_row_sql(rule: LoadedAt) -> str:
    """One SELECT of one TIMESTAMP; raises CannotRun. As in dbt, a time without a zone is UTC."""
    table = quote(rule.table)
    if rule.query:
        query = _THIS.sub(lambda _: table, rule.query)
        if _JINJA.search(query):
            raise NeedsDbt("its loaded_at_query has Jinja other than {{ this }}")
        inner = _checked(query, "loaded_at_query")
        return f"SELECT CAST((SELECT * FROM (\n{inner}\n)) AS TIMESTAMP) AS loaded_at"
    field = _checked(rule.field or "", "loaded_at_field")
    where = f"\nWHERE {_checked(rule.filter, 'filter')}" if rule.filter else ""
    return f"SELECT CAST(MAX({field}) AS TIMESTAMP) AS loaded_at\nFROM {table}{where}"


def declaration(rule: LoadedAt) -> str:
    """A hash of what is read. It does not depend on the limits."""
    text = repr((rule.table, rule.field, rule.filter, rule.query))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def field_name(rule: LoadedAt) -> str:
    """The field or query, as messages name it."""
    return "loaded_at_query" if rule.query else cut(one_line(rule.field or ""), 200)


def is_refusal(error: Exception) -> bool:
    """Whether the rows may not be read, as opposed to a query or a service that is broken."""
    return isinstance(error, ReadDenied | OverCap | NeedsDbt)


def why_unread(error: Exception, config: Config) -> str:
    """The reason for a failed read, in the same words for every table that shares it."""
    if isinstance(error, ReadDenied) and may_not_run_jobs(error):
        return "queries may not be run: grant roles/bigquery.jobUser"
    if isinstance(error, ReadDenied):
        return "its rows may not be read: grant roles/bigquery.dataViewer"
    if isinstance(error, OverCap):
        return (
            f"it would bill more than checks_max_bytes ({size(config.checks_max_bytes)}) or "
            f"checks_max_bytes_per_day ({size(config.checks_max_bytes_per_day)}) allows"
        )
    return cut(one_line(str(error)), 500)


def try_source(client: Client, rule: LoadedAt, config: Config, budget: Budget) -> CannotRun | None:
    """Why a scan could not read the source, from a dry run, which is free."""
    cap = min(config.checks_max_bytes, config.checks_max_bytes_per_day)
    try:
        CheckQueries(client, budget).price(newest_row_sql(rule), {}, cap)
    except CannotRun as error:
        return error
    return None


def _checked(sql: str, key: str) -> str:
    """Without a second statement, the SQL stays inside our SELECT and can change nothing."""
    try:
        return one_statement(sql)
    except ValueError as error:
        raise CannotRun(f"its {key} {error}") from None

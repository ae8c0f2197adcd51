"""Nine days that are short enough to work out by hand, played through the real pipeline.

Times are hours after Monday 19 October 2026 00:00 UTC. Berlin's clocks go back at hour 145.
Scans come every 6 hours, but none between 60 and 96, so nobody watched from 66 to 96. Tables are
written an hour before each scan, except in their silences.

    table     limit  silence      stale from  noticed  fixed
    ledger    12 h   23 to 47     35          36       47
                     119 to 149   131         132      149
                     from 191     203         204
    payments  8 h    from 191     199         204
    orders    15 h   53 to 107    68          96       107
                     155 to 179   170         174      179

`returns` is first seen at 126, `people` last read at 180, and `archive` is dormant.
"""

import json
import shutil
from datetime import UTC, datetime, timedelta

from tablewatch.config import ConfigSource
from tablewatch_console.demo.chapters.report import Clock
from tablewatch_console.demo.startup import start_demo
from tablewatch_console.local.pipeline import Pipeline

CONFIG = """\
watch: [acme]
timezone: Europe/Berlin
rules:
  - {match: acme.hr, freshness: 12h}
  - {match: acme.finance, freshness: 12h}
  - {match: acme.finance, tier: critical, owner: finance-data, runbook: "https://wiki.example/f"}
  - {match: acme.raw, owner: ingestion, freshness: 8h}
  - {match: acme.sales, owner: sales-analytics}
  - {match: acme.sales.orders, freshness: 15h}
  - {match: acme.sales.returns, tier: info, freshness: 12h}
lineage:
  dbt: [manifest.json]
routes:
  - {slack: "#alerts"}
"""
LEDGER, PAYMENTS, PEOPLE = "acme.finance.ledger", "acme.raw.payments", "acme.hr.people"
ORDERS, RETURNS, ARCHIVE = "acme.sales.orders", "acme.sales.returns", "acme.sales.archive"
ERROR = "Could not parse '<img src=x onerror=alert(1)>' as INT64"
_SILENCES = {
    PAYMENTS: [(191, 999)],
    LEDGER: [(23, 47), (119, 149), (191, 999)],
    ORDERS: [(53, 107), (155, 179)],
    RETURNS: [(-999, 125)],
    PEOPLE: [],
}
_MANIFEST = {
    "metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"},
    "nodes": {
        "model.acme.ledger": {
            "resource_type": "model",
            "database": "acme",
            "schema": "finance",
            "name": "ledger",
            "alias": "ledger",
        }
    },
    "sources": {},
    "exposures": {
        "exposure.acme.cash": {
            "name": "cash",
            "label": "Cash position",
            "url": "https://bi.example/cash",
            "owner": {"name": "treasury"},
            "depends_on": {"nodes": ["model.acme.ledger"]},
        }
    },
}


def at(hour):
    return datetime(2026, 10, 19, tzinfo=UTC) + timedelta(hours=hour)


NOW = at(217)


def play(directory):
    """Leave the state in a directory, and return the config that names it."""
    clock = Clock(at(0))
    with start_demo(CONFIG, services=False, clock=clock) as demo:
        (demo.config.parent / "manifest.json").write_text(json.dumps(_MANIFEST))
        warehouse, pipeline = demo.warehouse, Pipeline(ConfigSource.locate(), clock, clock.sleep)
        warehouse.put_table(ARCHIVE, modified=at(-5000))
        rows = dict.fromkeys(_SILENCES, 50_000)
        for hour in range(0, 217, 6):
            clock.now = at(hour)
            for table in _SILENCES:
                _load(warehouse, table, hour - 1, rows)
            if hour == 168:
                query = {"referenced": [LEDGER], "statement_type": "SELECT"}
                query |= {"destination": "_0a1b2c3d.anon1", "user_email": "analyst@example.com"}
                warehouse.record_job("acme", created=at(167), **query)
            if hour == 186:
                for permission in ("tables.get", "tables.getData", "tables.list"):
                    warehouse.deny(permission, "acme.hr")
            if not 60 < hour < 96:
                pipeline.tick(every=timedelta(hours=6))
        shutil.copytree(demo.config.parent, directory, dirs_exist_ok=True)
    return ConfigSource(str(directory / "tablewatch.yaml")).current()


def _load(warehouse, table, hour, rows):
    job = {"created": at(hour), "destination": table}
    job |= {"referenced": [PAYMENTS]} if table == LEDGER else {"job_type": "LOAD"}
    if not any(start < hour < end for start, end in _SILENCES[table]):
        columns = "id INT64, coupon STRING" if table == ORDERS and hour >= 107 else "id INT64"
        rows[table] += 1000
        warehouse.put_table(table, modified=at(hour), rows=rows[table], schema=columns)
        warehouse.record_job("acme", **job)
    elif table == PAYMENTS:
        warehouse.record_job("acme", error=ERROR, error_reason="invalid", **job)

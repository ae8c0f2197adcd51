"""Evidence captured from the BigQuery stand-in, after a real reading and judging of it."""

from datetime import UTC

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import connect
from tablewatch.config import Rulebook
from tablewatch_detector import triage
from tablewatch_detector.lineage import Graph
from tablewatch_detector.scan.judge import judge
from tablewatch_detector.state.detector import DetectorState
from tablewatch_detector.warehouse import BigQueryWarehouse

TABLE = "p.d.orders"
WRITER = "etl@p.iam.gserviceaccount.com"


def nightly(rig, table=TABLE, last_hours_ago=54, nights=6, settings=None, **details):
    """A table that one job wrote each night, of 1,000 rows from 1 MiB."""
    for night in range(nights):
        job(rig, last_hours_ago + 24 * night, **{"destination": table, "inserted": 1000} | details)
    rig.put(table, hours_ago=last_hours_ago, created=rig.ago(days=20), rows=9, settings=settings)


def job(rig, hours_ago, project="p", **details):
    details = {"user_email": WRITER, "bytes_processed": 2**20} | details
    return rig.warehouse.record_job(project, created=rig.ago(hours=hours_ago), **details)


def context_of(rig, links=(), findings=(), dashboards=None):
    """A TriageContext, and the problems in it."""
    rulebook = Rulebook(rig.source.config)
    seen = BigQueryWarehouse().observe(rulebook, DetectorState(), rig.now, Budget())
    verdict = judge(seen, DetectorState(), rulebook, rig.now)
    found = [*verdict.findings, *findings]
    made = triage.TriageContext(
        seen.tables, verdict.state.profiles, Graph(links), found, dashboards or {}
    )
    return made, [finding for finding in found if finding.status.is_problem]


def capture(rig, budget=None, error_text=True, **context):
    made, problems = context_of(rig, **context)
    rig.warehouse.statements.clear()
    config, budget = rig.source.config, budget or Budget()
    return triage.capture(connect("p"), config, problems, made, rig.now, budget, error_text)


def answers(rig, table=TABLE, **context):
    made, _ = context_of(rig, **context)
    found = triage.gather(connect("p"), rig.source.config, [table], made, rig.now, Budget())
    return triage.ask(found[table], UTC)


def replies(found):
    return " ".join(answer.reply for answer in found)

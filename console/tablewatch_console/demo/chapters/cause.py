"""A source's load fails, and all that is built on it goes stale: one alert, and its triage."""

import subprocess
import sys
from datetime import timedelta

import click

from tablewatch_console.demo.session import DemoSession, narrate

TITLE = "One broken source, one alert"

SOURCE = "acme-prod.raw.refunds"
CLEAN = "acme-prod.staging.refunds"
BY_SHOP, BY_PRODUCT = "acme-prod.marts.refunds_by_shop", "acme-prod.marts.refunds_by_product"
MARGIN = "acme-prod.marts.margin"

_MADE_FROM = {SOURCE: None, CLEAN: SOURCE, BY_SHOP: CLEAN, BY_PRODUCT: CLEAN, MARGIN: BY_SHOP}
_LABELS = {MARGIN: {"tablewatch_tier": "critical", "tablewatch_owner": "controlling"}}
# A project that no scan has read yet: only a first reading finds jobs that are dated in the past.
_JOBS = "acme-etl"
_LOADER = "loader@acme-etl.iam.gserviceaccount.com"
_ERROR = "Field amount has changed type from NUMERIC to STRING"
_NIGHTS = 21


def play(demo: DemoSession) -> None:
    """One scan, a retry, and the triage from before the retry."""
    _record_three_weeks(demo)
    demo.say(
        f"Each night a job loads {SOURCE}, and four tables are built on it. For two nights the "
        "load has failed. Three of the four wait for it; the margin is rebuilt regardless, so it "
        "looks fresh. Tablewatch learns all this from job history. It is only told which "
        "project runs the jobs:"
    )
    demo.add_config(f"job_projects: [{_JOBS}]\n")
    sent = demo.scan()
    demo.expect(len(sent) == 1 and SOURCE in sent[0].text, "one alert, led by the source")
    demo.expect("3 already stale" in sent[0].plain_text, "the stale tables below to be counted")
    demo.expect("margin is critical" in sent[0].plain_text, "the margin to make the alert critical")
    demo.expect(_ERROR in sent[0].plain_text, "the alert to carry the load's error")
    demo.say(
        "Four stale tables, one alert, which is critical because the margin is. Someone fixes "
        "the load and reruns every job. Triage still shows what Tablewatch saw when it alerted:"
    )
    for table in _MADE_FROM:
        _run(demo, table, timedelta())
    told = _triage()
    demo.expect("Question 2 is the first that goes wrong" in told, "triage to blame the load")
    demo.say("\nThe next scan finds the new data.")
    replies = demo.scan()
    demo.expect([m.thread_ts for m in replies] == [sent[0].ts], "one reply in the alert's thread")


def _record_three_weeks(demo: DemoSession) -> None:
    warehouse, now = demo.warehouse, demo.warehouse.clock()
    for step, table in enumerate(_MADE_FROM):
        for night in reversed(range(0 if table == MARGIN else 2, _NIGHTS)):
            _run(demo, table, timedelta(days=night, hours=8, minutes=-10 * step))
    for night in (0, 1):
        warehouse.record_job(
            _JOBS,
            created=now - timedelta(days=night, hours=8),
            destination=SOURCE,
            job_type="LOAD",
            user_email=_LOADER,
            error=_ERROR,
            error_reason="invalid",
            job_id=f"load_refunds_{now - timedelta(days=night, hours=8):%Y%m%d}",
        )
    warehouse.record_job(
        _JOBS,
        created=now - timedelta(hours=2),
        referenced=[MARGIN],
        statement_type="SELECT",
        user_email="looker@acme-prod.iam.gserviceaccount.com",
    )


def _run(demo: DemoSession, table: str, ago: timedelta) -> None:
    warehouse, source = demo.warehouse, _MADE_FROM[table]
    at = warehouse.clock() - ago
    warehouse.put_table(table, modified=at, rows=1000, labels=_LABELS.get(table))
    warehouse.record_job(
        _JOBS,
        created=at,
        destination=table,
        referenced=[source] if source else [],
        job_type="QUERY" if source else "LOAD",
        statement_type="CREATE_TABLE_AS_SELECT",
        user_email=_LOADER,
    )


def _triage() -> str:
    """Run the real command, which finds the stand-ins in the environment, and show it."""
    click.secho(f"\n  $ tablewatch triage {SOURCE}", fg="cyan")
    command = [sys.executable, "-P", "-m", "tablewatch_console", "triage", SOURCE]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, timeout=300)
    for line in (done.stdout + done.stderr).splitlines():
        indent = line[: len(line) - len(line.lstrip())]
        narrate(line.lstrip(), margin=f"  | {indent}")
    return done.stdout

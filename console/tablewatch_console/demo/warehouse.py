"""A small warehouse, in which some loads have stopped."""

from datetime import timedelta

from tablewatch.times import describe_duration
from tablewatch_console.demo.session import DemoSession, narrate

TITLE = "A small warehouse"

CONFIG = """\
watch: [acme-prod]
rules:
  - {match: acme-prod.finance.*, tier: critical, owner: finance-data, freshness: 6h}
slack_buttons: true
routes:
  - {slack: "#data-alerts"}
"""

LEDGER = "acme-prod.finance.ledger"
ORDERS = "acme-prod.sales.orders"
CAMPAIGNS = "acme-prod.marketing.campaigns"
QUIET = {LEDGER: timedelta(hours=9), ORDERS: timedelta(hours=7), CAMPAIGNS: timedelta(days=3)}
HEALTHY = {
    "acme-prod.finance.invoices": timedelta(hours=2),
    "acme-prod.sales.customers": timedelta(hours=20),
}
_HOURLY_LOADS = 21 * 24


def play(demo: DemoSession) -> None:
    """Fill the warehouse, and show it and the config."""
    warehouse, now = demo.warehouse, demo.warehouse.clock()
    demo.say("Five tables, and when each was last written:")
    for table, age in sorted((QUIET | HEALTHY).items()):
        warehouse.put_table(table, created=now - timedelta(days=90), modified=now - age, rows=1000)
        note = ", after three weeks of hourly loads" if table == ORDERS else ""
        narrate(f"{table:<32}{describe_duration(age)} ago{note}", margin="  ")
    for load in range(_HOURLY_LOADS):
        at = now - QUIET[ORDERS] - timedelta(hours=load)
        warehouse.record_job("acme-prod", destination=ORDERS, created=at, job_type="LOAD")
    demo.say("\nAnd the whole config:")
    narrate(CONFIG.rstrip(), margin="  ")

"""A join fans out: the table is on time, its job is green, and revenue is too high."""

from tablewatch_console.demo.session import DemoSession

TITLE = "A green pipeline with the wrong number"

PAYMENTS = "acme-prod.shop.payments"
SHOPS = "acme-prod.shop.shops"
REVENUE = "acme-prod.shop.revenue"

_CHECKS = f"""\
checks:
  - table: {REVENUE}
    unique_key: [payment_id]
    reconcile: {{source: {PAYMENTS}, sum: amount, date_column: paid_on, window: 3d}}
    schedule: on_change
"""
_SOURCES = f"""
CREATE TABLE `{SHOPS}` AS
SELECT 1 AS shop_id, 'north' AS region UNION ALL SELECT 2, 'south' UNION ALL SELECT 3, 'west';
CREATE TABLE `{PAYMENTS}` AS
SELECT n AS payment_id, MOD(n, 3) + 1 AS shop_id, 20 + MOD(n, 7) AS amount,
  DATE_SUB(CURRENT_DATE(), INTERVAL MOD(n, 2) + 1 DAY) AS paid_on
FROM UNNEST(GENERATE_ARRAY(1, 600)) AS n
"""
_BUILD = f"""
CREATE OR REPLACE TABLE `{REVENUE}` AS
SELECT payment_id, paid_on, region, amount FROM `{PAYMENTS}` JOIN `{SHOPS}` USING (shop_id)
"""


def play(demo: DemoSession) -> None:
    """Three scans: correct, fanned out and repaired."""
    warehouse = demo.warehouse
    warehouse.add_dataset("acme-prod.shop")
    warehouse.execute(_SOURCES, "acme-prod")
    correct = _build(demo)
    demo.say(f"A job joins payments to shops to build {REVENUE}. Its team declares two checks:")
    demo.add_config(_CHECKS)
    demo.expect(not demo.scan(), "correct revenue to send nothing")
    demo.say(f"Revenue adds up to {correct:,}. Both checks pass, so nothing is sent.\n")

    warehouse.execute(f"INSERT INTO `{SHOPS}` VALUES (2, 'east')", "acme-prod")
    wrong = _build(demo)
    demo.say(
        "Then a shop changes region and keeps its old row, so the join counts its payments twice. "
        f"The job succeeds, the table is fresh, and revenue reads {wrong:,}."
    )
    sent = demo.scan()
    threads = [each.thread_ts for each in sent]
    demo.expect(bool(sent) and threads == [None, sent[0].ts], "one alert, with SQL in its thread")
    demo.expect(REVENUE in sent[0].plain_text, "the alert to be for revenue")
    for check in ("unique_key", "reconcile"):
        demo.expect(check in sent[0].plain_text, f"{check} to catch the join")
    demo.say("The thread has the queries that find the rows. No row's values go to Slack.")

    warehouse.execute(f"DELETE FROM `{SHOPS}` WHERE region = 'south'", "acme-prod")
    demo.say(f"The old row is deleted and the job runs again: {_build(demo):,}.")
    replies = demo.scan()
    demo.expect([m.thread_ts for m in replies] == [sent[0].ts], "one reply in the alert's thread")
    demo.expect(replies[0].plain_text.count("passes again") == 2, "both checks to pass again")


def _build(demo: DemoSession) -> int:
    """Run the job, and return the revenue that a dashboard would show."""
    demo.warehouse.execute(_BUILD, "acme-prod")
    [row] = demo.warehouse.execute(f"SELECT SUM(amount) AS total FROM `{REVENUE}`", "acme-prod")
    return int(row["total"])

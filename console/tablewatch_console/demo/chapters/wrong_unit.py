"""A source switches from euros to cents, and nobody has declared a check."""

from tablewatch_console.demo.session import DemoSession

TITLE = "A change of unit, with no check declared"

SALES = "acme-prod.till.sales"

_RULE = "{match: acme-prod.till, values: auto}"
_ROWS = """
SELECT DATE_SUB(CURRENT_DATE(), INTERVAL ago DAY) AS sold_on, ago * 1000 + n AS sale_id,
  ['Lisbon', 'Porto', 'Faro'][OFFSET(MOD(n, 3))] AS city,
  (5 + MOD(n * n + ago * 7, 9000) / 100) * {unit} AS amount
FROM UNNEST(GENERATE_ARRAY({oldest}, {newest}, -1)) AS ago, UNNEST(GENERATE_ARRAY(1, 200)) AS n
"""


def play(demo: DemoSession) -> None:
    """Three scans: the first read, the day in cents, and its repair."""
    warehouse = demo.warehouse
    warehouse.add_dataset("acme-prod.till")
    past = _ROWS.format(unit=1, oldest=30, newest=2)
    warehouse.execute(f"CREATE TABLE `{SALES}` PARTITION BY sold_on AS {past}", "acme-prod")
    demo.say(f"{SALES} holds a month of sales. One rule turns on the `values` check:")
    demo.add_rule(_RULE)
    demo.expect(not demo.scan(), "usual values to send nothing")
    demo.say("One query reads the month and learns each column, so nothing is sent.\n")

    _load_yesterday(demo, unit=100)
    demo.say("Then the tills begin to send cents. The load is on time and has the usual rows.")
    sent = [message for message in demo.scan() if not message.thread_ts]
    said = "amount is about 100 times its usual size"
    demo.expect(len(sent) == 1 and said in sent[0].plain_text, "one alert, about amount")

    _load_yesterday(demo, unit=1)
    demo.say("The day is loaded again, in euros.")
    replies = demo.scan()
    demo.expect([m.thread_ts for m in replies] == [sent[0].ts], "one reply in the alert's thread")


def _load_yesterday(demo: DemoSession, unit: int) -> None:
    demo.warehouse.execute(
        f"DELETE FROM `{SALES}` WHERE sold_on = DATE_SUB(CURRENT_DATE(), INTERVAL 1 DAY);"
        f"INSERT INTO `{SALES}` {_ROWS.format(unit=unit, oldest=1, newest=1)}",
        "acme-prod",
    )

"""A stale table is written, and those who were alerted are told of the recovery."""

from tablewatch_console.demo.session import DemoSession
from tablewatch_console.demo.warehouse import LEDGER

TITLE = "A table is written again"


def play(demo: DemoSession) -> None:
    """The third scan."""
    alert = demo.slack.messages[0]
    demo.say("Someone fixes the ledger's load, and Tablewatch scans again.")
    demo.warehouse.put_table(LEDGER, rows=1200)
    sent = demo.scan()
    demo.expect(len(sent) == 1 and LEDGER in sent[0].plain_text, "one recovery, for the ledger")
    demo.expect(sent[0].thread_ts == alert.ts, "the recovery to go in the alert's thread")
    demo.expect(alert.edits, "the alert to be edited")
    demo.say("One recovery. The first alert now shows what is still open:")
    demo.show(alert, "edited")

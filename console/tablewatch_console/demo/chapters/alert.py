"""Three tables have gone quiet, and one message says so."""

from tablewatch_console.demo.session import DemoSession
from tablewatch_console.demo.warehouse import HEALTHY, QUIET

TITLE = "Three tables have gone quiet"


def play(demo: DemoSession) -> None:
    """The first scan."""
    demo.say("Tablewatch scans, reading only metadata.")
    sent = demo.scan()
    demo.expect(len(sent) == 1, "one alert")
    text = sent[0].plain_text
    demo.expect(all(table in text for table in QUIET), "the alert to name each quiet table")
    demo.expect(not any(table in text for table in HEALTHY), "no healthy table in the alert")
    demo.say(
        "One message, worst first. The ledger broke its 6 h rule. Orders has no rule, but its job "
        "history shows hourly loads. Campaigns has neither, so the default of 48 h applies."
    )

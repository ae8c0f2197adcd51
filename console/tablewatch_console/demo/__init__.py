"""A short story, played through the real pipeline on stand-ins.

A chapter is a module with a `TITLE` and `play(demo)`, listed in `CHAPTERS`. The services read the
real clock, so a chapter makes time pass by dating writes in the past. The last chapter, the report,
has its own stand-ins and clock, and runs in a second process while the others are shown.
"""

import time
from contextlib import ExitStack, suppress
from pathlib import Path

from tablewatch.config import ConfigSource
from tablewatch.times import utc_now
from tablewatch_console.demo import warehouse
from tablewatch_console.demo.chapters import (
    alert,
    cause,
    recovery,
    report,
    silence,
    wrong_number,
    wrong_unit,
)
from tablewatch_console.demo.session import narrate
from tablewatch_console.demo.startup import start_demo
from tablewatch_console.local.clicks import hearing_clicks

CHAPTERS = (warehouse, alert, silence, recovery, cause, wrong_number, wrong_unit)


def play(services: bool, keep: bool, report_file: Path | None) -> None:
    """Play every chapter; raises DemoFailed if Tablewatch does not do what it says."""
    narrate(
        "This is Tablewatch's real pipeline, with Google's and Slack's own clients. BigQuery and "
        "Slack themselves are local stand-ins: nothing leaves this machine."
    )
    with ExitStack() as stack:
        history = stack.enter_context(report.in_background(report_file)) if report_file else None
        demo = stack.enter_context(start_demo(warehouse.CONFIG, services))
        for number, chapter in enumerate(CHAPTERS, 1):
            demo.heading(f"{number}. {chapter.TITLE}")
            chapter.play(demo)
        if history:
            demo.heading(f"{len(CHAPTERS) + 1}. {report.TITLE}")
            history.show(demo)
        demo.heading("Next")
        demo.say(
            "Try your own warehouse. This writes and sends nothing: tablewatch scan my-project"
        )
        if keep:
            with suppress(KeyboardInterrupt), hearing_clicks(ConfigSource.locate(), utc_now):
                demo.say("The alerts' buttons work on the Slack stand-in's page.")
                demo.say(f"It stays up until Ctrl-C: {demo.slack_url}")
                while True:
                    time.sleep(1)

"""Nothing has changed, so nothing is said."""

from tablewatch_console.demo.session import DemoSession

TITLE = "The next scan"


def play(demo: DemoSession) -> None:
    """The second scan."""
    demo.expect(not demo.scan(), "the second scan to send nothing")
    demo.say("The same three tables are still quiet. Slack knows already, so nothing is sent.")

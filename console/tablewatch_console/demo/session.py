"""The stand-ins and the Tablewatch that a chapter of the demo uses."""

import shutil
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import click

from tablewatch.errors import TablewatchError
from tablewatch_sandbox.bigquery import Warehouse
from tablewatch_sandbox.slack import SlackMessage, Workspace

_WIDEST = 100


class DemoFailed(TablewatchError):
    """Tablewatch did not do what the narration says."""


def narrate(text: str, margin: str = "") -> None:
    """Print text wrapped to the terminal, keeping names and links whole."""
    width = min(_WIDEST, shutil.get_terminal_size((_WIDEST, 0)).columns) - len(margin)
    for paragraph in text.split("\n"):
        lines = textwrap.wrap(
            paragraph, max(20, width), break_long_words=False, break_on_hyphens=False
        )
        for line in lines or [""]:
            click.echo(click.style(margin, dim=True) + line)


@dataclass(frozen=True)
class DemoSession:
    """The stand-ins, and a Tablewatch that watches one and writes to the other."""

    warehouse: Warehouse
    slack: Workspace
    slack_url: str
    run_scan: Callable[[], None]
    config: Path

    def heading(self, text: str) -> None:
        """Begin a chapter."""
        click.secho(f"\n{text}", bold=True)

    def say(self, text: str) -> None:
        """Print a paragraph of the narration."""
        narrate(text)

    def add_config(self, text: str) -> None:
        """Show some new top-level keys and add them to the config, for the next scan to read."""
        narrate(text.rstrip(), margin="  ")
        self.config.write_text(self.config.read_text() + text)

    def add_rule(self, rule: str) -> None:
        """Show a rule and put it first among the config's, for the next scan to read."""
        narrate(f"rules:\n  - {rule}", margin="  ")
        self.config.write_text(self.config.read_text().replace("rules:\n", f"rules:\n  - {rule}\n"))

    def scan(self) -> list[SlackMessage]:
        """Run one scan through all three stages; prints and returns the messages that it sent."""
        before = len(self.slack.messages)
        self.run_scan()
        sent = self.slack.messages[before:]
        for message in sent:
            self.show(message, "in the alert's thread" if message.thread_ts else "new message")
        return sent

    def show(self, message: SlackMessage, note: str) -> None:
        """Print a message as the Slack stand-in holds it."""
        click.secho(f"\n  Slack #{message.channel}, {note}", fg="cyan")
        narrate(message.plain_text, margin="  | ")
        click.echo()

    def expect(self, happened: object, what: str) -> None:
        """End the demo unless what the narration is about to say is true."""
        if not happened:
            raise DemoFailed(f"the demo expected {what}, and that did not happen")

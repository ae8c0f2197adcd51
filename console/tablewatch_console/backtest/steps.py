"""The steps of `tablewatch backtest`: choose the input, read it, replay it and print."""

import csv
import os
import sys
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from tablewatch.budget import Budget
from tablewatch.config import Config
from tablewatch.config.keys.values import parse_zone
from tablewatch.errors import BadInput, Unavailable
from tablewatch.names import Pattern
from tablewatch.text import counted
from tablewatch_console.backtest.alerts import COLUMNS, FIELDS
from tablewatch_console.backtest.deadlines import MANY_WRITES, deadlines_of
from tablewatch_console.backtest.history.file import read_history
from tablewatch_console.backtest.inputs import BacktestInput, from_file, loaders
from tablewatch_console.backtest.messages import messages_by_day
from tablewatch_console.backtest.replay import Replay, replay
from tablewatch_console.backtest.summary import message_counts, totals
from tablewatch_console.output import say, show, warn
from tablewatch_console.setup.narrowing import narrowed
from tablewatch_notifier.api import SLACK_WEBHOOK, Routing

_FILE_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".gz")


def file_among(sources: Sequence[str]) -> Path | None:
    """The file that was named; None if the arguments are patterns."""

    def is_file(text: str) -> bool:
        # A folder may well be named after the project.
        there = os.path.exists(text) and not os.path.isdir(text)  # noqa: PTH110, PTH112
        return there or text.lower().endswith(_FILE_ENDINGS) or "/" in text or "\\" in text

    if not any(map(is_file, sources)):
        return None
    if len(sources) > 1:
        raise BadInput("give either one file or patterns; several files can be joined into one")
    return Path(sources[0])


def zone_option(text: str | None) -> ZoneInfo | None:
    """The zone of --timezone, if it was given."""
    try:
        return None if text is None else parse_zone(text.strip())
    except ValueError as error:
        raise BadInput(f"--timezone: {error}") from None


def config_for(
    found: Config | None, typed: Sequence[str], zone: ZoneInfo | None, has_file: bool
) -> Config:
    """The config to replay under: the one that was found, or else a default one."""
    try:
        patterns = [Pattern.parse(text) for text in typed]
    except ValueError as error:
        raise BadInput(f"neither a file nor a pattern: {error}") from None
    if found:
        return narrowed(found, patterns) if patterns else found
    if not patterns and not has_file:
        raise BadInput(
            "nothing to replay: name a file or a project, as in `tablewatch backtest writes.csv` "
            "or `tablewatch backtest my-project`, or write a config with `tablewatch init`"
        )
    config = narrowed(None, patterns or [Pattern(("*",))]).placed("backtest", {})
    return config.model_copy(update={"timezone": zone}) if zone else config


def read_input(
    path: Path | None, zone: ZoneInfo, encoding: str | None, config: Config, now: datetime
) -> BacktestInput:
    """The writes to replay, from the file or else from job history."""
    if path:
        return from_file(read_history(path, zone, encoding), config)

    from tablewatch_console.backtest.history.jobs import from_jobs  # Loads Google's clients.

    past = from_jobs(config, now, Budget())
    for problem in (*past.problems, *past.notes):
        warn(problem)
    if past.tables:
        return past
    if past.problems:
        raise Unavailable("nothing to replay: no history could be read")
    if past.unwritten:
        raise Unavailable(
            "nothing to replay: the job history has no write to these tables; if another "
            "project's jobs write them, name it in `job_projects`"
        )
    raise Unavailable(f"nothing to replay: no table matches {', '.join(map(str, config.watch))}")


def print_deadlines(past: BacktestInput, config: Config) -> None:
    """Print a CSV row for each write."""
    # Programs join these rows to the file's by name, so names get no guard for spreadsheets.
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(("table", "updated_at", "stale_at"))
    for table, deadlines in zip(past.tables, deadlines_of(past.tables, config), strict=True):
        writer.writerows(
            (table.label, _iso(update.at), _iso(due.stale_at) if due else "")
            for update, due in zip(table.updates, deadlines, strict=True)
        )


def _iso(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def replay_all(past: BacktestInput, config: Config) -> Iterator[Replay]:
    """Replay every table and loader, with a progress bar if that takes a while."""
    tables = [*past.tables, *loaders(past.tables)]
    writes = sum(len(table.updates) for table in tables)
    hidden = writes < MANY_WRITES or not sys.stderr.isatty()
    with click.progressbar(length=writes, label="Replaying", file=sys.stderr, hidden=hidden) as bar:
        for each in replay(tables, config, past.end):
            yield each
            bar.update(len(each.deadlines))


def print_alerts(replays: Sequence[Replay], past: BacktestInput, config: Config, form: str) -> None:
    """List what would have alerted, then the totals."""
    records = [alert.record(past.end) for each in replays for alert in each.alerts]
    records.sort(key=lambda record: (record["at"], record["table"]))
    show(records, FIELDS, form, config.timezone, COLUMNS)
    for line in totals(past, replays, config):
        say(line)


def print_messages(replays: Sequence[Replay], past: BacktestInput, config: Config) -> None:
    """Say how many messages each route would have had."""
    from tablewatch_console.backtest.history.jobs import is_abandoned

    if dormant := sum(is_abandoned(each, past.end) for each in replays):
        say(f"A first scan now would call {counted(dormant, 'table')} dormant, and not alert.")
    alerts = [alert for each in replays for alert in each.alerts]
    # With no routes, the notifier sends everything to Slack's webhook.
    routing = Routing.of(config) if config.routes else Routing(config, by_webhook=True)
    sent = messages_by_day(alerts, routing, past.start, past.end)
    if not config.routes:
        sent = {"one route for everything": sent[SLACK_WEBHOOK]}
    for line in message_counts(sent, past):
        say(line)

"""Runs the pipeline over the company's weeks, as a team would set it up on its first day."""

import logging
import re
from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path

from click.testing import CliRunner

from benchmarks.weeks import tables
from benchmarks.weeks.company import Company
from benchmarks.weeks.faults import Fault
from benchmarks.weeks.score import Score, score
from benchmarks.weeks.tables import PROJECT, START
from tablewatch.budget import Budget
from tablewatch.config import ConfigSource
from tablewatch.state import Select
from tablewatch_console.cli import main
from tablewatch_console.demo.chapters.report import Clock
from tablewatch_console.demo.startup import start_demo
from tablewatch_console.local.pipeline import Pipeline
from tablewatch_notifier.api import ALERT_HISTORY
from tablewatch_sandbox.slack import SlackMessage
from tablewatch_statuslog.api import STATUS_LOG

CONFIG = f"""\
holidays: [{tables.HOLIDAY}]
routes:
  - {{slack: "#data-alerts", mention: "@here"}}
rules:
  - {{match: acme.finance, tier: critical, owner: finance-data}}
  - {{match: [acme.shopify, acme.zendesk], freshness: {{any_in: dataset, within: 12h}}}}
"""
_HOUR = timedelta(hours=1)


def play(
    seed: int,
    faults: Sequence[Fault],
    hours: int = 24 * tables.DAYS,
    config: str = CONFIG,
    show: Callable[[SlackMessage], None] = lambda message: None,
    every: int = 1,
) -> Score:
    """Scan every so many hours, and pass each message to `show` as it is posted."""
    clock = Clock(START)
    with start_demo(f"watch: {PROJECT}", services=False, clock=clock) as demo:
        company = Company(demo.warehouse, seed, faults)
        company.work_until(START)
        demo.config.write_text(_starter(demo.config, clock) + config)
        pipeline = Pipeline(ConfigSource.locate(), clock, clock.sleep)
        for hour in range(0, hours, every):
            clock.now, shown = START + hour * _HOUR, len(demo.slack.messages)
            company.work_until(clock.now)
            pipeline.tick(every * _HOUR)
            if clock.now < company.migration <= clock.now + every * _HOUR:
                changing = (f"{PROJECT}.{name}" for name in (tables.OLD.name, tables.RESHAPED))
                _command(clock, "accept", *changing, "--for=1d", "--reason=migration", "--by=ana")
            for message in demo.slack.messages[shown:]:
                show(message)
        rows = pipeline.store.read([Select(ALERT_HISTORY), Select(STATUS_LOG)], Budget())
        return score(faults, rows[ALERT_HISTORY], rows[STATUS_LOG], demo.slack.messages)


def _starter(path: Path, clock: Clock) -> str:
    """What `init` writes, with the `ignore` that it suggests turned on."""
    path.unlink()
    _command(clock, "init", PROJECT, "--config", str(path))
    block = re.compile(r"^# ignore:\n(#   - .*\n)+", re.MULTILINE)
    return block.sub(lambda found: re.sub(r"(?m)^# ", "", found[0]), path.read_text())


def _command(clock: Clock, *arguments: str) -> None:
    root = logging.getLogger()
    handlers, root.handlers = root.handlers, []  # The command sets up logging of its own.
    try:
        result = CliRunner().invoke(main, arguments, obj=clock, catch_exceptions=False)
    finally:
        root.handlers = handlers
    if result.exit_code:
        raise RuntimeError(f"tablewatch {arguments[0]} failed: {result.output}")

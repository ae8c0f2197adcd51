"""Ninety days pass on a simulated clock, and the report shows what Tablewatch found."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from tablewatch.config import ConfigSource
from tablewatch.errors import BadInput
from tablewatch.messages.findings import Tier
from tablewatch.state import open_store
from tablewatch_console.demo import company
from tablewatch_console.demo.session import DemoFailed, DemoSession
from tablewatch_console.demo.startup import start_demo
from tablewatch_console.local.pipeline import Pipeline
from tablewatch_dashboard.page import write_report
from tablewatch_dashboard.state.snapshot import Snapshot

TITLE = "Ninety days later"

_SCAN_HOUR = 9
_MONITOR_DOWN = range(37, 41)


class Clock:
    """A clock that moves only when it is set."""

    def __init__(self, now: datetime) -> None:
        self.now = now

    def __call__(self) -> datetime:
        return self.now

    def sleep(self, seconds: float) -> None:
        self.now += timedelta(seconds=seconds)


@dataclass(frozen=True)
class Background:
    """A process that plays the days, prints a line after each scan, and fills `directory`."""

    process: subprocess.Popen[bytes]
    directory: Path
    output: Path

    def show(self, demo: DemoSession) -> None:
        """Wait for the last scan, then write the report and say what is in it."""
        demo.say(
            "A larger warehouse, whose nightly jobs fail now and then. Tablewatch scans it each "
            "morning for 90 simulated days, apart from four on which it is down itself."
        )
        scans, hidden = company.DAYS - len(_MONITOR_DOWN), not sys.stderr.isatty()
        with click.progressbar(self.process.stdout, scans, file=sys.stderr, hidden=hidden) as lines:
            for _ in lines:
                pass
        if self.process.wait():
            last = (self.directory / "log").read_text(errors="replace").splitlines()[-1:]
            raise DemoFailed(": ".join(["the 90 days stopped before their end", *last]))
        try:
            self.output.write_bytes((self.directory / "report.html").read_bytes())
        except OSError as error:
            raise BadInput(f"cannot write {self.output}: {error.strerror}") from error
        demo.say(f"{(self.directory / 'summary').read_text()} Open the report in a browser:")
        click.secho(f"\n  {self.output.resolve()}", bold=True)


@contextmanager
def in_background(output: Path) -> Iterator[Background]:
    """Start to play the days in another process, which is killed at the end of the block."""
    with (
        tempfile.TemporaryDirectory(prefix="tablewatch-") as directory,
        Path(directory, "log").open("wb") as log,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "tablewatch_console.demo", directory],
            stdout=subprocess.PIPE,
            stderr=log,
            env={**os.environ, "TMPDIR": directory},  # So that a killed process leaves nothing.
        ) as process,
    ):
        try:
            yield Background(process, Path(directory), output)
        finally:
            process.kill()


def play_into(directory: Path) -> None:
    """Play the days here, and write `report.html` and its `summary` to the directory."""
    with ninety_days(after_scan=click.echo) as (demo, snapshot):
        demo.expect(any(i.finding.tier is Tier.CRITICAL for i in snapshot.open), "an open outage")
        write_report(snapshot, directory / "report.html")
        incidents = sum(map(len, snapshot.incidents.values()))
        (directory / "summary").write_text(
            f"{len(snapshot.scans)} scans found {incidents} incidents, of which "
            f"{len(snapshot.open)} are still open, and sent {len(demo.slack.messages)} messages."
        )


@contextmanager
def ninety_days(
    after_scan: Callable[[], None] = lambda: None,
) -> Iterator[tuple[DemoSession, Snapshot]]:
    """The stand-ins after the last scan, and the state that the scans left."""
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    # It ends on the last Wednesday before today, so that the story is the same on every day.
    last_day = today - timedelta(days=(today.weekday() - 3) % 7 + 1)
    first_day = last_day - timedelta(days=company.DAYS - 1)
    clock = Clock(first_day)
    with start_demo(company.CONFIG, services=False, clock=clock) as demo:
        source = ConfigSource.locate()
        pipeline = Pipeline(source, clock, clock.sleep)
        jobs = company.Company(demo.warehouse, first_day)
        for day in range(company.DAYS):
            if day not in _MONITOR_DOWN:
                clock.now = first_day + timedelta(days=day, hours=_SCAN_HOUR)
                jobs.work_until(clock.now)
                pipeline.tick(every=timedelta(days=1))
                after_scan()
        config = source.current()
        yield demo, Snapshot(open_store(config), config, clock.now + timedelta(minutes=12))

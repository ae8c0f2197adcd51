"""Plays five weeks for each seed, prints the scores, and exits with 1 if one misses a target."""

import gc
import sys
import textwrap
from datetime import timedelta

import click

from benchmarks.weeks.faults import plant
from benchmarks.weeks.playing import play
from benchmarks.weeks.score import Score
from tablewatch.text import counted
from tablewatch_sandbox.slack import SlackMessage

_HOUR = timedelta(hours=1)


@click.command()
@click.argument("seeds", nargs=-1, type=int, required=True)
@click.option("--messages", is_flag=True, help="Print every message as it is posted.")
@click.option(
    "--every", type=click.IntRange(1), default=1, help="Hours between scans; the targets assume 1."
)
def main(seeds: tuple[int, ...], messages: bool, every: int) -> None:
    """Play five weeks of a small team for each of SEEDS, at a few minutes each."""
    gc.set_threshold(100_000)  # The stand-in makes and drops a syntax tree for every query.
    show = _show if messages else lambda message: None
    passed = True
    for seed in seeds:
        result = play(seed, plant(seed), show=show, every=every)
        _report(seed, result)
        passed &= result.passed
    sys.exit(not passed)


def _show(message: SlackMessage) -> None:
    place = "in a thread" if message.thread_ts else "in the channel"
    click.echo(f"{message.posted_at:%a %d %b %H:%M}, {place}")
    click.echo(textwrap.indent(message.plain_text, "  | "))


def _report(seed: int, result: Score) -> None:
    click.echo(f"\nSeed {seed}: {'met' if result.passed else 'MISSED'}")
    for fault, delay in result.delays:
        told = "never reported" if delay is None else f"reported after {delay / _HOUR:.1f} h"
        limit = f"{fault.good_time / _HOUR:.0f} h"
        click.echo(f"  {fault.name:<32}{fault.began:%d %b %H:%M}  {told} (good time: {limit})")
    for alert in result.needless:
        click.echo(f"  Needless: {alert.recorded_at:%d %b %H:%M} {alert.table_name}: {alert.title}")
    for row in result.false_recoveries:
        click.echo(f"  Not recovered: {row.noticed_at:%d %b %H:%M} {row.table_name}")
    click.echo(
        f"  {result.in_time} of {len(result.delays)} faults in good time; "
        f"{result.alerts - len(result.needless)} of {result.alerts} alerts about a real fault, "
        f"counting {counted(result.digests, 'digest')}; "
        f"{len(result.false_recoveries)} false recoveries; "
        f"{result.messages} messages, {result.pings} with @here"
    )


if __name__ == "__main__":
    main()

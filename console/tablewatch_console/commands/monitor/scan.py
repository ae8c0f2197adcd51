"""`tablewatch scan`: check tables now and print the result."""

import gc
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from tablewatch.budget import Budget
from tablewatch.errors import BadInput, Unavailable
from tablewatch.names import NameKind, Pattern
from tablewatch.text import counted, listed, one_line
from tablewatch_console.commands.options import (
    PatternType,
    clock,
    config_if_any,
    config_option,
    format_option,
)
from tablewatch_console.output import PROBLEMS, UNCHECKED, Record, say, show, warn

if TYPE_CHECKING:
    from tablewatch.config import Config
    from tablewatch.messages.findings import Finding
    from tablewatch.state import Store

_COLUMNS = ("table", "check", "status", "tier", "reason")
_FIELDS = (
    *_COLUMNS,
    *("owner", "runbook", "since", "last_write", "expected", "source", "evidence", "cause"),
)
_MAX_EVIDENCE = 10
_MAX_NAMED = 3
_OBJECTS_BEFORE_COLLECTING = 1_000_000  # Most scans end before collecting garbage would pay.


@click.command("scan")
@click.argument("patterns", metavar="[PATTERN]...", nargs=-1, type=PatternType())
@click.option(
    "--checks",
    is_flag=True,
    help="Also run `checks`, due or not, and `values`. They read rows, so BigQuery bills them.",
)
@config_option
@format_option
def command(patterns: tuple[Pattern, ...], checks: bool, location: str | None, form: str) -> None:
    """Judge tables now and print the result, worst first.

    A PATTERN is project, project.dataset or project.dataset.table, with * as a wildcard. No config
    is needed. With one, its rules apply and the patterns take the place of `watch`; a pattern with
    a wildcard for its project, such as '*.finance', looks within `watch`. Nothing is written or
    sent.

    Exits 1 if there are problems, else 3 if something could not be checked or nothing matched.
    So a pipeline can stop on `tablewatch scan --checks TABLE`.
    """
    gc.set_threshold(_OBJECTS_BEFORE_COLLECTING)
    from tablewatch.messages.findings import is_unchecked
    from tablewatch_console.setup.narrowing import narrowed, short_name_hints
    from tablewatch_console.tally import is_problem, worst_first
    from tablewatch_detector.api import by_cause, scan

    found = config_if_any(location)
    config = narrowed(found, patterns) if patterns else found
    if config is None:
        raise BadInput(
            "nothing to scan: name a project, as in `tablewatch scan my-project`, "
            "or write a config with `tablewatch init`"
        )
    if checks and found is None:  # Or a pipeline that has lost its config would pass.
        raise BadInput(
            "--checks runs the `checks` of a config, and there is no tablewatch.yaml here: "
            "name one with --config or TABLEWATCH_CONFIG"
        )
    store = _readable_store(found) if found else None
    result = scan(config, store, clock()(), Budget(), checks=checks)
    findings = result.findings
    records = sorted(({n: getattr(f, n) for n in _FIELDS} for f in findings), key=worst_first)
    show(records, _FIELDS, form, config.timezone, _COLUMNS)
    if form == "table":
        _say_evidence(records)
    for warning in by_cause(result.warnings, rules_and_routes=not patterns):
        warn(warning)
    for hint in short_name_hints(found, patterns, findings) if found else ():
        warn(hint)
    declared = sum(1 for entry in config.checks for _ in entry.declared())
    if checks and not declared and all(rule.values == "off" for rule in config.rules):
        warn(f"{config.place()} declares no check{' on these tables' if patterns else ''}")
    left = f" Add --checks to run {counted(declared, 'declared check')} too."
    watched = {table.profile.table_name for table in result.tables if table.observation}
    say(f"{_summary(findings, watched)}{left if declared and not checks else ''}")
    if any(is_problem(finding.check, finding.status) for finding in findings):
        raise click.exceptions.Exit(PROBLEMS)
    if not findings or any(is_unchecked(finding.check, finding.status) for finding in findings):
        raise click.exceptions.Exit(UNCHECKED)


def _summary(findings: Sequence["Finding"], watched: set[str]) -> str:
    """The totals. They count every watched table, as `init` does, and name those with no check."""
    from tablewatch_console.tally import total

    judged = {f.table for f in findings if NameKind.of(f.table) is NameKind.TABLE}
    summary, others = f"{total(findings, len(watched | judged))}.", sorted(watched - judged)
    if not others:
        return summary
    names = one_line(listed(others[:_MAX_NAMED], len(others)))
    return f"{summary} No check applies to {names}."


def _say_evidence(records: Sequence[Record]) -> None:
    """Print the evidence of failing checks, such as the query that shows a check's failing rows."""
    shown = [r for r in records if r["status"] == "FAILING" and r["evidence"]]
    for record in shown[:_MAX_EVIDENCE]:
        lines = [f"-- {record['table']}, {record['check']}", *record["evidence"].splitlines()]
        say("\n" + "\n".join(map(one_line, lines)))
    if len(shown) > _MAX_EVIDENCE:
        say(f"\n-- And {len(shown) - _MAX_EVIDENCE:,} more, in `evidence` of --format json.")
    if shown:
        say("")


def _readable_store(config: "Config") -> "Store | None":
    from tablewatch.state import open_store
    from tablewatch_detector.api import SCHEMA

    store = open_store(config)
    try:
        store.head(SCHEMA, Budget())
    except Unavailable as error:  # Someone who may read the tables need not read the state.
        warn(f"judging without what earlier scans learned: {error}")
        return None
    return store

"""Reads the watched tables' past writes from BigQuery's job history."""

from datetime import datetime

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import connect
from tablewatch.config import Config
from tablewatch_console.backtest.history.file import Update
from tablewatch_console.backtest.inputs import BacktestInput, TableHistory, rulebook_of
from tablewatch_console.backtest.replay import Replay
from tablewatch_detector.api import choose, is_asked_for, is_dormant, list_catalog, read_job_history


def from_jobs(config: Config, now: datetime, budget: Budget) -> BacktestInput:
    """The tables that a scan would watch now, and the writes that its first scan would read."""
    rulebook, client = rulebook_of(config), connect(config.billing_project)
    catalog = list_catalog(client, rulebook, (), budget.share(0.5))
    chosen = choose(catalog.tables, rulebook, now)
    watched = [each for _, each in sorted(chosen.items()) if each.kind.is_written]
    history = read_job_history(client, config, watched, now, budget)
    tables = [
        TableHistory(
            str(each.name),
            each.name,
            rulebook.policy(each.name, each.labels),
            [Update(time) for time in sorted(set(times))],
            each.expiring,
        )
        for each in watched
        if (times := history.writes.get(each.name))
    ]
    problems = [
        *(f"{place} cannot be read: {reason}" for place, reason in catalog.unreadable.items()),
        *catalog.absent.values(),
        *(
            f"the job history of {project} in {location} cannot be read: {reason}"
            for (project, location), reason in history.unreadable.items()
        ),
    ]
    notes = [
        f"the job history of {' in '.join(mark.split('/')[:2])} is replayed from "
        f"{progress.unread_before:%Y-%m-%d}: more would pass `job_history_max_bytes` or the time"
        for mark, progress in history.progress.items()
        if progress.unread_before
    ]
    return BacktestInput(tables, now, len(watched) - len(tables), problems, notes)


def is_abandoned(replay: Replay, now: datetime) -> bool:
    """Whether the replay ends stale for a table that a first scan would call dormant."""
    table, due = replay.history, replay.deadlines[-1]
    if due is None or due.stale_at >= now or is_asked_for(table.policy):
        return False
    return is_dormant(now - table.updates[-1].at, due.interval)

"""The deadline that the detector would have set after each write."""

import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, islice

from tablewatch.config import Config
from tablewatch.config.keys.freshness import AnyIn
from tablewatch_console.backtest.inputs import TableHistory, is_by_rows
from tablewatch_detector.api import History, StaleDeadline, deadline, learn, remember

Deadlines = list[StaleDeadline | None]
"""The deadline after each write, using no later write; None if freshness is not checked."""

MANY_WRITES = 5000
"""With at least this many writes, it is faster to start a process for each core."""
_WRITES_PER_TASK = 1000
_MAX_PROCESSES = 8


def deadlines_of(tables: Sequence[TableHistory], config: Config) -> Iterator[Deadlines]:
    """Each table's deadlines, in the order of the tables."""
    processes = min(os.cpu_count() or 1, _MAX_PROCESSES)
    if processes == 1 or sum(len(table.updates) for table in tables) < MANY_WRITES:
        yield from (_deadlines_from(config, table, 0) for table in tables)
        return
    starts = [range(0, len(table.updates), _WRITES_PER_TASK) for table in tables]
    parts = [
        replace(table, updates=table.updates[: start + _WRITES_PER_TASK])
        for table, each in zip(tables, starts, strict=True)
        for start in each
    ]
    # Not forked, since the BigQuery client may have threads. Only the parent handles Ctrl-C.
    context, ignore_ctrl_c = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(processes, context, partial(signal.signal, *ignore_ctrl_c))
    try:
        done = pool.map(partial(_deadlines_from, config), parts, chain(*starts))
        yield from ([*chain(*islice(done, len(each)))] for each in starts)
    finally:
        pool.shutdown(cancel_futures=True)


def _deadlines_from(config: Config, table: TableHistory, start: int) -> Deadlines:
    settings, times = table.policy.settings, [update.at for update in table.updates]
    if is_by_rows(table):
        return [None] * (len(times) - start)
    if table.is_loader:
        return [deadline(History(), time, settings, config) for time in times[start:]]
    history, deadlines = learn(times[:start]), []
    for time in times[start:]:
        history = remember(history, time)
        due = deadline(history, time, settings, config)
        if due and isinstance(settings.freshness, AnyIn) and not due.due_at:
            due = None  # With no schedule of its own, it is judged by its dataset's writes.
        deadlines.append(
            None if due and table.expiring and _is_temporary_table(table, history, due) else due
        )
    return deadlines


def _is_temporary_table(table: TableHistory, history: History, due: StaleDeadline) -> bool:
    # Imported late: these load Google's clients, which replaying a file does not need.
    from tablewatch_detector.api import Profile, is_judged

    profile = Profile(
        table_name=table.label,
        first_seen=table.updates[0].at,
        expiring=True,
        history=history,
        usual_seconds=int(due.interval.total_seconds()) if due.interval else None,
    )
    return not is_judged(profile, table.policy)

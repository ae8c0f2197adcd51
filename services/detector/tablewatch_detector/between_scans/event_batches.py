"""Storing pipeline events without a commit for each.

Successes and lineage are appended to the inbox, which starts no BigQuery job. They are applied to
the stored runs and edges before the next scan, or together with the next urgent outcome: a failure,
or a success that ends one.

A success is appended before it is compared with the failures, and a failure is committed before it
is compared with the inbox. So if the two race, at least one of them sees the other.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from tablewatch.budget import Budget
from tablewatch.config import Config
from tablewatch.errors import Unavailable
from tablewatch.state import Change, Decision, Head, Owner, Select, Store, Where
from tablewatch.state.batching import Batcher
from tablewatch.state.store import AppendingStore
from tablewatch.times import Clock
from tablewatch_detector import pipelines
from tablewatch_detector.lineage import EDGES, OPENLINEAGE, Lineage
from tablewatch_detector.pipelines import FAILURES, SUCCESSES, TESTS, RunOutcome, RunResult, Runs
from tablewatch_detector.pipelines.messages import MAX_LINKS
from tablewatch_detector.pipelines.stored.rows import FailedRun
from tablewatch_detector.state.inbox import INBOX, JOIN_WITHIN, InboxRow, direct_hops
from tablewatch_detector.state.tables import EVENTS_SCHEMA, EventsHead

log = logging.getLogger(__name__)

_OVERLAP = timedelta(minutes=5)  # A row may become visible this long after its `received_at`.
_RECENT = timedelta(days=1)


class EventBatches:
    """Appends events to the inbox, tells which are urgent, and applies the inbox."""

    def __init__(self, owner: Owner[EventsHead], clock: Clock) -> None:
        self._owner, self._store, self._clock = owner, owner.store, clock
        self._appends: Batcher[InboxRow] = Batcher()
        self._in_use = False
        self._failures: tuple[int, Runs] = (-1, Runs())
        """A version of the head, and the failures as of then with the successes that they need."""

    def append(self, row: InboxRow, budget: Budget) -> None:
        """Store the row, in one request with those of concurrent events."""
        self._appends.submit(row, lambda rows: self._append(rows, budget), budget)

    def is_urgent(self, outcome: RunOutcome) -> bool:
        """Whether it may change a finding. Append a success first."""
        if outcome.result is not RunResult.SUCCEEDED:
            return outcome.result is RunResult.FAILED
        old, now = self._failures[1], self._clock()
        if not old.touched([outcome], now):
            return False
        new = old.record(outcome, now)
        # One that is stored already may be a redelivery, after its findings were not published.
        return new == old or _changes_a_failure(old, new)

    def apply(self, urgent: Sequence[RunOutcome], config: Config, budget: Budget) -> set[str]:
        """Commit these outcomes with the inbox. Returns the names whose findings to publish."""
        old, runs = self._commit(urgent, config, budget)
        now = self._clock()
        names = runs.touched(urgent, now)
        if names and runs.failures == old.failures:
            # A redelivery: its whole batch may be unpublished, so publish all recent failures.
            recent = (f for f in runs.failures.values() if now - (f.closed_at or now) < _RECENT)
            names |= {failure.subject for failure in recent}
        failed = any(outcome.result is RunResult.FAILED for outcome in urgent)
        if failed and _changes_a_failure(runs, with_inbox(runs, self._store, now, budget)):
            self._commit((), config, budget)
        return names

    def catch_up(self, config: Config, budget: Budget) -> Unavailable | None:
        """Apply the inbox before a scan, or return why not. The next scan tries again."""
        try:
            head = self._store.head(EVENTS_SCHEMA, budget)
            if head and head.memo.inbox_read_at:
                self._commit((), config, budget)
        except Unavailable as error:
            return error
        return None

    def _append(self, rows: list[InboxRow], budget: Budget) -> None:
        def commit(head: Head[EventsHead]) -> Decision[EventsHead, None]:
            read_at = head.memo.inbox_read_at or min(row.received_at for row in rows)
            return Decision(None, replace(head.memo, inbox_read_at=read_at), [Change(INBOX, rows)])

        # The first rows ever are committed, which tells scans that there is an inbox to read.
        self._in_use = self._in_use or bool(self._owner.head(budget).memo.inbox_read_at)
        while True:
            if not (self._in_use and self._streamed(rows, budget)):
                self._owner.transact(commit, budget)
            now = self._clock()
            if now - min(row.received_at for row in rows) < _OVERLAP / 2:
                break
            # The inbox may have been read past these rows' time while they were on their way.
            rows = [replace(row, received_at=now) for row in rows]
        head = self._owner.head(budget)
        self._in_use = bool(head.memo.inbox_read_at)
        if head.version != self._failures[0]:
            self._failures = head.version, self._read_failures(budget)

    def _streamed(self, rows: list[InboxRow], budget: Budget) -> bool:
        if not isinstance(self._store, AppendingStore):
            return False
        try:
            self._store.append(INBOX, rows, budget.share(0.1))
        except Unavailable as error:  # BigQuery may refuse for some minutes after a table is made.
            log.warning("committing pipeline events instead of streaming them: %s", error)
            return False
        return True

    def _read_failures(self, budget: Budget) -> Runs:
        failed = Select(TESTS, [Where(TESTS.c.failed_at, "IS NOT NULL")])
        rows = self._store.read([Select(FAILURES), failed], budget)
        runs = Runs(
            failures={(row.scope, row.run_id): row for row in rows[FAILURES]},
            tests={(row.scope, row.action): row for row in rows[TESTS]},
        )
        if not (runs.failures or runs.tests):
            return runs
        needed = Select(SUCCESSES, [Where(SUCCESSES.c.scope, "IN", sorted(runs.needed_scopes()))])
        successes = self._store.read([needed], budget)[SUCCESSES]
        return replace(runs, successes={(row.scope, row.action): row for row in successes})

    def _commit(
        self, urgent: Sequence[RunOutcome], config: Config, budget: Budget
    ) -> tuple[Runs, Runs]:
        """The runs before and after. Both are empty if there was nothing to apply."""

        def decide(head: Head[EventsHead]) -> Decision[EventsHead, tuple[Runs, Runs]]:
            now, memo = self._clock(), head.memo
            pending = _pending(self._store, memo, now, budget)
            if not (pending or urgent):
                return Decision((Runs(), Runs()))
            rows = self._store.read([*map(Select, pipelines.TABLES), *_lineage(pending)], budget)
            old, outcomes = Runs.of(rows), [*urgent, *(r.success for r in pending if r.success)]
            new = old.record_all(outcomes, now, config.error_text).tidied(now, config.error_text)
            changes = new.changes_from(old)
            if EDGES in rows.by_table:
                known = {(row.upstream, row.downstream, row.source): row for row in rows[EDGES]}
                events = [*(r for r in pending if not r.run_node), *rows.by_table.get(INBOX, ())]
                hops = list(direct_hops(events, MAX_LINKS))
                edges = Lineage(known).with_hops(hops, OPENLINEAGE).edges
                changes.append(Change.between(EDGES, known, edges))
            # Without a commit now and then, rows that change nothing would be read for ever.
            overdue = pending and memo.inbox_read_at and abs(now - memo.inbox_read_at) > _OVERLAP
            memo = replace(memo, inbox_read_at=memo.inbox_read_at and now)
            return Decision((old, new), memo if any(changes) or overdue else None, changes)

        return self._owner.transact(decide, budget)


def with_inbox(runs: Runs, store: Store, now: datetime, budget: Budget) -> Runs:
    """The runs with the successes that are still waiting in the inbox. It commits nothing."""
    head = store.head(EVENTS_SCHEMA, budget)
    rows = _pending(store, head.memo, now, budget) if head else []
    return runs.record_all([row.success for row in rows if row.success], now)


def _pending(store: Store, memo: EventsHead, now: datetime, budget: Budget) -> list[InboxRow]:
    if memo.inbox_read_at is None:
        return []
    where = [Where(INBOX.c.received_at, ">=", memo.inbox_read_at - _OVERLAP)]
    wrong_clock = memo.inbox_read_at > now + _OVERLAP
    return store.read([Select(INBOX, [] if wrong_clock else where)], budget)[INBOX]


def _lineage(pending: Sequence[InboxRow]) -> list[Select]:
    """What to read to apply these rows' hops: the edges, and the other events of their runs."""
    selects = []
    if any(row.hops for row in pending):
        selects.append(Select(EDGES, [Where(EDGES.c.source, "=", OPENLINEAGE)]))
    if runs := sorted({row.run_node for row in pending if row.run_node}):
        since = min(row.received_at for row in pending) - JOIN_WITHIN
        where = [Where(INBOX.c.received_at, ">=", since), Where(INBOX.c.run_node, "IN", runs)]
        selects.append(Select(INBOX, where))
    return selects


def _changes_a_failure(old: Runs, new: Runs) -> bool:
    def state(runs: Runs) -> list[object]:
        still_open = runs.open_failures()
        return [*still_open, *(runs.outstanding(f) for f in still_open if isinstance(f, FailedRun))]

    return state(old) != state(new)

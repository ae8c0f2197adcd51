"""Which of the tables that exist are watched, and under what name."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from tablewatch.config import Rulebook
from tablewatch.names import TableName
from tablewatch_detector.naming import (
    Shard,
    family_of,
    is_named_after,
    is_working_dataset,
    is_working_table,
    named_exactly,
    shard_of,
)
from tablewatch_detector.observations import TableObservation
from tablewatch_detector.state.profile import Kind

_CREATION_TIMES_KEPT = 120
_CREATION_TIMES_NAMED = 4
_EARLIER_SHARDS = {"hour": 15 * 24, "day": 28, "month": 28}


def choose(
    listed: Collection[TableObservation], rulebook: Rulebook, now: datetime
) -> dict[TableName, TableObservation]:
    """The watched tables among those listed, with each family of shards as one."""
    named = named_exactly(rulebook.config)
    chosen: dict[TableName, TableObservation] = {}
    families: dict[TableName, dict[Shard, TableObservation]] = defaultdict(dict)
    for table in listed:
        if table.kind is Kind.SNAPSHOT or not rulebook.reaches(*table.name):
            continue
        if table.name in named:
            chosen[table.name] = table
        elif not is_working_table(table.name.table):
            if shard := shard_of(table.name.table):
                families[table.name._replace(table=shard.family)][shard] = table
            else:
                chosen[table.name] = table
    existing = {table.name for table in listed} if families else set()
    for family, shards in families.items():
        if len(shards) == 1 and is_named_after(family, existing):
            (copy,) = shards.values()
            chosen[copy.name] = replace(copy, is_copy=True)
        else:
            chosen[family] = _as_one(family, shards, now)
    return chosen


def watched_as(table: TableName, rulebook: Rulebook, now: datetime) -> TableName | None:
    """The name under which a table would be watched: its own or its family's. None if it is not."""
    if not is_watched_dataset(table[:2], rulebook, named_exactly(rulebook.config)):
        return None
    return next(iter(choose([TableObservation(name=table)], rulebook, now)), None)


def is_watched_dataset(
    dataset: tuple[str, ...], rulebook: Rulebook, named: Iterable[tuple[str, ...]]
) -> bool:
    """Whether `watch` reaches it. A tool's working dataset must be one of those `named` exactly."""
    asked_for = not is_working_dataset(dataset[1]) or any(name[:2] == dataset for name in named)
    return asked_for and rulebook.reaches(*dataset)


def _as_one(
    family: TableName, shards: Mapping[Shard, TableObservation], now: datetime
) -> TableObservation:
    # A shard that was made ahead of its day would hide every one before it.
    tomorrow = (now + timedelta(days=1)).replace(tzinfo=None)
    newest = max((shard for shard in shards if shard.start <= tomorrow), default=min(shards))
    due = sorted(s for s in shards if s.start <= newest.start and s.format == newest.format)
    earlier = due[-_EARLIER_SHARDS[newest.period] - 1 : -1]
    created = {s.name: at for s in due[-_CREATION_TIMES_KEPT:] if (at := shards[s].created_at)}
    return replace(
        shards[newest],
        name=family,
        shard=newest.name,
        shard_births=sorted(created.values()),
        earlier_shards=[shard.name for shard in earlier],
        shard_created=dict(list(created.items())[-_CREATION_TIMES_NAMED:]),
        # Shards that expire one after another are a retention policy, not scratch work.
        expiring=shards[newest].expiring and len(shards) == 1,
    )


def family_writes(
    writes: Mapping[TableName, Sequence[datetime]],
) -> dict[TableName, list[datetime]]:
    """Each family's writes, oldest first: those to whichever shard was its newest at the time."""
    events: dict[TableName, list[tuple[datetime, str]]] = defaultdict(list)
    for table, times in writes.items():
        if family := family_of(table):
            events[family] += ((time, table.table) for time in times)
    folded: dict[TableName, list[datetime]] = {}
    for family, pairs in events.items():
        newest, folded[family] = "", []
        for time, shard in sorted(pairs):
            if shard >= newest:
                newest = shard
                folded[family].append(time)
    return folded

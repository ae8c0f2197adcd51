"""Chooses the tables to read again from a more exact source than the bulk ones."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from tablewatch.config import Rulebook
from tablewatch.config.keys.freshness import AnyIn, NewestRow
from tablewatch.copying import replace
from tablewatch.messages.findings import Status
from tablewatch.names import TableName
from tablewatch_detector.checks.freshness.loaders import dataset_of
from tablewatch_detector.checks.freshness.writes import absorb, in_doubt
from tablewatch_detector.checks.profiling import Profiler
from tablewatch_detector.observations import TableObservation
from tablewatch_detector.state.detector import DetectorState
from tablewatch_detector.state.profile import Kind, Profile

MAX_REVISITS = 40
_SILENT = (Status.STALE, Status.DORMANT)


@dataclass(frozen=True, slots=True)
class Rechecks:
    """Tables to read again, the most pressing first."""

    newly_silent: list[TableObservation]
    """About to be called stale or dormant for the first time."""
    revisits: list[TableObservation]
    """Stale already; streamed rows or a lagging source may hide that they have recovered."""


def ambiguous_changes(
    tables: Iterable[TableObservation], state: DetectorState, now: datetime
) -> list[TableObservation]:
    """The tables whose latest reading may show either a write or an edit, known ones first."""
    found = []
    for table in tables:
        reading = table.second_reading or table.reading
        if reading is None or reading.at is None or table.partitions_written_at:
            continue
        known = state.profiles.get(table.name)
        if known and known.last_write and reading.at <= known.last_write:
            continue
        profile = known or Profile(table_name="", first_seen=now)
        if table.second_reading and table.reading and table.reading.exact:
            profile = absorb(profile, replace(table, second_reading=None, streamed_at=None), now)
        if in_doubt(profile, table, reading):
            found.append((known is None, now - reading.at, table.name, table))
    return [table for *_, table in sorted(found)]


def tables_to_recheck(
    tables: Mapping[TableName, TableObservation],
    state: DetectorState,
    rulebook: Rulebook,
    now: datetime,
) -> Rechecks:
    """The tables that the readings so far would make stale or dormant."""
    profiler = Profiler(rulebook, state, now)
    new: list[tuple[bool, float, TableName]] = []
    old: list[tuple[bool, float, TableName]] = []
    loaded: dict[str, list[datetime]] = defaultdict(list)
    for name, table in tables.items():
        if table.kind is not Kind.TABLE or table.reading is None:
            continue
        rule = rulebook.policy(name, table.labels).settings.freshness
        before = state.profiles.get(name)
        if isinstance(rule, NewestRow):
            continue
        if not isinstance(rule, AnyIn) and profiler.is_surely_on_time(table):
            continue
        watched = profiler.seen(table)
        profile = watched.profile
        recency = -profile.last_write.timestamp() if profile.last_write else 0.0
        was = before.status if before else None
        if isinstance(rule, AnyIn) and profile.last_write:
            loaded[dataset_of(name, rule)].append(profile.last_write + rule.within)
        if isinstance(rule, AnyIn) and not profile.due_at:
            continue
        if was is Status.STALE:
            # An edit must not pass for a recovery, so a change is always read with its definition.
            changed = before is not None and in_doubt(before, table, table.reading)
            old.append((not (changed or profile.buffer), recency, name))
        elif watched.problem or (profile.status in _SILENT and profile.status is not was):
            (old if before and watched.problem else new).append(
                (profile.status is Status.DORMANT, recency, name)
            )
    last_scan = state.memo.observed_at
    for name, table in tables.items() if loaded else ():
        stale_at = max(loaded.get(".".join(name[:2]), ()), default=now)
        if stale_at < now and table.kind is Kind.TABLE and table.reading and table.reading.at:
            entry = (False, -table.reading.at.timestamp(), name)
            (old if last_scan and stale_at < last_scan else new).append(entry)
    return Rechecks(
        [tables[name] for *_, name in sorted(set(new))],
        [tables[name] for *_, name in sorted(set(old))[:MAX_REVISITS]],
    )

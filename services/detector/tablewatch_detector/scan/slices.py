"""Reading a warehouse in several requests, when one is too short, and judging it in one more.

A tick becomes a `ScanSlice` for each range of datasets. Each reads its range and stores what it
saw, and the last to finish sends a `MergeSlices`. Causes cross datasets, so the judging is not
divided.
"""

import base64
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, ClassVar

from pydantic import AwareDatetime, TypeAdapter

from tablewatch.budget import Budget
from tablewatch.messages.events import Scan
from tablewatch.messages.packing import pack, unpack
from tablewatch.messages.scopes import Scope
from tablewatch.state import Change, Decision, Head, Owner, Schema, Select, Store, Table, Where
from tablewatch_detector.observations import Observations, TableObservation

MAX_SLICES = 16
TIMEOUT = timedelta(hours=1)
"""A divided scan that is not complete after this long is dropped."""
_ROW_BYTES = 4_000_000  # Of JSON, so that a row fits a request however badly it packs.
# The cost of listing a dataset and of querying a project, where reading one table costs 1.
_DATASET_WEIGHT, _PROJECT_WEIGHT = 25, 1000


@dataclass(frozen=True, slots=True, kw_only=True)
class ScanSlice:
    """Asks the detector to read the datasets of one range of names."""

    kind: ClassVar[str] = "scan_share"
    scan: Scan
    scope: Scope
    index: int
    count: int


@dataclass(frozen=True, slots=True, kw_only=True)
class MergeSlices:
    """Asks the detector to judge a scan whose slices have all been read."""

    kind: ClassVar[str] = "scan_merge"
    scan: Scan
    count: int


@dataclass(frozen=True, slots=True)
class _Piece:
    scan_id: str
    share: int
    piece: int
    content: str = ""


@dataclass(frozen=True, slots=True)
class _Progress:
    observed_at: AwareDatetime
    pieces: dict[int, int]
    """For each slice that is done, how many rows it stored."""


@dataclass(frozen=True, slots=True)
class _SlicesHead:
    scans: dict[str, _Progress] = field(default_factory=dict)


PIECES = Table(
    "scan_shares",
    _Piece,
    "Internal: what each share of a divided scan saw, until the next such scan.",
    key=("scan_id", "share", "piece"),
)
SCHEMA = Schema("shares", _SlicesHead, (PIECES,))
_CONTENT = tuple[Observations, list[TableObservation]]
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)  # Most scans need none.


def slices_of(scan: Scan, boundaries: Sequence[str]) -> list[ScanSlice]:
    """Slices that cover all names, split at `boundaries`."""
    return [
        ScanSlice(scan=scan, scope=Scope(start or "", end), index=index, count=len(boundaries) + 1)
        for index, (start, end) in enumerate(pairwise([None, *boundaries, None]))
    ]


def next_boundaries(seen: Observations, boundaries: Sequence[str]) -> tuple[str, ...]:
    """Where to divide the next scan, so that no slice needs much over half of its time."""
    count = len(boundaries) + 1
    if seen.strain > 0.6:
        count = min(MAX_SLICES, count * (4 if seen.strain > 0.9 else 2))
    elif seen.strain < 0.15:
        count = max(1, count // 2)
    if count == 1:
        return ()
    weights = Counter(f"{name.project}.{name.dataset}." for name in seen.tables)
    usual = _DATASET_WEIGHT + weights.total() // max(1, len(weights))
    for place in weights:
        weights[place] += _DATASET_WEIGHT
    for project in {name.project for name in seen.tables}:
        weights[f"{project}."] = _PROJECT_WEIGHT
    for place in seen.unlisted:
        weights[f"{place}."] += usual
    places, total = sorted(weights), weights.total()
    before = accumulate((weights[place] for place in places), initial=0)
    starts: dict[int, str] = {}
    for place, weight in zip(places, before, strict=False):
        starts.setdefault(weight * count // total, place)
    return tuple(starts.values())[1:]


def _serialize(seen: Observations) -> Iterator[bytes]:
    """The observations as rows of JSON. The tables are spread over them; the rest is in row 1."""
    rest, tables, size = (
        _adapter(Observations).dump_json(replace(seen, tables={})),
        list[bytes](),
        0,
    )
    for table in seen.tables.values():
        if size > _ROW_BYTES:
            yield b"[%b,[%b]]" % (rest, b",".join(tables))
            rest, tables, size = _adapter(Observations).dump_json(Observations(tables={})), [], 0
        tables.append(
            _adapter(TableObservation).dump_json(replace(table, job_writes=list(table.job_writes)))
        )
        size += len(tables[-1])
    yield b"[%b,[%b]]" % (rest, b",".join(tables))


class SliceStore:
    """Keeps what each slice read until all are done."""

    def __init__(self, store: Store, sleep: Callable[[float], None]) -> None:
        self._owner = Owner(store, SCHEMA, sleep)

    def add(self, part: ScanSlice, seen: Observations, now: datetime, budget: Budget) -> bool:
        """Store a slice's observations, once, and say whether the scan now has all of them."""
        scan = part.scan
        rows = [
            _Piece(scan.id, part.index, piece, base64.b64encode(pack(text)).decode())
            for piece, text in enumerate(_serialize(seen))
        ]

        def decide(head: Head[_SlicesHead]) -> Decision[_SlicesHead, bool]:
            scans = head.memo.scans
            done = scans[scan.id].pieces if scan.id in scans else {}
            if part.index in done:
                return Decision(len(done) == part.count)
            done = {**done, part.index: len(rows)}
            kept = {name: s for name, s in scans.items() if abs(now - s.observed_at) <= TIMEOUT}
            old = [
                _Piece(name, index, piece)
                for name in scans.keys() - kept.keys() - {scan.id}
                for index, pieces in scans[name].pieces.items()
                for piece in range(pieces)
            ]
            memo = _SlicesHead({**kept, scan.id: _Progress(scan.observed_at, done)})
            return Decision(len(done) == part.count, memo, [Change(PIECES, rows, old)])

        return self._owner.transact(decide, budget)

    def load(self, merge: MergeSlices, budget: Budget) -> Observations | None:
        """All that a scan's slices read; None if their rows have been deleted."""
        select = Select(PIECES, [Where(PIECES.c.scan_id, "=", merge.scan.id)])
        rows = self._owner.store.read([select], budget)[PIECES]
        rows.sort(key=lambda row: (row.share, row.piece))
        pieces = [
            _adapter(_CONTENT).validate_json(unpack(base64.b64decode(row.content))) for row in rows
        ]
        if len({row.share for row in rows}) != merge.count:
            return None
        parts, jobs_read = [part for part, _ in pieces], dict[str, datetime]()
        for mark, until in (pair for part in parts for pair in part.jobs_read.items()):
            jobs_read[mark] = min(until, jobs_read.get(mark, until))
        # For each region, keep the progress of the slice that has most left to read.
        progress = [pair for part in parts for pair in part.jobs_progress.items()]
        progress.sort(key=lambda pair: at.timestamp() if (at := pair[1].unread_before) else 0)
        return Observations(
            tables={table.name: table for _, tables in pieces for table in tables},
            unreadable={place: why for part in parts for place, why in part.unreadable.items()},
            absent={place: why for part in parts for place, why in part.absent.items()},
            bystanders=list(dict.fromkeys(name for part in parts for name in part.bystanders)),
            empty_datasets={d: at for part in parts for d, at in part.empty_datasets.items()},
            unlisted=[place for part in parts for place in part.unlisted],
            jobs_read=jobs_read,
            jobs_progress=dict(progress),
            warnings=list(dict.fromkeys(line for part in parts for line in part.warnings)),
            strain=max(part.strain for part in parts),
        )

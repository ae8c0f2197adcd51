"""The state of every check in a scope: loading it, applying findings, and publishing it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from tablewatch.copying import replace
from tablewatch.messages.events import (
    PART_BYTES,
    Findings,
    RunFindings,
    Scan,
    Transitions,
    wire_text,
)
from tablewatch.messages.findings import Ending, Event, Finding, Incident, Status, is_from_runs
from tablewatch.messages.packing import fitting
from tablewatch.messages.scopes import Scope, Watermarks
from tablewatch.state import Change
from tablewatch.state.rewind import is_future
from tablewatch_statuslog.tables import (
    CURRENT_STATUS,
    RECENT_INCIDENTS,
    STATUS_LOG,
    IncidentRow,
    LogRow,
    StatuslogHead,
    StatusRow,
)
from tablewatch_statuslog.transitions import (
    KEEP_ENDINGS,
    CheckState,
    advance,
    incident_row,
    repeats,
)

Key = tuple[str, str]
CheckStates = Mapping[Key, CheckState]

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)
_MAX_DORMANT_GROUPS = 200


def microseconds(moment: datetime) -> int:
    """A timestamp as a watermark: microseconds since the epoch."""
    return (moment - _EPOCH) // _MICROSECOND


def latest_scan(head: StatuslogHead) -> datetime:
    """When the newest findings that were recorded were observed."""
    return _EPOCH + _highest(head) * _MICROSECOND


def _highest(head: StatuslogHead) -> int:
    return max(mark for _, mark in (*head.observed.steps, *head.runs_observed.steps))


def rewound_head(head: StatuslogHead, to: datetime) -> StatuslogHead:
    """The head with no watermark after `to`, or after the last one that had the right time."""
    previous = 0 if is_future(_EPOCH + head.previous * _MICROSECOND, to) else head.previous
    most = max(microseconds(to), previous)

    def lowered(marks: Watermarks) -> Watermarks:
        return Watermarks(tuple((name, min(mark, most)) for name, mark in marks.steps))

    return replace(head, observed=lowered(head.observed), runs_observed=lowered(head.runs_observed))


def set_aside_unchanged(
    statuses: Iterable[StatusRow], incidents: Iterable[IncidentRow], findings: Iterable[Finding]
) -> tuple[list[StatusRow], list[StatusRow], list[Finding]]:
    """The rows that the findings only repeat, then the other rows, and the other findings.

    In most scans nearly all rows are the first kind, which need no more work.
    """
    found = {(finding.table, finding.check): finding for finding in findings}
    with_incidents = {row.table_name for row in incidents}
    unchanged, others = [], []
    for row in statuses:
        finding = found.get(key := (row.table_name, row.check_name))
        if finding and row.table_name not in with_incidents and repeats(finding, row):
            unchanged.append(row)
            del found[key]
        else:
            others.append(row)
    return unchanged, others, list(found.values())


def from_rows(statuses: Iterable[StatusRow], incidents: Iterable[IncidentRow]) -> CheckStates:
    """The stored rows, by table and check."""
    status = {(row.table_name, row.check_name): row for row in statuses}
    opened: dict[Key, Incident] = {}
    ended: dict[Key, list[IncidentRow]] = defaultdict(list)
    for row in sorted(incidents, key=lambda row: row.incident.noticed_at):
        key = row.table_name, row.incident.finding.check
        if row.ending:
            ended[key].append(row)
        else:
            opened[key] = row.incident
    return {
        key: CheckState(status.get(key), opened.get(key), tuple(ended.get(key, ())))
        for key in status.keys() | opened.keys() | ended.keys()
    }


def apply(
    states: CheckStates, message: Findings, head: StatuslogHead
) -> tuple[CheckStates, list[LogRow]]:
    """The new states and log rows. Checks already updated by this or a later scan are skipped."""
    found = {(finding.table, finding.check): finding for finding in message.findings}
    mark = microseconds(message.scan.observed_at)
    after, log = dict(states), []
    for key in sorted(states.keys() | found.keys()):
        before = states.get(key) or CheckState()
        if (before.open and before.open.finding.is_reported) or not message.covers(key[1]):
            continue
        last = head.observed.at(key[0])
        if is_from_runs(key[1]):
            last = max(last, head.runs_observed.at(key[0]))
        if last < mark:
            after[key], rows = advance(
                before, found.get(key), message.scan, _EPOCH + last * _MICROSECOND
            )
            log += rows
            if after[key] == before:  # Reuse the old object, to save memory.
                after[key] = before
    return after, log


def with_watermarks(head: StatuslogHead, message: Findings) -> StatuslogHead:
    """The head once the message is applied, so that no older one undoes it."""
    mark = microseconds(message.scan.observed_at)
    if mark > (highest := _highest(head)):
        head = replace(head, previous=highest)
    runs = head.runs_observed.raised(message.scope, mark)
    if isinstance(message, RunFindings):
        return replace(head, runs_observed=runs)
    return replace(head, observed=head.observed.raised(message.scope, mark), runs_observed=runs)


def changes_between(
    before: CheckStates, after: CheckStates, log: Sequence[LogRow], memo: StatuslogHead
) -> tuple[StatuslogHead, list[Change[Any]]]:
    """The next value of the head, and the row changes that turn `before` into `after`."""
    numbered = [replace(row, position=n) for n, row in enumerate(log, memo.logged + 1)]
    # At least the scan time, so that the sequence still rises if these tables are recreated.
    sequence = max(memo.sequence + 1, *(mark for _, mark in memo.observed.steps))
    return replace(memo, sequence=sequence, logged=memo.logged + len(log)), [
        Change.between(CURRENT_STATUS, _statuses(before), _statuses(after)),
        Change.between(RECENT_INCIDENTS, _incidents(before), _incidents(after)),
        Change(STATUS_LOG, numbered),
    ]


def snapshots(
    states: CheckStates, scan: Scan, scope: Scope, sequence: int, others: Sequence[StatusRow] = ()
) -> Iterator[Transitions]:
    """The open and recently ended incidents, in as many messages as Pub/Sub's limit needs.

    `others` are the scope's statuses that are not in `states`, and are only counted.
    """
    items = [row.ending or row.incident for row in _incidents(states).values()]
    # A table that a person retired is dormant too, but they know that.
    retired = {
        item.table for item in items if isinstance(item, Ending) and item.event is Event.RETIRED
    }
    statuses = [*others, *_statuses(states).values()]
    blank = Transitions(scan=scan, scope=scope, sequence=sequence, open=())
    for piece, contents in fitting(scope, items, _table, wire_text, PART_BYTES):
        rows = statuses if piece == scope else [r for r in statuses if r.table_name in piece]
        dormant = Counter(
            row.known_since
            for row in rows
            if row.status is Status.DORMANT
            and row.table_name not in retired
            and row.known_since
            and scan.observed_at - row.known_since < KEEP_ENDINGS
        )
        yield replace(
            blank,
            scope=piece,
            open=tuple(item for item in contents if isinstance(item, Incident)),
            ended=tuple(item for item in contents if isinstance(item, Ending)),
            counts=dict(Counter(row.status for row in rows)),
            dormant=tuple(sorted(dormant.items())[-_MAX_DORMANT_GROUPS:]),
        )


def _table(item: Incident | Ending) -> str:
    return item.table if isinstance(item, Ending) else item.finding.table


def _statuses(states: CheckStates) -> dict[Key, StatusRow]:
    return {key: state.status for key, state in states.items() if state.status}


def _incidents(states: CheckStates) -> dict[str, IncidentRow]:
    rows = [row for state in states.values() for row in state.ended]
    rows += [incident_row(state.open) for state in states.values() if state.open]
    return {row.incident_id: row for row in rows}

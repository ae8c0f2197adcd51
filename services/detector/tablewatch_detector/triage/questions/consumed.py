"""Is the consumer reading it? Materialized views and copies that are older than the table."""

from datetime import datetime, timedelta

from tablewatch.messages.findings import Status
from tablewatch_detector.state.profile import Kind
from tablewatch_detector.triage.answers import FormatTime, Reply, ReplyWithReason, more
from tablewatch_detector.triage.evidence import Evidence, Neighbour

_REFRESH_WITHIN = timedelta(hours=1)  # Twice the default interval, since refreshes are best-effort.
_COPY_WITHIN = timedelta(hours=26)  # For a copy with no known rhythm: a day, plus a margin.
_MAX_CURRENT_NAMED = 3
_RANKING = (Reply.NO, Reply.UNKNOWN, Reply.YES)


def answer(evidence: Evidence, when: FormatTime) -> ReplyWithReason:
    """No for a consumer that has had time to catch up and has not."""
    boards = ", ".join(evidence.dashboards)
    caches = f"the caches of {boards or 'BI tools and applications'} cannot be seen"
    if (written := evidence.last_write) is None or not evidence.kind.is_written:
        return ReplyWithReason(Reply.UNKNOWN, "it has no time of writing to compare with", [caches])
    if not evidence.consumers:
        return ReplyWithReason(Reply.UNKNOWN, f"no table is known to be made from it, and {caches}")
    judged = [_judged(each, written, evidence.at, when) for each in evidence.consumers]
    judged.sort(key=lambda pair: _RANKING.index(pair[0]))
    if judged[0][0] is Reply.YES:
        del judged[_MAX_CURRENT_NAMED:]
    lines = [line for _, line in judged] + more(len(judged), evidence.consumer_count, "consumers")
    if judged[0][0] is not Reply.YES:
        return ReplyWithReason(judged[0][0], lines[0], [*lines[1:], f"unknown: {caches}"])
    current = "all that is made from it is at least as new"
    if boards:
        return ReplyWithReason(Reply.UNKNOWN, f"{current}, but {caches}", lines)
    return ReplyWithReason(Reply.YES, current, [*lines, f"unknown: {caches}"])


def _judged(
    table: Neighbour, written: datetime, now: datetime, when: FormatTime
) -> tuple[Reply, str]:
    if table.last_write is None:
        why = "is not watched" if table.kind is None else "has no known time of writing"
        return Reply.UNKNOWN, f"{table.table} {why}"
    materialized = table.kind is Kind.MATERIALIZED_VIEW
    name = f"materialized view {table.table}" if materialized else table.table
    last = f"{name} was last {'refreshed' if materialized else 'written'} {when(table.last_write)}"
    if table.last_write >= written:
        return Reply.YES, last
    behind = max(written - table.last_write, now - written)
    if materialized:
        overdue = behind > _REFRESH_WITHIN
    else:
        overdue = not table.has_rhythm and behind > _COPY_WITHIN
    older = f"{last}, before the table's write of {when(written)}"
    if overdue or table.status in (Status.STALE, Status.DORMANT):
        return Reply.NO, older
    return Reply.UNKNOWN, f"{older}, but is not yet due"

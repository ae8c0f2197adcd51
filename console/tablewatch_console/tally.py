"""Sorts and counts findings and pending deliveries for printing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, Any

from tablewatch.messages.findings import Finding, Status, Tier, is_unchecked
from tablewatch.names import split_name
from tablewatch.text import counted, one_line
from tablewatch.times import describe_time

if TYPE_CHECKING:
    from tablewatch_notifier.api import Pending

_UNCHECKED = "could not be checked"


def is_problem(check: str, status: Status) -> bool:
    """Whether a check ran and found something wrong."""
    return status.is_problem and not is_unchecked(check, status)


def worst_first(record: Mapping[str, Any]) -> tuple[int, int, str, str]:
    """A sort key: problems, then the unchecked, the dormant and the healthy; each by tier."""
    check, status = record["check"], record["status"]
    groups = (is_problem(check, status), is_unchecked(check, status), status is not Status.OK, True)
    return groups.index(True), -Tier(record["tier"]).rank, record["table"], check


def total(findings: Sequence[Finding], tables: int | None = None) -> str:
    """`5 checks on 4 tables: 1 stale, 4 ok`. Give `tables` if some have no finding."""
    words = Counter(
        _UNCHECKED if is_unchecked(f.check, f.status) else f.status.lower() for f in findings
    )
    order = ("stale", "failing", "gone", _UNCHECKED, "dormant", "ok")
    counts = ", ".join(f"{words[word]:,} {word}" for word in order if words[word])
    tables = tables or len({f.table for f in findings if len(split_name(f.table)) == 3})
    subject = counted(tables, "table") if tables else "No table was read"
    if tables and tables != len(findings):
        subject = f"{counted(len(findings), 'check')} on {subject}"
    return f"{subject}: {counts}" if counts else "No table to check"


def undelivered(pending: "Pending", zone: tzinfo) -> str:
    """One line on the alerts that a destination has not received, and why."""
    return one_line(
        f"{counted(pending.waiting, 'alert')} pending for {pending.destination} since "
        f"{describe_time(pending.since, zone)}: {pending.error}"
    )

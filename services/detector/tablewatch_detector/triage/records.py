"""The stored evidence."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import AwareDatetime

from tablewatch.budget import Budget
from tablewatch.messages.findings import Incident
from tablewatch.state import Select, Store, Table, Where
from tablewatch_detector.triage.evidence import Evidence


@dataclass(frozen=True, slots=True, kw_only=True)
class CapturedEvidence:
    """The evidence of one problem, as of the scan that found it."""

    table_name: str
    check_name: str
    captured_at: AwareDatetime
    result: str
    """The one line that the status log carries."""
    evidence: Evidence


EVIDENCE = Table(
    "triage_evidence",
    CapturedEvidence,
    "What jobs, inputs and consumers looked like when each problem was found.",
    key=("table_name", "check_name", "captured_at"),
    partition_by="captured_at",
    cluster_by="table_name",
)


def captured_for(store: Store, incident: Incident, budget: Budget) -> CapturedEvidence | None:
    """An incident's own evidence: the capture nearest to when it was noticed.

    The two moments differ when the findings of the scan that captured it were lost.
    """
    where = [
        Where(EVIDENCE.c.table_name, "=", incident.finding.table),
        Where(EVIDENCE.c.check_name, "=", incident.finding.check),
        Where(EVIDENCE.c.captured_at, ">=", min(incident.opened_at, incident.noticed_at)),
    ]
    rows = store.read([Select(EVIDENCE, where)], budget)[EVIDENCE]
    return min(rows, key=lambda row: abs(row.captured_at - incident.noticed_at), default=None)


def last_captured(
    store: Store, key: tuple[str, str], since: datetime, before: datetime | None, budget: Budget
) -> CapturedEvidence | None:
    """The latest evidence of a table and check. It is captured again when it loses its cause."""
    where = [
        Where(EVIDENCE.c.table_name, "=", key[0]),
        Where(EVIDENCE.c.check_name, "=", key[1]),
        Where(EVIDENCE.c.captured_at, ">=", since),
        *([Where(EVIDENCE.c.captured_at, "<", before)] if before else []),
    ]
    rows = store.read([Select(EVIDENCE, where)], budget)[EVIDENCE]
    return max(rows, key=lambda row: row.captured_at, default=None)

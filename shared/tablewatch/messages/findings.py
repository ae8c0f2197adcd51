"""What the stages tell each other about a table: findings, incidents and their endings."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from pydantic import AwareDatetime

FRESHNESS = "freshness"
ACCESS = "access"  # Whether Tablewatch can read a project, dataset or table at all.
CONFIG = "config"  # Whether the newest revision of the config is usable.
PIPELINE = "pipeline"  # Whether a pipeline's latest run succeeded.
DBT_TEST = "dbt"  # `dbt:NAME` is a dbt test on the table.
DATAFORM_ASSERTION = "dataform"  # `dataform:NAME` is a Dataform assertion on the table.
REPORTED = "reported"  # `reported:ID` is a wrong number that a person saw; scans do not check it.


class Tier(StrEnum):
    """An incident's severity."""

    CRITICAL = "critical"
    WARNING = "warning"
    INFO = "info"

    @property
    def rank(self) -> int:
        """Higher is worse."""
        return _RANKS[self]


_RANKS = {Tier.INFO: 0, Tier.WARNING: 1, Tier.CRITICAL: 2}


def highest(tiers: Iterable[Tier]) -> Tier:
    """The worst of the tiers; info if there are none."""
    return max(tiers, key=lambda tier: tier.rank, default=Tier.INFO)


class Status(StrEnum):
    """A check's verdict."""

    OK = "OK"
    STALE = "STALE"
    FAILING = "FAILING"
    UNKNOWN = "UNKNOWN"
    DORMANT = "DORMANT"
    GONE = "GONE"

    @property
    def is_problem(self) -> bool:
        """Whether the check ran and found something wrong."""
        return self in _PROBLEMS


_PROBLEMS = (Status.STALE, Status.FAILING, Status.GONE)


def is_test(check: str) -> bool:
    """Whether a check is a dbt test or a Dataform assertion."""
    return check.startswith((f"{DBT_TEST}:", f"{DATAFORM_ASSERTION}:"))


def is_from_runs(check: str) -> bool:
    """Whether a check is judged by the runs of pipelines, and not by reading the warehouse."""
    return check == PIPELINE or is_test(check)


def is_unchecked(check: str, status: Status) -> bool:
    """Whether the data went unchecked. A failing `access` check says nothing about the data."""
    return status is Status.UNKNOWN or (check == ACCESS and status.is_problem)


class Event(StrEnum):
    """A transition in the status log."""

    STALE = "STALE"
    FAILING = "FAILING"
    FIXED = "FIXED"
    ACCEPTED = "ACCEPTED"
    GONE = "GONE"
    RETIRED = "RETIRED"


@dataclass(frozen=True, slots=True, kw_only=True)
class Affected:
    """A table or dashboard downstream, representing `others` with the same owner and routes."""

    table: str
    tier: Tier
    owner: str | None = None
    others: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Impact:
    """What lies downstream of a problem that nothing upstream explains."""

    tables: int
    broken: int = 0
    """How many of those tables have a problem that this one explains."""
    dashboards: int = 0
    affected: tuple[Affected, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """One check's verdict on one table.

    Its texts give timestamps, never ages. So a finding stays the same from scan to scan until
    something happens, and unchanged findings need no write.
    """

    table: str
    check: str
    status: Status
    tier: Tier
    reason: str
    owner: str | None = None
    runbook: str | None = None
    since: AwareDatetime | None = None
    """When the status began, where known: for STALE, the deadline that passed."""
    worsened_at: AwareDatetime | None = None
    """When it last got worse, as with a second missing shard. Each new value alerts once."""
    last_write: AwareDatetime | None = None
    """Freshness only: when new data last came."""
    by_rows: bool = False
    """`last_write` is the time in the newest row. The table may have been written since."""
    expected: str | None = None
    """What healthy looks like, as a phrase: `expected at least every 6 h`."""
    source: str | None = None
    """The metadata or query that the verdict is based on."""
    evidence: str | None = None
    """Detail that is too long for the reason, such as the query that shows failing rows."""
    accepted: bool = False
    """OK because a change was taken as the new normal, not because it was undone."""
    cause: str | None = None
    """The table or pipeline upstream whose problem explains this one."""
    impact: Impact | None = None
    triage: str | None = None
    """The first failed triage question, in one line."""
    headline: str | None = None
    """What happened, as a phrase to follow the table's name: `doubled`, `lost the column id`."""
    detail: str | None = None
    """The facts that the headline leaves out. An alert shows this, if set, and not the reason."""
    diagnosis: str | None = None
    """The cause that triage found, if it found one that the finding does not state already."""
    own_tier: Tier | None = None
    """Its tier before the tables downstream could raise it; None if they were not looked at."""
    learned: bool = False
    """Based on a learned baseline, not a declared limit, so it gets no reminders."""
    gross: bool = False
    """Although learned, it is so large that it takes the tier of the tables downstream."""
    rising: bool = False
    """More data than usual. Many such findings in one message are shown as one."""
    renamed_to: str | None = None
    """The new name of a table that is GONE because it was renamed."""
    expectable: bool = False
    """`accept` can end it."""
    accepted_by: str | None = None
    """Who accepted the change or closed the report, in the finding that follows their command."""
    accepted_because: str | None = None
    pipeline: str | None = None
    """For a test on a table: the pipeline that runs it."""
    warn_only: bool = False
    """A test that dbt only warned of. It is never critical, and does not fail `gate`."""

    @property
    def names(self) -> tuple[str, ...]:
        """The names by which routes, silences and quiet windows match it."""
        return (self.table, self.pipeline) if self.pipeline else (self.table,)

    @property
    def is_reported(self) -> bool:
        """Whether a person opened it, so that only a person can close it."""
        return self.check.startswith(f"{REPORTED}:")


@dataclass(frozen=True, slots=True, kw_only=True)
class Incident:
    """A problem, from the scan that finds it until it ends."""

    id: str
    finding: Finding
    """The latest finding that showed the problem."""
    opened_at: AwareDatetime
    noticed_at: AwareDatetime
    unverified: bool = False
    """The latest scan could not run the check."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Ending:
    """How an incident ended."""

    incident_id: str
    table: str
    event: Event | None
    """None when all that is known is that the incident is no longer open."""
    at: AwareDatetime
    noticed_at: AwareDatetime
    renamed_to: str | None = None
    """With GONE: the table's new name, if it has one."""
    by: str | None = None
    """Who ended it, if a person did."""
    reason: str | None = None
    how: str | None = None
    """What fixed a stale table, if no newer write did: a phrase to follow its name."""

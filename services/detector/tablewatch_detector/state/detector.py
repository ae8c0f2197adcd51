"""What the detector stores about each table from one scan to the next."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from sys import intern
from typing import Any, Self

from pydantic import AwareDatetime

from tablewatch.budget import Budget
from tablewatch.messages.findings import Tier
from tablewatch.messages.scopes import Scope
from tablewatch.names import TableName, split_name
from tablewatch.state import Change, Rows, Select, Store, Table, Where, within
from tablewatch_detector.checks.declared import VERDICTS, CheckResult, Spending
from tablewatch_detector.checks.values.scanning.state import VALUE_BASELINES, ValuesRow
from tablewatch_detector.state.profile import Profile
from tablewatch_detector.state.sources import DBT_READINGS, SOURCE_READINGS, SourceReading


@dataclass(frozen=True, slots=True, kw_only=True)
class AccessProblem:
    """Something that Tablewatch cannot read or use, or recently could not."""

    subject: str
    check_name: str
    reason: str
    tier: Tier
    owner: str | None = None
    since: AwareDatetime
    mended_at: AwareDatetime | None = None
    """When it was fixed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class JobProgress:
    """What reading one region's job history costs, and how much of its past is left to read."""

    unread_before: AwareDatetime | None = None
    bytes_per_day: int | None = None
    """What a day of history billed at `measured_at`."""
    measured_at: AwareDatetime | None = None
    longest_seconds: int | None = None
    """The longest window to ask for, once a longer one has timed out."""


@dataclass(frozen=True, slots=True, kw_only=True)
class LineageProgress:
    """How far the lineage has been read."""

    jobs_until: Mapping[str, AwareDatetime] = field(default_factory=dict)
    jobs_progress: Mapping[str, JobProgress] = field(default_factory=dict)
    views_at: AwareDatetime | None = None
    views: str | None = None
    """A digest of the watched views as they were listed then."""


@dataclass(frozen=True, slots=True, kw_only=True)
class DetectorHead:
    """The newest scan that was committed."""

    observed_at: AwareDatetime | None = None
    jobs_read: Mapping[str, AwareDatetime] = field(default_factory=dict)
    jobs_progress: Mapping[str, JobProgress] = field(default_factory=dict)
    traced: LineageProgress = field(default_factory=LineageProgress)
    cuts: tuple[str, ...] = ()
    """Where the next scan is to be divided into slices, if it does not fit in one request."""
    spending: Spending = field(default_factory=Spending)
    acceptances: int = 0
    """How many commands have changed a profile, so that a scan can tell if one did meanwhile."""
    restated_at: AwareDatetime | None = None
    """The time on the latest findings that were sent between scans."""


PROFILES = Table(
    "table_profiles",
    Profile,
    "Each watched table's last write, rhythm, next deadline, usual volume and schema.",
    key=("table_name",),
)
ACCESS_PROBLEMS = Table(
    "detector_troubles",
    AccessProblem,
    "What Tablewatch cannot read or use, and what was mended in the last week.",
    key=("subject", "check_name"),
)


@dataclass(frozen=True, slots=True)
class DetectorState:
    """The whole state as one value; `DetectorState()` is that of a detector which has never run."""

    memo: DetectorHead = field(default_factory=DetectorHead)
    profiles: Mapping[TableName, Profile] = field(default_factory=dict)
    access_problems: Mapping[tuple[str, str], AccessProblem] = field(default_factory=dict)
    verdicts: Mapping[tuple[str, str], CheckResult] = field(default_factory=dict)
    values: Mapping[str, ValuesRow] = field(default_factory=dict)
    source_readings: Mapping[str, SourceReading] = field(default_factory=dict)
    dbt_readings: Mapping[str, SourceReading] = field(default_factory=dict)
    """Only `ingest` writes these."""

    @classmethod
    def load(
        cls, store: Store, memo: DetectorHead, budget: Budget, subject: str | None = None
    ) -> Self:
        """The stored rows, in one read: all, or those about one subject."""
        return cls.of(memo, store.read(cls.selects(subject), budget))

    @staticmethod
    def selects(subject: str | None = None) -> list[Select]:
        """The reads that `of` needs. For a dataset, the profiles are those of its tables."""
        if subject is None:
            return [
                Select(PROFILES),
                Select(ACCESS_PROBLEMS),
                Select(VERDICTS),
                Select(SOURCE_READINGS),
                Select(DBT_READINGS),
                Select(VALUE_BASELINES),
            ]
        is_dataset = len(split_name(subject)) == 2
        names = Scope(f"{subject}.", f"{subject}/") if is_dataset else Scope.only(subject)
        return [
            Select(PROFILES, within(PROFILES.c.table_name, names)),
            Select(ACCESS_PROBLEMS, [Where(ACCESS_PROBLEMS.c.subject, "=", subject)]),
            Select(SOURCE_READINGS, [Where(SOURCE_READINGS.c.table_name, "=", subject)]),
            Select(DBT_READINGS, [Where(DBT_READINGS.c.table_name, "=", subject)]),
            Select(VERDICTS, [Where(VERDICTS.c.table_name, "=", subject)]),
            Select(VALUE_BASELINES, [Where(VALUE_BASELINES.c.table_name, "=", subject)]),
        ]

    @classmethod
    def of(cls, memo: DetectorHead, rows: Rows) -> Self:
        """Build the state from stored rows."""
        return cls(
            memo,
            by_name(rows[PROFILES]),
            {(row.subject, row.check_name): row for row in rows[ACCESS_PROBLEMS]},
            {row.key: row for row in rows[VERDICTS]},
            {row.table_name: row for row in rows[VALUE_BASELINES]},
            source_readings={row.table_name: row for row in rows[SOURCE_READINGS]},
            dbt_readings={row.table_name: row for row in rows[DBT_READINGS]},
        )

    def changes_from(self, stored: "DetectorState") -> list[Change[Any]]:
        """The row changes that turn the stored state into this one."""
        return [
            Change.between(PROFILES, stored.profiles, self.profiles),
            Change.between(ACCESS_PROBLEMS, stored.access_problems, self.access_problems),
            Change.between(VERDICTS, stored.verdicts, self.verdicts),
            Change.between(SOURCE_READINGS, stored.source_readings, self.source_readings),
            Change.between(VALUE_BASELINES, stored.values, self.values),
        ]


def by_name(profiles: Iterable[Profile]) -> dict[TableName, Profile]:
    """Stored profiles as `DetectorState` holds them."""
    named = ((split_name(each.table_name), each) for each in profiles)
    # Interned, since many tables share a project and a dataset.
    return {TableName(intern(p), intern(d), t): each for (p, d, t), each in named}

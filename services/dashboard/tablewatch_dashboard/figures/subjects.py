"""What the pages are about: tables, datasets and pipelines, with their checks and labels."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from tablewatch.config.keys.freshness import AnyIn
from tablewatch.messages.findings import FRESHNESS, Incident, Status, Tier, highest, is_unchecked
from tablewatch.names import NameKind, TableName
from tablewatch_dashboard.state.snapshot import Snapshot
from tablewatch_detector.api import dataset_of
from tablewatch_statuslog.api import IncidentRecord, StatusRow

_WORST_FIRST = (Status.STALE, Status.FAILING, Status.GONE, Status.UNKNOWN, Status.DORMANT)


def shown_status(check: str, status: Status) -> Status:
    """UNKNOWN for whatever could not be read, even where that is a failing `access` check."""
    return Status.UNKNOWN if is_unchecked(check, status) else status


class Subjects:
    """Everything that has a page. A table under `any_in` has its dataset's freshness."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.loaders = _loaders(snapshot)
        """For each table under `any_in`, the dataset that it is judged by."""
        self.members: dict[str, list[str]] = {}
        """For each such dataset, its tables."""
        for table, dataset in self.loaders.items():
            self.members.setdefault(dataset, []).append(table)
        self.names = sorted({*snapshot.names, *self.loaders})
        self._open: dict[str, list[Incident]] = defaultdict(list)
        for incident in snapshot.open:
            self._open[incident.finding.table].append(incident)

    def freshness(self, name: str) -> StatusRow | None:
        """The freshness finding that applies to it."""
        return self._snapshot.freshness(self.loaders.get(name, name))

    def checks(self, name: str) -> Sequence[StatusRow]:
        """The latest finding of each check that applies to it."""
        own = self._snapshot.statuses.get(name, ())
        return [row, *own] if name in self.loaders and (row := self.freshness(name)) else own

    def status(self, name: str) -> str:
        """The worst of its checks; RETIRED when it has none left."""
        found = {shown_status(row.check_name, row.status) for row in self.checks(name)}
        return next((s for s in _WORST_FIRST if s in found), Status.OK) if found else "RETIRED"

    def open(self, name: str) -> list[Incident]:
        """The open incidents that apply to it."""
        of_loader = self._open.get(self.loaders.get(name, ""), ())
        return [*self._open.get(name, ()), *(e for e in of_loader if e.finding.check == FRESHNESS)]

    def incidents(self, name: str) -> list[IncidentRecord]:
        """The recent incidents that apply to it, oldest first."""
        recent = self._snapshot.incidents
        of_loader = (e for e in recent.get(self.loaders.get(name, ""), ()) if e.check == FRESHNESS)
        return sorted([*recent.get(name, ()), *of_loader], key=lambda e: e.opened.happened_at)

    def tier_and_owner(self, name: str) -> tuple[Tier, str | None]:
        """Its own tier and owner today, ignoring any raised tier of an incident."""
        rows = self._snapshot.statuses.get(name, ())
        row = self._snapshot.freshness(name)
        if row and not (row.incident_id or row.status.is_problem):
            return row.tier, row.owner
        latest = row or max(rows, key=lambda each: each.tier.rank, default=None)
        if name in self.loaders:
            settings = self._snapshot.settings(name)
            return settings.tier, settings.owner
        labelled = latest or self._snapshot.incidents[name][-1].opened
        if NameKind.of(name) is NameKind.TABLE and name in self._snapshot.profiles:
            return self._snapshot.settings(name).tier, labelled.owner
        own = [each.finding.own_tier or each.finding.tier for each in self.open(name)]
        return highest(own) if own else labelled.tier, labelled.owner


@lru_cache(maxsize=1)
def subjects_of(snapshot: Snapshot) -> Subjects:
    """The subjects of a snapshot, worked out once for all its pages."""
    return Subjects(snapshot)


def _loaders(snapshot: Snapshot) -> dict[str, str]:
    found: dict[str, str] = {}
    if not any(isinstance(rule.freshness, AnyIn) for rule in snapshot.config.rules):
        return found
    for name, profile in sorted(snapshot.profiles.items()):
        # A table that keeps a schedule has a finding of its own, and a deleted one needs none.
        if snapshot.freshness(name) or profile.missing_since:
            continue
        rule, table = snapshot.settings(name).freshness, TableName.of(name)
        if table and isinstance(rule, AnyIn) and snapshot.freshness(dataset_of(table, rule)):
            found[name] = dataset_of(table, rule)
    return found

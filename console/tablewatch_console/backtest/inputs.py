"""A backtest's input: each table's past writes and its settings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from tablewatch.config import Config, Policy, Rulebook
from tablewatch.config.keys.freshness import AnyIn, NewestRow
from tablewatch.config.policy import LoadedAt
from tablewatch.names import TableName
from tablewatch.times import utc_now
from tablewatch_console.backtest.history.file import Update
from tablewatch_console.output import warn


@dataclass(frozen=True, slots=True)
class TableHistory:
    """One table's writes, oldest first; there is at least one."""

    label: str
    """The name as it was given, which in a file is free text."""
    name: TableName
    policy: Policy
    updates: Sequence[Update]
    expiring: bool = False
    is_loader: bool = False
    """Whether this merges the writes of all tables in the dataset of an `any_in` rule."""


@dataclass(frozen=True, slots=True)
class BacktestInput:
    """All the tables, the time at which their history ends, and any errors in reading it."""

    tables: Sequence[TableHistory]
    end: datetime
    unwritten: int = 0
    """How many watched tables no job wrote."""
    problems: Sequence[str] = ()
    notes: Sequence[str] = ()
    """Notes on job histories that were read only in part."""

    @property
    def start(self) -> datetime:
        """The oldest write."""
        return min(table.updates[0].at for table in self.tables)


def rulebook_of(config: Config) -> Rulebook:
    """The config's rules on top of what dbt and Dataform declare, as a scan has them."""
    if not (config.lineage.dbt or config.lineage.dataform):
        return Rulebook(config)
    # Imported late: it loads Google's clients, which are slow to import.
    from tablewatch_detector.api import Files, read_lineage_files, rulebook_with

    files = read_lineage_files(Files(), config, {}, utc_now())
    for error in files.errors:
        warn(f"{error}; the replay goes without its tags and settings")
    for warning in files.warnings:
        warn(warning)
    return rulebook_with(config, files.facts.values())


def is_by_rows(table: TableHistory) -> bool:
    """Whether its freshness is judged by a column, which a history of writes cannot show."""
    return isinstance(table.policy.settings.freshness, NewestRow | LoadedAt)


def from_file(history: Mapping[str, Sequence[Update]], config: Config) -> BacktestInput:
    """Every table of a file, watched or not. The file ends with its newest write."""
    rulebook, tables = rulebook_of(config), []
    for label, updates in history.items():
        name = _full_name(label, config)
        tables.append(TableHistory(label, name, rulebook.policy(name, {}), updates))
    return BacktestInput(tables, max(table.updates[-1].at for table in tables))


def loaders(tables: Sequence[TableHistory]) -> list[TableHistory]:
    """One history of all the writes to each `any_in` dataset, under the strictest rule on it."""
    members = defaultdict(list)
    for table in tables:
        if isinstance(rule := table.policy.settings.freshness, AnyIn):
            # Imported late: it loads Google's clients, which are slow to import.
            from tablewatch_detector.api import dataset_of

            strictness = (rule.within, -table.policy.settings.tier.rank)
            members[dataset_of(table.name, rule)].append((strictness, table))
    merged = []
    for dataset, group in members.items():
        _, lead = min(group, key=lambda pair: pair[0])
        inside = (table for table in tables if ".".join(table.name[:2]) == dataset)
        if times := sorted({update.at for table in inside for update in table.updates}):
            updates = [Update(time) for time in times]
            merged.append(TableHistory(dataset, lead.name, lead.policy, updates, is_loader=True))
    return merged


def _full_name(label: str, config: Config) -> TableName:
    """The name to match rules against. A short name gets the watched project, if only one is."""
    try:
        return TableName.parse(label)
    except ValueError:
        dataset, _, table = label.rpartition(".")
    projects = {pattern.parts[0] for pattern in config.watch}
    return TableName(projects.pop() if len(projects) == 1 else "", dataset, table)

"""A declared check, with the config's defaults filled in."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from tablewatch.config import Config
from tablewatch.config.keys.checks import Declared, TableChecks
from tablewatch.config.keys.user_sql import UserSelect
from tablewatch.names import split_name

Key = tuple[str, str]
"""A table's full name and a check's name."""


@dataclass(frozen=True, slots=True)
class KnownTable:
    """What a scan saw of a table."""

    last_write: datetime | None = None
    """When its rows last changed, deletions included; None if that is unknown, as in a view."""
    labels: Mapping[str, str] = field(default_factory=dict)


class Days(NamedTuple):
    """Calendar days; both ends are included."""

    first: date
    last: date

    def moments(self, zone: ZoneInfo) -> tuple[datetime, datetime]:
        """The first moment of the days, and the first after them."""
        after = self.last + timedelta(days=1)
        return datetime.combine(self.first, time(), zone), datetime.combine(after, time(), zone)

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first} to {self.last}"


@dataclass(frozen=True, slots=True, eq=False)
class ResolvedCheck:
    """One check on one table."""

    config: Config
    entry: TableChecks
    declared: Declared

    @property
    def key(self) -> Key:
        """What its verdict is stored under."""
        return str(self.entry.table), self.declared.name

    @property
    def max_bytes(self) -> int:
        """The most that one of its queries may bill."""
        return self.entry.max_bytes or self.config.checks_max_bytes

    @property
    def caps(self) -> tuple[int, int]:
        """Its own byte cap and the day's."""
        return self.max_bytes, self.config.checks_max_bytes_per_day

    @property
    def show_values(self) -> bool:
        """Whether values from rows may leave BigQuery."""
        own = self.entry.show_values
        return self.config.checks_show_values if own is None else own

    @property
    def tables(self) -> frozenset[str]:
        """The tables whose changes could change its verdict."""
        spec, project = self.declared.spec, self.config.query_project or self.entry.table.project
        others = [str(spec.source)] if self.declared.kind == "reconcile" else []
        if isinstance(spec, UserSelect):
            others = [t if len(split_name(t)) == 3 else f"{project}.{t}" for t in spec.tables]
        return frozenset([str(self.entry.table), *others])

    @property
    def settings_text(self) -> str:
        """Every setting that can change its verdict, as text."""
        declared, spec = self.declared, self.declared.spec
        if isinstance(spec, BaseModel):
            # Without defaults, so that a key which a later release adds changes nothing.
            fields = type(spec).model_fields
            spec = {name: value for name, value in spec if value != fields[name].default}
        parts: list[Any] = [spec.text if isinstance(spec, UserSelect) else spec, self.entry.where]
        parts += [declared.window, declared.date_column, declared.window and self.config.timezone]
        return json.dumps([*parts, self.show_values], default=str, sort_keys=True)

    @property
    def declaration(self) -> str:
        """A hash of `settings_text`."""
        return hashlib.sha256(self.settings_text.encode()).hexdigest()[:16]

    def days(self, now: datetime) -> Days | None:
        """The days that its window holds now, if it has one."""
        if self.declared.window is None:
            return None
        today = now.astimezone(self.config.timezone).date()
        return Days(*(today - timedelta(days=back) for back in self.declared.window))


def checks_of(config: Config) -> list[ResolvedCheck]:
    """Every check in the config, in its order."""
    return [
        ResolvedCheck(config, entry, each) for entry in config.checks for each in entry.declared()
    ]

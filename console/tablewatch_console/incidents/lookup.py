"""Resolves what a person typed to a table, pipeline or incident in the state."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from tablewatch.budget import Budget
from tablewatch.errors import BadInput
from tablewatch.messages.findings import PIPELINE
from tablewatch.names import NameKind, split_name, typed_parts
from tablewatch.state import Schema, Select, Store, Table, Where
from tablewatch.state.tables import Row
from tablewatch.text import counted, cut, listed, nearest, one_line, suggestion
from tablewatch_statuslog import api as statuslog
from tablewatch_statuslog.api import (
    CURRENT_STATUS,
    RECENT_INCIDENTS,
    STATUS_LOG,
    IncidentRecord,
    read_incidents,
)

_ID = re.compile(r"[0-9a-f]{4,32}")
_PATH = re.compile(r"(?:.*/)?projects/([^/]+)/datasets/([^/]+)/tables/([^/]+)")
_MAX_NAMED = 5
_WATCH = "check the name, and that `watch` covers it"


class UnknownName(BadInput):
    """Nothing has that name. `hint` is the part of the message that says what to try."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


def resolve(typed: str, known: Collection[str], what: str = "table", hint: str = _WATCH) -> str:
    """The known name that a typed, perhaps shortened, name stands for; else raises BadInput.

    A shard stands for its family, and a partition for its table. The error ends in `hint` if
    no name is near.
    """
    spellings = _normalized_names(typed)
    for name in spellings:
        if name in known:
            return name
    for name in spellings:
        ends = (f".{name}", f"/{name}")
        found = [each for each in known if each.endswith(ends) or each.startswith(f"{name}/")]
        folded = [end.casefold() for end in ends]
        found = found or [each for each in known if f".{each}".casefold().endswith(tuple(folded))]
        if len(found) > 1:
            raise BadInput(
                f"{_quoted(typed)} could be {first_few(sorted(found))}; give the full name"
            )
        if found:
            return found[0]
    joint, hint = _hint(spellings[0], known, hint)
    raise UnknownName(f"no {what} {_quoted(typed)} is known{joint}{hint}", hint)


def require_table(name: str) -> str:
    """The name, if it is a table's; raises BadInput for a pipeline, dataset or project."""
    kind = NameKind.of(name)
    if not kind.in_bigquery:
        raise BadInput(f"{name} is a pipeline, and this takes a table: name one that it writes")
    if kind is not NameKind.TABLE:
        raise BadInput(f"{name} is not a table: name one, as project.dataset.table")
    return name


def first_few(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    return listed(names[:_MAX_NAMED], len(names))


class Lookup:
    """Reads one store. A service that has no state yet has no rows."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._ready: set[str] = set()

    def rows(self, schema: Schema[Any], table: Table[Row], *where: Where) -> list[Row]:
        """The rows that meet all conditions."""
        if schema.head_table not in self._ready:
            if self.store.head(schema, Budget()) is None:
                return []
            self._ready.add(schema.head_table)
        return self.store.read([Select(table, where)], Budget())[table]

    @cached_property
    def names(self) -> frozenset[str]:
        """Every table, view and pipeline that is watched or has had an incident lately."""
        from tablewatch_detector.api import PROFILES, SCHEMA, TESTS

        return frozenset(
            [row.table_name for row in self.rows(SCHEMA, PROFILES)]
            + [row.subject for row in self.rows(SCHEMA, TESTS)]
            + [row.table_name for row in self.rows(statuslog.SCHEMA, CURRENT_STATUS)]
            + [row.table_name for row in self.rows(statuslog.SCHEMA, RECENT_INCIDENTS)]
        )

    def table(self, typed: str, also: Iterable[str] = ()) -> str:
        """The full name of a typed table or pipeline, looked up in `names` and `also`."""
        return self._table(typed, also, "table")

    def incidents(self, *where: Where) -> list[IncidentRecord]:
        """The incidents, oldest first. Conditions may be on `table_name` and `incident_id`."""
        return read_incidents(self.store, where, Budget())

    def open_incidents(self, typed: str) -> list[IncidentRecord]:
        """The incident with this id or prefix, or a table's open ones; raises if there is none.

        Those of a pipeline include those of its tests.
        """
        name, incidents = self.find(typed)
        if found := [each for each in (*incidents, *self.failing_tests(name)) if not each.ended]:
            return found
        if name is None:
            ending = incidents[0].ended.event if incidents[0].ended else ""
            raise BadInput(
                f"incident {incidents[0].id} of {incidents[0].table} has ended: {ending}"
            )
        raise BadInput(f"{name} has no open incident; `tablewatch incident list` shows them")

    def failing_tests(self, name: str | None) -> list[IncidentRecord]:
        """The open incidents of the tests that a pipeline runs; none for any other name."""
        if name is None or NameKind.of(name) is not NameKind.PIPELINE:
            return []
        rows = self.rows(statuslog.SCHEMA, RECENT_INCIDENTS)
        ids = [r.incident_id for r in rows if not r.ending and r.incident.finding.pipeline == name]
        return self.incidents(Where(STATUS_LOG.c.incident_id, "IN", ids)) if ids else []

    def incident(self, typed: str, or_ended: bool = False) -> IncidentRecord:
        """The incident with this id or prefix, or a table's only open one.

        With `or_ended`, a table that has none open gives its last.
        """
        if or_ended:
            name, incidents = self.find(typed)
            if not incidents:
                raise BadInput(f"{name} has no incident in the log")
            found = [incident for incident in incidents if not incident.ended] or incidents[-1:]
        else:
            found = self.open_incidents(typed)
            found = [each for each in found if each.check == PIPELINE] or found
        if len(found) > 1:
            named = found[0].table if len({each.table for each in found}) == 1 else typed
            raise BadInput(
                f"{named} has {counted(len(found), 'open incident')}; give an id: "
                + first_few([f"{incident.id} ({incident.check})" for incident in found])
            )
        return found[0]

    def find(self, typed: str) -> tuple[str | None, list[IncidentRecord]]:
        """For a table, its full name and all its incidents; for an id, None and that incident."""
        key = typed.strip().lower()
        like_id = bool(_ID.fullmatch(key))
        if like_id:
            incidents = self.incidents(
                Where(STATUS_LOG.c.incident_id, ">=", key),
                Where(STATUS_LOG.c.incident_id, "<", f"{key}g"),
            )
            if len(incidents) > 1:
                named = first_few([f"{incident.id} ({incident.table})" for incident in incidents])
                raise BadInput(f"{key!r} could be {named}; give more of the id")
            if incidents:
                return None, incidents
        try:
            name = self._table(typed, (), "incident or table")
        except UnknownName as error:
            # A table that is no longer watched still has its history.
            if incidents := self.incidents(
                Where(STATUS_LOG.c.table_name, "=", _normalized_names(typed)[0])
            ):
                return incidents[0].table, incidents
            ids = [row.incident_id for row in self.rows(statuslog.SCHEMA, RECENT_INCIDENTS)]
            if near := suggestion(key, ids):
                raise UnknownName(f"no incident {_quoted(typed)} is known{near}") from error
            raise
        return name, self.incidents(Where(STATUS_LOG.c.table_name, "=", name))

    def _table(self, typed: str, also: Iterable[str], what: str) -> str:
        name = _normalized_names(typed)[0]
        if self.rows(
            statuslog.SCHEMA, CURRENT_STATUS, Where(CURRENT_STATUS.c.table_name, "=", name)
        ):
            return name  # The usual case, which spares reading every name.
        known = self.names.union(also)
        if not known:
            raise UnknownName(
                f"no {what} {_quoted(typed)} is known: no scan has been recorded yet. "
                "`tablewatch run --once` makes one; in a deployment, `tablewatch tick` does"
            )
        return resolve(typed, known, what)


def _normalized_names(typed: str) -> list[str]:
    """The name as the state would spell it, then its family's if it is a shard."""
    from tablewatch_detector.api import node_of

    name = re.sub(r"^(?:bq|bigquery)://", "", typed.strip().strip("[]\"'").replace("`", ""))
    if path := _PATH.fullmatch(name):
        name = ".".join(path.groups())
    name = name.partition("$")[0]
    with suppress(ValueError):
        if len(parts := typed_parts(name)) == 3:
            name = ".".join(parts)
    missing = "p." * (3 - len(split_name(name)))  # Only a full name has a family.
    return list(dict.fromkeys([name, node_of(missing + name).removeprefix(missing)]))


def _hint(name: str, known: Collection[str], hint: str) -> tuple[str, str]:
    """The punctuation that joins a hint to the error, and the hint."""
    inside = sorted(each for each in known if f".{name}." in f".{each}")
    if inside:
        return ": ", f"that is a project or dataset, which holds {first_few(inside)}"
    # A short name is compared with the same number of trailing parts of each known name.
    length = len(split_name(name))
    by_end = {".".join(split_name(each)[-length:]): each for each in sorted(known)}
    near = nearest(name, by_end)
    return "; ", hint if near is None else f"did you mean {by_end[near]!r}?"


def _quoted(typed: str) -> str:
    return repr(cut(one_line(typed), 200))

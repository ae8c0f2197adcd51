"""The lineage of a table or pipeline, as the detector last stored it."""

from collections.abc import Iterable, Sequence

from tablewatch.budget import Budget
from tablewatch.config.keys.freshness import AnyIn
from tablewatch.config.model import Settings
from tablewatch.errors import BadInput
from tablewatch.messages.findings import Affected
from tablewatch.names import TableName, split_name
from tablewatch.text import suggestion
from tablewatch_console.incidents.dataform.repositories import repository_of
from tablewatch_console.incidents.lookup import require_table
from tablewatch_console.incidents.session import Session
from tablewatch_console.incidents.timeline.steps import answers_in_words
from tablewatch_console.output import warn
from tablewatch_detector.api import (
    BlastRadius,
    ask,
    dataset_of,
    examine,
    is_table,
    stored_state,
    unpack_fields,
    with_inbox,
)


class StoredLineage:
    """Reads no lineage file, since the local copy may be old or missing."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._radius = BlastRadius(session.config, *stored_state(session.store, Budget()), [])
        self.graph, self.runs = self._radius.graph, self._radius.lineage_state.runs

    def table(self, typed: str) -> str:
        """The full name of a typed table, even one that only the lineage knows."""
        edges = self._radius.lineage_state.lineage.edges
        linked = (end for edge in edges for end in edge[:2] if is_table(end) and end in self.graph)
        return require_table(self._session.lookup.table(typed, linked))

    def settings(self, node: str) -> Settings:
        """Its tier, owner and runbook, by the rules, its labels and the lineage files."""
        profile = self._radius.profiles.get(node)
        labels = profile.labels if profile else {}
        return self._radius.rulebook.policy(TableName(*split_name(node)), labels).settings

    def column(self, table: str, typed: str | None) -> str | None:
        """The column as the table spells it. A likely typo raises; an unknown name warns."""
        profile = self._radius.profiles.get(table)
        known = profile.schema_baseline if profile else None
        if not typed or not known or not known.fields:
            return typed
        fields = unpack_fields(known.fields) | (
            unpack_fields(known.broken.fields) if known.broken else {}
        )
        names = {".".join(path): ".".join(field.path) for path, field in fields.items()}
        if found := names.get(typed.replace("`", "").lower()):
            return found
        if near := suggestion(typed, names.values()):
            raise BadInput(f"{table} has no column {typed!r}{near}")
        warn(f"{table} had no column {typed!r} at the last scan")
        return typed

    def affected(self, node: str) -> tuple[Affected, ...]:
        """The downstream tables: the nearest few for each owner and route."""
        return self._radius.affected(node)

    def loader_datasets(self, nodes: Iterable[str]) -> set[str]:
        """The datasets whose freshness stands for that of these tables, by an `any_in` rule."""
        watched = (node for node in nodes if node in self._radius.profiles)
        return {
            dataset_of(TableName(*split_name(node)), rule)
            for node in watched
            if isinstance(rule := self.settings(node).freshness, AnyIn)
        }

    def has_unread_lineage(self, table: str) -> bool:
        """Whether it has no known input only because its project's jobs have never been read."""
        read = {mark.rpartition("/")[0] for mark in self._radius.state.memo.traced.jobs_until}
        return not self.graph.parents(table) and split_name(table)[0] not in read

    def triage(self, table: str) -> str:
        """The five questions, answered from the warehouse as it is now."""
        evidence = examine(self._radius, table, self._session.now(), Budget())
        return answers_in_words(ask(evidence, self._session.zone))

    def repository(self, node: str, region: str | None) -> str:
        """The Dataform repository whose logged runs built it."""
        runs, session = self._radius.lineage_state.runs, self._session
        return repository_of(node, with_inbox(runs, session.store, session.now(), Budget()), region)

    def rerun_targets(self, node: str) -> Sequence[str]:
        """Where a rerun starts: at a table, or at what a failed pipeline did not write."""
        return [node] if is_table(node) else self.graph.children(node)

"""A dbt manifest: links, exposures, and each table's owners, tags and settings."""

import json
from functools import partial
from typing import Any

from pydantic import Field

from tablewatch.errors import BadInput
from tablewatch.text import cut, one_line
from tablewatch_detector.lineage.formats.dbt_settings import (
    DbtFreshness,
    owner_names,
    owners_in,
    settings_in,
    settings_of_test,
)
from tablewatch_detector.lineage.formats.declared import Dashboard, FileLineage, SourceLimit
from tablewatch_detector.lineage.formats.documents import (
    MANIFEST,
    ExternalModel,
    dbt_document,
    tags_in,
    validated,
)
from tablewatch_detector.lineage.nodes import links_between, node_of, sources_behind

_NEWEST_SCHEMA = 12
_BUILT = ("model", "seed", "snapshot", "source")


class _Config(ExternalModel):
    materialized: Any = None
    enabled: Any = True
    meta: Any = None


class _Dependencies(ExternalModel):
    nodes: tuple[str, ...] = ()


class DbtNode(ExternalModel):
    """What both lineage and run results read of a model, seed, snapshot, source or test."""

    name: str = ""
    database: str | None = None
    dataset: str | None = Field(None, alias="schema")
    alias: str | None = None
    identifier: str | None = None
    config: _Config = _Config()
    depends_on: _Dependencies = _Dependencies()
    attached_node: str | None = None
    meta: Any = None

    def table(self, unique_id: str) -> str | None:
        """The full name of its table or view, if it has one."""
        built = unique_id.partition(".")[0] in _BUILT and self.config.materialized != "ephemeral"
        name = self.identifier or self.alias or self.name
        if not (built and self.database and self.dataset and name):
            return None
        return f"{self.database}.{self.dataset}.{name}".replace("`", "")


class _Settings(_Config):
    """What dbt has moved, over its releases, from a node into the node's `config`.

    dbt writes some of these as the user typed them, so any type is accepted.
    """

    tags: Any = None
    group: Any = None
    freshness: Any = None
    loaded_at_field: str | None = None
    loaded_at_query: str | None = None


class _Node(DbtNode, _Settings):
    config: _Settings = _Settings()
    source_meta: Any = None
    label: str | None = None
    url: str | None = None
    owner: Any = None

    def metas(self) -> list[dict[str, Any]]:
        """Each `meta` that applies to it, the most specific first."""
        return [m for m in (self.config.meta, self.meta, self.source_meta) if isinstance(m, dict)]


class _Manifest(ExternalModel):
    nodes: dict[str, Any]
    sources: dict[str, Any] = Field(default_factory=dict)
    exposures: dict[str, Any] = Field(default_factory=dict)
    groups: dict[str, Any] = Field(default_factory=dict)
    metrics: dict[str, Any] = Field(default_factory=dict)
    semantic_models: dict[str, Any] = Field(default_factory=dict)
    parent_map: dict[str, tuple[str, ...] | None] = Field(default_factory=dict)


def parse_manifest(content: bytes, where: str) -> FileLineage:
    """What a manifest declares, less any node that cannot be read. Raises BadInput if none can."""
    manifest = validated(_Manifest, dbt_document(content, where, MANIFEST, _NEWEST_SCHEMA), where)
    errors: list[BadInput] = []

    def readable(section: str) -> dict[str, _Node]:
        found = {}
        for key, given in getattr(manifest, section).items():
            try:
                found[key] = validated(_Node, given, where, section, key)
            except BadInput as error:
                errors.append(error)
        return found

    nodes = readable("nodes") | readable("sources")
    if errors and not nodes:
        raise errors[0]
    exposures = readable("exposures")
    groups = {group.name: owner_names(group.owner) for group in readable("groups").values()}
    parents = {key: keys or () for key, keys in manifest.parent_map.items()}
    for key, node in (
        nodes | exposures | readable("metrics") | readable("semantic_models")
    ).items():
        parents[key] = (*node.depends_on.nodes, *parents.get(key, ()))
    tables = {
        key: table
        for key, node in nodes.items()
        if node.config.enabled is not False and (table := node.table(key))
    }

    def inputs(keys: tuple[str, ...]) -> list[str]:
        sources = sources_behind(keys, parents, lambda key: key not in tables)
        return sorted(tables[key] for key in sources)

    pairs = [(source, table) for key, table in tables.items() for source in inputs(parents[key])]
    dashboards = {}
    for key, exposure in exposures.items():
        board = f"dashboard/{key.removeprefix('exposure.')}"
        name = exposure.label or exposure.name or key
        dashboards[board] = Dashboard(name, exposure.url, owner_names(exposure.owner))
        pairs += ((source, board) for source in inputs(parents[key]))
    tested = {
        key: checked[0]
        for key, node in nodes.items()
        if key.startswith(("test.", "unit_test."))
        and (checked := inputs((node.attached_node,) if node.attached_node else parents[key]))
    }

    declared = _TableSettings(where, groups)
    for key, table in tables.items():
        declared.add(key, nodes[key], table)
    for key, node in nodes.items():
        if key.startswith("test.") and (meta := node.config.meta or node.meta):
            settings_of_test(meta, partial(declared.warn, key))  # `ingest` applies them.
    for key, source in manifest.sources.items():
        if key in tables:
            declared.add_freshness(key, nodes[key], tables[key], _opts_out(source))
    return FileLineage(
        links_between(pairs),
        dashboards,
        declared.owners,
        tuple(declared.limits),
        tables | tested,
        declared.tags,
        declared.settings_as_json(),
        (*(f"{error}; that node is left out" for error in errors), *declared.warnings),
    )


class _TableSettings:
    """Collects what the nodes say of their tables. Several nodes may stand for one table."""

    def __init__(self, where: str, groups: dict[str, tuple[str, ...]]) -> None:
        self._where, self._groups = where, groups
        self._settings: dict[str, dict[str, Any]] = {}
        self._opted_out: set[str] = set()
        self.owners: dict[str, tuple[str, ...]] = {}
        self.tags: dict[str, tuple[str, ...]] = {}
        self.limits: list[SourceLimit] = []
        self.warnings: list[str] = []

    def add(self, key: str, node: _Node, table: str) -> None:
        name, metas = node_of(table), node.metas()
        by_group = self._groups.get(str(node.config.group or node.group), ())
        if owners := next(filter(None, map(owners_in, metas)), by_group):
            self.owners[name] = tuple(dict.fromkeys((*self.owners.get(name, ()), *owners)))
        if tags := tags_in(node.tags, node.config.tags):
            self.tags[name] = tags_in(list(self.tags.get(name, ())), list(tags))
        for meta in reversed(metas):
            if settings := settings_in(meta, partial(self.warn, key)):
                self._settings[name] = self._settings.get(name, {}) | settings
        if key.startswith("seed."):
            self._opted_out.add(name)

    def add_freshness(self, key: str, source: _Node, table: str, opts_out: bool) -> None:
        field = source.config.loaded_at_field or source.loaded_at_field or None
        query = source.config.loaded_at_query or source.loaded_at_query or None
        for given in filter(None, (source.freshness, source.config.freshness)):
            try:
                freshness = validated(DbtFreshness, given, "its freshness is ignored", "freshness")
            except BadInput as error:
                self.warn(key, str(error))
                return
            if limit := freshness.limit(table, field, query):
                self.limits.append(limit)
                return
        if opts_out:
            self._opted_out.add(node_of(table))

    def settings_as_json(self) -> dict[str, str]:
        """Seeds and `freshness: null` turn freshness off, unless something else sets it."""
        off = self._opted_out - {node_of(limit.table) for limit in self.limits}
        return {
            name: json.dumps(
                ({"freshness": "off"} if name in off else {}) | self._settings.get(name, {})
            )
            for name in sorted(off | self._settings.keys())
        }

    def warn(self, key: str, problem: str) -> None:
        line = cut(one_line(f"{self._where}: {key}: {problem}"), 1000)
        if line not in self.warnings[-10:]:  # dbt writes a node's `meta` in two or three places.
            self.warnings.append(line)


def _opts_out(source: dict[str, Any]) -> bool:
    """Whether it says `freshness: null`. One that says nothing has thresholds that are null."""
    return source.get("freshness", (source.get("config") or {}).get("freshness", {})) is None

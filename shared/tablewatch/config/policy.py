"""Works out a table's settings from the config's rules and the table's labels."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

from tablewatch.config.keys.freshness import Limit, Within
from tablewatch.config.model import Config, Settings
from tablewatch.messages.findings import Tier
from tablewatch.messages.scopes import Scope
from tablewatch.names import Pattern, TableName

TIER_LABEL = "tablewatch_tier"
OWNER_LABEL = "tablewatch_owner"


@dataclass(frozen=True, slots=True)
class Policy:
    """The settings that apply to one table, and where each came from."""

    settings: Settings
    origins: Mapping[str, str]
    """By key, for each setting not at its default: the rule's `file:line`, a file or a label."""
    named: bool
    """Whether a rule names the table exactly, without a wildcard."""
    bad_tier_label: str | None = None


class LoadedAt(Within):
    """A dbt source's limit on its newest row. Where rows may not be read, on its last write."""

    table: str
    """As dbt names it, which may be with a wildcard."""
    field: str | None = None
    filter: str | None = None
    query: str | None = None


@dataclass(frozen=True, slots=True)
class Preset:
    """A table's settings from another file, such as dbt's manifest. Any rule overrides them."""

    origin: str
    owner: str | None = None
    freshness: Limit | None = None
    settings: tuple[tuple[str, Any], ...] = ()
    """Other fields of `Settings` with their values. They override the two above."""
    tags: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class _DatasetPatterns:
    """The config's patterns, narrowed to one dataset, so that most tables are matched to none."""

    watch: list[Pattern] | None
    """None if all of the dataset is watched."""
    ignore: list[Pattern]
    rules_for_all: tuple[int, ...]
    """The indexes of the rules that apply to all its tables."""
    rules_for_some: list[tuple[int, Pattern]]


class Rulebook:
    """Tells whether a table is watched and with what settings. Results are cached."""

    def __init__(self, config: Config, presets: Mapping[TableName, Preset] | None = None) -> None:
        self.config = config
        self.shares = 1
        """How many parallel parts the scan has; they share BigQuery's quotas."""
        self._scope: Scope | None = None
        self.presets = presets or {}
        self._by_dataset: dict[tuple[str, ...], _DatasetPatterns] = {}
        self._policies: dict[object, Policy] = {}

    def for_share(self, scope: Scope, shares: int) -> Self:
        """A copy for one of a scan's parallel parts, limited to the datasets in `scope`."""
        part = copy(self)
        part._scope, part.shares, part._by_dataset = scope, shares, {}
        return part

    def reaches(self, *parts: str) -> bool:
        """Whether a table, or any table in a project or dataset, could be watched."""
        if len(parts) == 3:
            found = self._by_dataset.get(parts[:2]) or self._narrow(parts[:2])
            if found.ignore and any(pattern.touches(*parts) for pattern in found.ignore):
                return False
            return found.watch is None or any(pattern.touches(*parts) for pattern in found.watch)
        config = self.config
        if self._scope:
            prefix = ".".join(parts) + "."
            if prefix not in self._scope and not self._scope.start.startswith(prefix):
                return False
        return (
            parts != config.state_dataset
            and any(pattern.touches(*parts) for pattern in config.watch)
            and not any(pattern.covers(*parts) for pattern in config.ignore)
        )

    def policy(self, table: TableName, labels: Mapping[str, str]) -> Policy:
        """A table's settings. Later sources win, by key: preset, matching rules, labels."""
        found = self._by_dataset.get(table[:2]) or self._narrow(table[:2])
        preset, rules, named = self.presets.get(table), found.rules_for_all, False
        for index, pattern in found.rules_for_some:
            tags = preset.tags if preset else ()
            if pattern.touches(*table) and self.config.rules[index].takes_tags(tags):
                rules, named = tuple(sorted({*rules, index})), named or pattern.parts == table
        key = (preset, rules, named, labels.get(TIER_LABEL), labels.get(OWNER_LABEL))
        return self._policies.get(key) or self._policies.setdefault(key, self._merge(*key))

    def _narrow(self, dataset: tuple[str, ...]) -> _DatasetPatterns:
        config = self.config
        watch = [p for p in config.watch if p.touches(*dataset)] if self.reaches(*dataset) else []
        for_all, for_some = [], []
        for index, rule in enumerate(config.rules):
            patterns = [pattern for pattern in rule.match if pattern.touches(*dataset)]
            if not rule.tags and any(pattern.covers(*dataset) for pattern in patterns):
                for_all.append(index)
            for_some += [(index, p) for p in patterns if rule.tags or not p.covers(*dataset)]
        self._by_dataset[dataset] = found = _DatasetPatterns(
            None if any(pattern.covers(*dataset) for pattern in watch) else watch,
            [pattern for pattern in config.ignore if pattern.touches(*dataset)],
            tuple(for_all),
            for_some,
        )
        return found

    def _merge(
        self,
        preset: Preset | None,
        rules: tuple[int, ...],
        named: bool,
        tier: str | None,
        owner: str | None,
    ) -> Policy:
        values: dict[str, Any] = {"sensitivity": self.config.sensitivity}
        origins: dict[str, str] = {}
        if "sensitivity" in self.config.model_fields_set:
            origins["sensitivity"] = self.config.place("sensitivity")
        if preset:
            for name, value in (
                ("owner", preset.owner),
                ("freshness", preset.freshness),
                *preset.settings,
            ):
                if value is not None:
                    values[name], origins[Settings.key_of(name)] = value, preset.origin
        for index in rules:
            rule = self.config.rules[index]
            for name in rule.model_fields_set - {"match", "tags"}:
                values[name] = getattr(rule, name)
                key = Settings.key_of(name)
                origins[key] = self.config.place("rules", index, key)
        known_tier = tier in tuple(Tier)
        if tier and known_tier:
            values["tier"], origins["tier"] = Tier(tier), f"label {TIER_LABEL}"
        if owner:
            values["owner"], origins["owner"] = owner, f"label {OWNER_LABEL}"
        return Policy(
            Settings.model_construct(**values), origins, named, None if known_tier else tier
        )

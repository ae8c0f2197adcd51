"""Warnings about a config that only the warehouse can show: patterns that match nothing."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence

from tablewatch.config import Config
from tablewatch.config.policy import TIER_LABEL
from tablewatch.messages.findings import Tier
from tablewatch.names import Pattern, names_pipelines, split_name
from tablewatch.text import counted, nearest, suggestion
from tablewatch_detector.checks.watched import WatchedTable, is_judged
from tablewatch_detector.naming import family_of
from tablewatch_detector.observations import Observations
from tablewatch_detector.warehouse.scan_warnings import ScanWarning

_NEIGHBOURS = 500


def config_warnings(
    observations: Observations, tables: Sequence[WatchedTable], config: Config
) -> list[str]:
    """One line for each pattern that matches no watched table, and for each bad tier label."""
    watched: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name in observations.tables:
        watched[name[:2]].append(name.table)
    shards = [each.physical for each in observations.tables.values() if each.shard]
    unreadable = [split_name(place) for place in observations.unreadable]
    lines: list[str] = []
    for place, pattern, of_rule_or_route in _patterns(config):
        datasets = (dataset for dataset in watched if pattern.touches(*dataset))
        if any(pattern.touches(*d, table) for d in datasets for table in watched[d]):
            continue
        if family := next((family_of(name) for name in shards if pattern.touches(*name)), None):
            if pattern not in config.watch:
                cause = (
                    f"{str(pattern)!r} matches only shards, which are watched as one table; "
                    f"write {str(family)!r}"
                )
                lines.append(ScanWarning.of(place, cause, of_rule_or_route))
        elif not any(pattern.touches(*parts) for parts in unreadable):
            hint = _hint(pattern, [*observations.tables, *observations.bystanders])
            cause = f"{str(pattern)!r} matches no watched table{hint}"
            lines.append(ScanWarning.of(place, cause, of_rule_or_route))
    return lines + _only_views(tables, config) + _bad_labels(tables)


def _only_views(tables: Sequence[WatchedTable], config: Config) -> list[str]:
    if not tables or any(
        t.profile.kind.is_written or t.profile.status or is_judged(t.profile, t.policy)
        for t in tables
    ):
        return []
    return [
        f"{config.place('watch')}: `watch` covers only views and external tables, whose metadata "
        "does not tell when data came; watch the tables behind them, or set a rule with "
        "`freshness: {column: …, within: …}`"
    ]


def _patterns(config: Config) -> Iterator[tuple[str, Pattern, bool]]:
    """Each pattern's place in the file, the pattern, and whether it is a rule's or a route's."""
    for index, pattern in enumerate(config.watch):
        yield config.place("watch", index), pattern, False
    for number, rule in enumerate(config.rules):
        for index, pattern in enumerate(rule.match):
            if not names_pipelines(pattern):
                yield config.place("rules", number, "match", index), pattern, True
    for number, route in enumerate(config.routes):
        for index, pattern in enumerate(route.tables):
            if not names_pipelines(pattern):
                yield config.place("routes", number, "tables", index), pattern, True


def _hint(pattern: Pattern, names: Sequence[tuple[str, ...]]) -> str:
    """The pattern with the nearest real name in place of its first part that matches none."""
    parts = pattern.parts
    for depth, part in enumerate(parts):
        names = [name for name in names if len(name) > depth]
        matching = [name for name in names if pattern.touches(*name[: depth + 1])]
        if not matching:
            # Comparing is slow, so in a large dataset only the names that sort nearby are tried.
            choices = sorted({name[depth] for name in names})
            middle = bisect(choices, part)
            alike = choices[max(0, middle - _NEIGHBOURS) : middle + _NEIGHBOURS]
            if (near := nearest(part, alike)) is None:
                return ""
            whole = ".".join((*parts[:depth], near, *parts[depth + 1 :]))
            return f"; did you mean {whole!r}?"
        names = matching
    return ""


def _bad_labels(tables: Sequence[WatchedTable]) -> list[str]:
    by_value: dict[str, list[str]] = defaultdict(list)
    for table in tables:
        if table.policy.bad_tier_label is not None:
            by_value[table.policy.bad_tier_label].append(table.profile.table_name)
    tiers = [tier.value for tier in Tier]
    lines = []
    for value, names in sorted(by_value.items()):
        others = f" and {counted(len(names) - 1, 'other table')}" if len(names) > 1 else ""
        lines.append(
            f"{min(names)}{others}: the label {TIER_LABEL} is {value!r}, not one of "
            f"{', '.join(tiers)}, so it is ignored{suggestion(value, tiers)}"
        )
    return lines

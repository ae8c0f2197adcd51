"""What the config and its lineage files say about one table, and where they say it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from google.cloud.bigquery import DatasetReference
from pydantic import BaseModel

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import connect, limits
from tablewatch.clients.cloud import CLOUD_ERRORS, explain
from tablewatch.config import Config, Rulebook
from tablewatch.config.keys.checks import NIGHTLY, ON_CHANGE, Tolerance
from tablewatch.config.keys.user_sql import UserSelect
from tablewatch.config.model import Settings
from tablewatch.config.policy import TIER_LABEL, LoadedAt
from tablewatch.errors import Unavailable
from tablewatch.messages.findings import FRESHNESS, Finding, Status
from tablewatch.names import TableName
from tablewatch.text import cut, one_line
from tablewatch.times import describe_duration
from tablewatch_console.setup.dbt_sources import how_judged
from tablewatch_detector.api import (
    ResolvedCheck,
    is_table,
    schedule_of,
    size,
    watched_as,
)
from tablewatch_notifier.api import Routing

Row = tuple[str, str | None, str]

_LABEL_SECONDS = 60.0
_QUERY_BYTES = 120
_OF_A_PIPELINE = ("tier", "owner", "runbook")


def explanation(
    rulebook: Rulebook,
    table: TableName,
    labels: Mapping[str, str],
    now: datetime,
    online: bool = False,
) -> list[dict[str, str | None]]:
    """Records of a setting, its value and its origin: watched or not, rules, checks and routes."""
    config, in_bigquery = rulebook.config, is_table(str(table))
    # A shard takes the settings of its family.
    table_or_family = watched_as(table, rulebook, now) or table
    policy = rulebook.policy(table_or_family, labels)
    settings = policy.settings
    rows = [_watched(config, table, now)]
    rows += (
        (key, _as_typed(getattr(settings, name)), policy.origins.get(key, "default"))
        for name in (Settings.model_fields if in_bigquery else _OF_A_PIPELINE)
        for key in [Settings.key_of(name)]
    )
    if (preset := rulebook.presets.get(table_or_family)) and preset.tags:
        rows.append(("tags", ", ".join(sorted(preset.tags)), preset.origin))
    if isinstance(rule := settings.freshness, LoadedAt):
        client = connect(config.billing_project) if online else None
        rows.append(("dbt source", how_judged(rule, rulebook, client), policy.origins["freshness"]))
    if policy.bad_tier_label:
        rows.append(("ignored", f"{policy.bad_tier_label!r} is no tier", f"label {TIER_LABEL}"))
    rows += _checks(config, {table, table_or_family})
    alert = Finding(
        table=str(table_or_family),
        check=FRESHNESS,
        status=Status.STALE,
        tier=settings.tier,
        owner=settings.owner,
        reason="",
    )
    rows += list(_destinations(config, alert)) or [("destination", None, "no route takes it")]
    return [dict(zip(("setting", "value", "origin"), row, strict=True)) for row in rows]


def read_labels(config: Config, table: TableName) -> dict[str, str]:
    """The table's labels; raises Unavailable if BigQuery does not give them."""
    reference = DatasetReference(table.project, table.dataset).table(table.table)
    try:
        client = connect(config.billing_project)
        return dict(client.get_table(reference, **limits(Budget(_LABEL_SECONDS))).labels)
    except CLOUD_ERRORS as error:
        raise Unavailable(f"cannot read the labels of {table}: {explain(error)}") from None


def _checks(config: Config, tables: Collection[TableName]) -> Iterator[Row]:
    for index, entry in enumerate(config.checks):
        for declared in entry.declared() if entry.table in tables else ():
            check = ResolvedCheck(config, entry, declared)
            parts = [_as_typed(declared.spec)]
            if entry.where and declared.kind != "sql":
                parts.append(f"where {entry.where}")
            if window := declared.window:
                dated = declared.date_column and declared.kind != "sql"
                by = f" by {declared.date_column}" if dated else ""
                parts.append(f"{window.oldest} to {window.newest} days ago{by}")
            parts += [f"runs {_when(check)}", f"up to {size(check.max_bytes)}"]
            parts += [entry.tier and f"tier {entry.tier}", "shows row values" * check.show_values]
            place = config.place("checks", index, declared.kind)
            yield f"check {declared.name}", "; ".join(filter(None, parts)), place


def _when(check: ResolvedCheck) -> str:
    schedule, config = schedule_of(check), check.config
    nightly = f"nightly at {config.checks_at:%H:%M} {config.timezone}"
    if isinstance(schedule, timedelta):
        return f"every {describe_duration(schedule)}"
    if schedule == ON_CHANGE:
        watched = Rulebook(config).reaches(*check.entry.table)
        return "when written" if watched else f"{nightly}, as the table is not watched"
    return nightly if schedule == NIGHTLY else f"at {schedule} {config.timezone}"


def _watched(config: Config, table: TableName, now: datetime) -> Row:
    if table[:2] == config.state_dataset:
        return "watched", "no: it is Tablewatch's own state", config.place("state")
    for index, pattern in enumerate(config.ignore):
        if pattern.covers(*table):
            return "watched", f"no: ignored as {pattern}", config.place("ignore", index)
    if not is_table(str(table)):
        return "watched", "yes, as a pipeline, whose runs are reported to Tablewatch", "default"
    for index, pattern in enumerate(config.watch):
        if pattern.touches(*table):
            if not (subject := watched_as(table, Rulebook(config), now)):
                return "watched", "no: a tool's working table, unless named exactly", "default"
            shard = "" if subject == table else f", as a shard of {subject.table}"
            return "watched", f"yes, by {pattern}{shard}", config.place("watch", index)
    return "watched", "no: no pattern in `watch` covers it", config.place("watch")


def _destinations(config: Config, alert: Finding) -> Iterator[Row]:
    routing = Routing.of(config)
    if not config.routes:
        yield from (("destination", name, "default") for name in routing.audience(alert))
    for index, route in enumerate(config.routes):
        alone = replace(routing, config=config.model_copy(update={"routes": (route,)}))
        for name in alone.audience(alert):
            yield "destination", name, config.place("routes", index)


def _as_typed(value: object) -> str | None:
    if isinstance(value, BaseModel):
        # A check's name and days are said beside what it asks.
        named = value.model_fields_set - {"name", "window", "date_column", "table"}
        given = {name: each for name, each in value if name in named and each is not None}
        if set(given) == {"within"}:
            return _as_typed(given["within"])
        return ", ".join(f"{name}: {_as_typed(each)}" for name, each in given.items())
    if isinstance(value, UserSelect):
        return cut(one_line(value.text), _QUERY_BYTES)
    if isinstance(value, Tolerance):
        return f"{value.amount}{'%' * value.percent}"
    if isinstance(value, tuple) and not isinstance(value, TableName):
        return f"[{', '.join(map(str, value))}]"
    if isinstance(value, timedelta):
        return describe_duration(value)
    return None if value is None else str(value)

"""A dbt node's settings: the keys of a rule from its `meta`, and a source's freshness."""

import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from tablewatch.config.model import OWNER_SEPARATOR, Settings
from tablewatch.messages.findings import Tier
from tablewatch.text import nearest
from tablewatch_detector.lineage.formats.declared import SourceLimit
from tablewatch_detector.lineage.formats.documents import ExternalModel

_OWN = "tablewatch"
# Also read straight under `meta`. Not `sensitivity` or `schema`, which there mean other things.
_SHARED_KEYS = ("tier", "runbook", "freshness", "volume")
_TEST_KEYS = ("tier", "runbook")
_PERIOD_SECONDS = {"minute": 60, "hour": 3600, "day": 86400}
# People write 9999999 days for "never", and no date is that far away.
_MAX_SECONDS = 36500 * 86400


class _Threshold(ExternalModel):
    count: Annotated[float, Field(ge=0)] | None = None
    period: Literal["minute", "hour", "day"] | None = None

    def duration(self) -> timedelta | None:
        if self.count is None or self.period is None:
            return None
        return timedelta(seconds=min(self.count * _PERIOD_SECONDS[self.period], _MAX_SECONDS))


class DbtFreshness(ExternalModel):
    """A source's `freshness`."""

    warn_after: _Threshold = _Threshold()
    error_after: _Threshold = _Threshold()
    filter: str | None = None

    def limit(self, table: str, field: str | None, query: str | None) -> SourceLimit | None:
        """The limit on a table with this `loaded_at_field` or `loaded_at_query`, if it has one."""
        warn, error = self.warn_after.duration(), self.error_after.duration()
        within = min((each for each in (warn, error) if each is not None), default=None)
        if within is None:
            return None
        critical_after = None if error is None else error - within
        return SourceLimit(table, within, critical_after, field, self.filter, query)


def owner_names(owner: Any) -> tuple[str, ...]:
    """dbt allows a name, several with commas, a list, or a mapping with a name and addresses."""
    if isinstance(owner, dict):
        return owner_names(owner.get("email")) or owner_names(owner.get("name"))
    if isinstance(owner, list):
        return tuple(dict.fromkeys(name for each in owner for name in owner_names(each)))
    names = re.split(r"[,;]", owner) if isinstance(owner, str) else []
    return tuple(dict.fromkeys(filter(None, map(str.strip, names))))


def owners_in(meta: Mapping[str, Any]) -> tuple[str, ...]:
    """The owners that a node's `meta` names."""
    named = (each.get(key) for each in (_own_keys(meta), meta) for key in ("owner", "owners"))
    return next(filter(None, map(owner_names, named)), ())


def settings_in(meta: Mapping[str, Any], warn: Callable[[str], None]) -> dict[str, Any]:
    """The usable keys of a rule in a node's `meta`, other than its owners."""
    settings = {}
    for key in _SHARED_KEYS:
        if key in meta:
            value = _as_text(meta[key])
            if not (problem := _problem(key, value)):
                settings[key] = value
            elif key == "tier" and nearest(str(value), Tier):
                # Only a misspelling: `tier: gold` is meant for another tool.
                warn(f"meta.tier is ignored: {problem}")
    if not isinstance(meta.get(_OWN, {}), dict):
        warn(f"meta.{_OWN} is ignored: it must be `key: value` pairs, as in a rule")
    for key, given in _own_keys(meta).items():
        if key not in ("owner", "owners"):
            if problem := _problem(key, value := _as_text(given)):
                warn(f"meta.{_OWN}.{key} is ignored: {problem}")
            else:
                settings[key] = value
    return settings


def settings_of_test(meta: Any, warn: Callable[[str], None]) -> Settings:
    """The tier, runbook and owners in a data test's `meta`."""
    given = meta if isinstance(meta, dict) else {}
    settings = settings_in(given, warn)
    for key in sorted((settings.keys() & _own_keys(given)) - {*_TEST_KEYS}):
        warn(f"meta.{_OWN}.{key} is ignored: a test takes only tier, owner and runbook")
    usable = Settings.model_validate({key: settings[key] for key in _TEST_KEYS if key in settings})
    return usable.model_copy(update={"owner": OWNER_SEPARATOR.join(owners_in(given)) or None})


def _own_keys(meta: Mapping[str, Any]) -> dict[str, Any]:
    """Those under `tablewatch`, and those spelled like the labels, as in `tablewatch_tier`."""
    prefix, nested = f"{_OWN}_", meta.get(_OWN)
    flat = {key.removeprefix(prefix): each for key, each in meta.items() if key.startswith(prefix)}
    return flat | (nested if isinstance(nested, dict) else {})


def _as_text(value: Any) -> Any:
    """A config's values are all text, while dbt has turned `off` into false and 5 into a number."""
    if isinstance(value, dict):
        return {key: _as_text(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_as_text(each) for each in value]
    if isinstance(value, bool):
        return "on" if value else "off"
    return None if value is None else str(value)


def _problem(key: str, value: Any) -> str | None:
    try:
        Settings.model_validate({key: value})
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "missing":
            return f"the key {first['loc'][-1]!r} is missing"
        return first["msg"].removeprefix("Value error, ")
    return None

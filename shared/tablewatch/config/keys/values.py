"""The types of the config's values, each with a parser for the usual ways to write it."""

import ast
import inspect
import re
import zoneinfo
from collections.abc import Callable, Iterable
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import pairwise
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetJsonSchemaHandler,
    PlainValidator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from tablewatch.dates import possible_dates
from tablewatch.messages.findings import Tier
from tablewatch.names import Pattern, TableName, typed_parts
from tablewatch.text import suggestion
from tablewatch.times import parse_duration

T = TypeVar("T")

EMPTY = "has no value (a value that starts with # needs quotes, or it is a comment)"
ADDRESS = r"[A-Za-z0-9.!#$%&'*+/=?^_{|}~-]+@[A-Za-z0-9.-]+"
OFF_WORDS = ("off", "false", "no", "none", "never", "disabled")
_MIN_BILLED_BYTES = 10 * 2**20


class Section(BaseModel):
    """A mapping in the config, whose unknown keys are errors."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: GetJsonSchemaHandler) -> Any:
        """Describe each key by its docstring.

        `use_attribute_docstrings` would read the source at every start, for a twentieth of a scan.
        """
        schema = handler(core)
        keys = handler.resolve_ref_schema(schema).get("properties", {})
        for name, text in _docstrings(cls).items():
            keys[cls.model_fields[name].alias or name]["description"] = text
        return schema

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, data: Any) -> Any:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        if not isinstance(data, dict):
            raise ValueError(f"must be `key: value` pairs, from: {', '.join(keys)}")
        for key in data:
            if key not in keys:
                hint = suggestion(key, keys) or f"; the keys here are {', '.join(keys)}"
                context = {"key": key, "hint": hint}
                raise PydanticCustomError("unknown_key", "unknown key{hint}", context)
        return data


def _docstrings(section: type[Section]) -> dict[str, str]:
    """The docstring of each field that has one, inherited fields included."""
    found = {}
    for kind in (each for each in reversed(section.__mro__) if issubclass(each, Section)):
        (definition,) = ast.parse(inspect.getsource(kind)).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = inspect.cleandoc(text)
    return found


def typed(parse: Callable[[str], Any], schema: Any = str) -> PlainValidator:
    """A validator for a single value, whose text is passed to `parse`."""

    def validate(value: Any) -> Any:
        if value is None or (isinstance(value, str) and not value.strip()):
            raise ValueError(EMPTY)
        if isinstance(value, dict | list):
            raise ValueError("must be a single value, not a list or a mapping")
        return parse(str(value).strip())

    return PlainValidator(validate, json_schema_input_type=schema)


def one_of(text: str, choices: Iterable[str]) -> str:
    """The choice that equals the text, ignoring case; ValueError suggests the nearest."""
    choices = [str(choice) for choice in choices]
    if text.lower() not in choices:
        raise ValueError(f"{text!r} is not one of {', '.join(choices)}{suggestion(text, choices)}")
    return text.lower()


def _matching(pattern: str, what: str) -> PlainValidator:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text):
            # The value may be a secret that was pasted in the wrong place, so it is not repeated.
            raise ValueError(f"must be {what}")
        return text

    return typed(parse)


def _duration(text: str) -> timedelta:
    duration = parse_duration(text)
    if duration < timedelta(seconds=1):
        raise ValueError(f"{text!r} is shorter than 1s")
    return duration


def parse_zone(text: str) -> zoneinfo.ZoneInfo:
    """A time zone by its name, in any case; ValueError suggests the nearest."""
    try:
        return zoneinfo.ZoneInfo(text)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        names = {name.lower(): name for name in zoneinfo.available_timezones()}
    if text.lower() in names:
        return zoneinfo.ZoneInfo(names[text.lower()])
    hint = suggestion(text, names.values())
    raise ValueError(f"{text!r} is not a time zone such as Europe/Berlin{hint}")


def _time_of_day(text: str) -> time:
    found = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?", text)
    if not found:
        raise ValueError(f"{text!r} is not a time of day such as 09:00 or 17:30")
    return time(int(found[1]), int(found[2]))


def _day(text: str) -> date:
    try:
        day = possible_dates(text).get("ymd")
    except ValueError as error:
        raise ValueError(f"{text!r} {error}") from None
    if not day:
        raise ValueError(f"{text!r} is not a date in the form YYYY-MM-DD")
    return day


def _project(text: str) -> str:
    parts = typed_parts(text)
    if len(parts) > 1 or "*" in text:
        raise ValueError(f"{text!r} is not one project's ID")
    return parts[0]


def _byte_cap(text: str) -> int:
    found = re.fullmatch(r"(\d{1,18}(?:\.\d+)?)\s*(?:([kmgt])i?)?b?", text.lower())
    if not found:
        raise ValueError(f"{text!r} is not a size such as 500MB or 10GB")
    size = int(float(found[1]) * 1024 ** " kmgt".index(found[2] or " "))
    if size < _MIN_BILLED_BYTES:
        raise ValueError(f"{text!r} is below 10MB, the least that BigQuery bills for a query")
    return size


def _flag(text: str) -> bool:
    return one_of(text, ("true", "false", "yes", "no", "on", "off")) in ("true", "yes", "on")


def _number(text: str) -> Decimal:
    if not re.fullmatch(r"[-+]?[\d_]{0,20}\.?\d{1,9}(?:[eE]\d)?", text):
        raise ValueError(f"{text!r} is not a number such as 100 or 0.5")
    return Decimal(text.replace("_", ""))


def not_blank(value: Any) -> Any:
    """The value; raises ValueError if its key was left blank."""
    if value is None:
        raise ValueError(EMPTY)
    return value


def _as_list(value: Any) -> Any:
    return value if isinstance(not_blank(value), list | tuple) else [value]


class _OneOrList:
    """Says in the JSON schema that a single item may stand for a list."""

    def __get_pydantic_json_schema__(self, core: Any, handler: GetJsonSchemaHandler) -> Any:
        listed = handler(core)
        return {"anyOf": [listed, listed["items"]]}


Many = Annotated[tuple[T, ...], BeforeValidator(_as_list), _OneOrList()]

Text = Annotated[str, typed(str)]
Flag = Annotated[bool, typed(_flag, bool)]
Number = Annotated[Decimal, typed(_number, float)]
Duration = Annotated[timedelta, typed(_duration)]
Grace = Annotated[timedelta, typed(parse_duration)]
Zone = Annotated[zoneinfo.ZoneInfo, typed(parse_zone)]
TimeOfDay = Annotated[time, typed(_time_of_day)]
Day = Annotated[date, typed(_day)]
ByteCap = Annotated[int, typed(_byte_cap, str | int)]
Project = Annotated[str, typed(_project)]
NamePattern = Annotated[Pattern, typed(Pattern.parse)]
FullName = Annotated[TableName, typed(TableName.parse)]
TierName = Annotated[Tier, typed(lambda text: Tier(one_of(text, Tier)))]
Sensitivity = Annotated[
    Literal["low", "normal", "high"], typed(lambda text: one_of(text, ("low", "normal", "high")))
]
Url = Annotated[str, _matching(r"https?://[^\s<>|]+", "a link that starts with https://")]
Address = Annotated[str, _matching(ADDRESS, "one plain email address")]
Channel = Annotated[
    str,
    _matching(r"(?!xox\w-)#?[\w.-]{1,80}", 'a channel\'s name such as "#data-alerts", or its ID'),
]
Variable = Annotated[
    str,
    _matching(
        r"(?![A-Z0-9]{32}$)[A-Z_][A-Z0-9_]*",
        "the name of an environment variable that holds the secret, not the secret itself",
    ),
]

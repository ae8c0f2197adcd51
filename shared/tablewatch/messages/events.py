"""The messages that pass between the stages, and their form on the wire."""

import json
import secrets
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from itertools import chain, groupby
from operator import attrgetter, itemgetter
from typing import Any, ClassVar, Protocol, Self, TypeVar

from pydantic import AwareDatetime, TypeAdapter, ValidationError
from pydantic_core import SchemaValidator

from tablewatch.copying import replace
from tablewatch.errors import UnusableMessage
from tablewatch.messages.findings import Ending, Finding, Incident, Status, is_from_runs, is_test
from tablewatch.messages.packing import fitting, pack, refuse_if_too_complex, unpack
from tablewatch.messages.scopes import Scope
from tablewatch.text import cut

VERSION = 1
PART_BYTES = 3_500_000  # Of packed findings; leaves a part well under 4 MB with its header.
_GZIP_ABOVE_BYTES = 3_600_000
MOST_AFFECTED = 200
MAX_OBJECTS = 300_000  # A dbt run of 20,000 nodes has about 60,000.
_MAX_OBJECTS_IN_SCAN = 1_500_000  # One for each 28 bytes of the largest part.
_TEXT_BYTES = {
    "headline": 300,
    "detail": 1000,
    "diagnosis": 1000,
    "accepted_by": 200,
    "accepted_because": 500,
    "reason": 1000,
    "expected": 300,
    "owner": 200,
    "runbook": 1000,
    "triage": 600,
    "evidence": 8000,
}


_table_of = attrgetter("table")
_BLOCK = 50


class Message(Protocol):
    """Anything that travels on a topic: a dataclass with a `kind`."""

    kind: ClassVar[str]


M = TypeVar("M", bound=Message)


@dataclass(frozen=True, slots=True)
class Tick:
    """Asks the detector for a scan."""

    kind: ClassVar[str] = "scan"


@dataclass(frozen=True, slots=True)
class PipelineEvent:
    """The raw bytes of a message on the topic of pipeline events."""

    kind: ClassVar[str] = "pipeline_event"
    data: bytes


@dataclass(frozen=True, slots=True)
class Wake:
    """Asks the notifier to send whatever has fallen due: retries, reminders and digests."""

    kind: ClassVar[str] = "wake"


@dataclass(frozen=True, slots=True, kw_only=True)
class Scan:
    """Which scan a message belongs to, and which of its parts it is."""

    id: str
    observed_at: AwareDatetime
    """When the reading of the warehouse began."""
    every_seconds: int = 3600
    """How soon the next scan is due."""
    part: int = 0
    parts: int = 1
    whole: bool = True
    """False for an update between scans, such as a failed pipeline. It is not a heartbeat."""

    @classmethod
    def begin(cls, now: datetime, every_seconds: int) -> Self:
        """A new scan, with an id that sorts by time."""
        scan_id = f"{now.astimezone(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(4)}"
        return cls(id=scan_id, observed_at=now, every_seconds=every_seconds)


class _Encodable:
    """Can cache its encoded bytes. The cache is not a field, so copies start without it."""

    __slots__ = ("_encoded",)


@dataclass(frozen=True, slots=True, kw_only=True)
class Findings(_Encodable):
    """Every finding for a scope. A check that is not here is no longer watched."""

    kind: ClassVar[str] = "findings"
    scan: Scan
    scope: Scope
    findings: tuple[Finding, ...]

    def covers(self, check: str) -> bool:
        """Whether the message covers this check. Between scans, tests come as `RunFindings`."""
        return self.scan.whole or not is_test(check)


@dataclass(frozen=True, slots=True, kw_only=True)
class RunFindings(Findings):
    """Every finding of pipelines, and of their tests, for a scope. Other checks are left alone."""

    kind: ClassVar[str] = "run_findings"

    def covers(self, check: str) -> bool:
        return is_from_runs(check)


@dataclass(frozen=True, slots=True, kw_only=True)
class Transitions:
    """Every open incident in a scope and how recent ones ended, as of a sequence number."""

    kind: ClassVar[str] = "transitions"
    scan: Scan
    scope: Scope
    sequence: int
    open: tuple[Incident, ...]
    ended: tuple[Ending, ...] = ()
    counts: dict[Status, int] = field(default_factory=dict)
    """How many of the scope's checks have each status."""
    dormant: tuple[tuple[AwareDatetime, int], ...] = ()
    """When tables were recently found dormant, and how many."""


@cache
def _adapter(kind: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@cache
def _validator(kind: type[Any]) -> SchemaValidator:
    """Stops at the first bad item of any list. An error for each could take gigabytes."""

    def failing_fast(schema: Any) -> Any:
        if isinstance(schema, list):
            return [failing_fast(each) for each in schema]
        if not isinstance(schema, dict):
            return schema
        copy = {key: failing_fast(value) for key, value in schema.items()}
        is_collection = copy.get("type") in ("tuple", "list", "set", "frozenset", "dict")
        return copy | {"fail_fast": True} if is_collection else copy

    return SchemaValidator(failing_fast(TypeAdapter(kind).core_schema))


def wire_text(value: Any) -> bytes:
    """A dataclass as JSON, without its default values."""
    return _adapter(value.__class__).dump_json(value, exclude_defaults=True)


def encode(message: Message) -> bytes:
    """The message as versioned JSON, which is gzipped if it would be too large otherwise."""
    return getattr(message, "_encoded", None) or _wrap(message.kind, wire_text(message)[1:-1])


def _wrap(kind: str, *fields: bytes) -> bytes:
    """A message from the pieces of its fields' JSON."""
    data = b"".join((_prefix(kind), b"," if any(fields) else b"", *fields, b"}"))
    return pack(data) if len(data) > _GZIP_ABOVE_BYTES else data


def _prefix(kind: str) -> bytes:
    return f'{{"version":{VERSION},"kind":"{kind}"'.encode()


def decode(data: bytes, accepted: Iterable[type[M]]) -> M:
    """Read a message of one of the accepted kinds, ignoring fields that a newer writer added.

    Where ticks are accepted, anything without a `kind` is one.
    """
    kinds = {kind.kind: kind for kind in accepted}
    data = unpack(data)
    is_scan = Findings.kind in kinds or Transitions.kind in kinds
    refuse_if_too_complex(data, _MAX_OBJECTS_IN_SCAN if is_scan else MAX_OBJECTS)
    for name, kind in kinds.items():
        if len(data) > _GZIP_ABOVE_BYTES and data.startswith(_prefix(name)):
            with suppress(ValidationError):  # Far less memory, but the code below explains errors.
                message: M = _validator(kind).validate_json(data)
                return message
    try:
        document = json.loads(data)
        problem = "has no 'kind'"
    except RecursionError:
        document, problem = None, "is nested too deeply"
    except ValueError as error:
        document, problem = None, f"is not JSON ({error})"
    if not isinstance(document, dict) or "kind" not in document:
        if Tick.kind in kinds:
            return kinds[Tick.kind]()
        raise UnusableMessage(f"the message {problem}")
    return _validate(document, kinds)


def _validate(document: dict[str, Any], kinds: Mapping[str, type[M]]) -> M:
    version, kind = str(document.get("version", VERSION)), str(document["kind"])
    if version.partition(".")[0] != str(VERSION):
        raise UnusableMessage(
            f"unknown message version {cut(version, 40)}; this release reads version {VERSION}"
        )
    if kind not in kinds:
        raise UnusableMessage(
            f"unknown message kind {cut(kind, 80)!r}; this service takes {', '.join(kinds)}"
        )
    try:
        message: M = _validator(kinds[kind]).validate_python(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise UnusableMessage(f"bad {kind} message: {place}: {first['msg']}") from None
    return message


def in_parts(scan: Scan, findings: Iterable[Finding]) -> list[Findings]:
    """A whole scan as messages that each fit Pub/Sub, with over-long texts cut."""
    blocks = _blocks(sorted(map(bounded, findings), key=_table_of))
    pieces = list(fitting(Scope(), blocks, lambda b: b[0][0].table, itemgetter(1), PART_BYTES))
    parts = []
    for index, (scope, held) in enumerate(pieces):
        empty = Findings(
            scan=replace(scan, part=index, parts=len(pieces)), scope=scope, findings=()
        )
        part = replace(empty, findings=tuple(chain.from_iterable(block for block, _ in held)))
        # Each finding was written as JSON to measure it, which is too slow to do twice.
        header, texts = wire_text(empty)[1 : -len(b"]}")], b",".join(text for _, text in held)
        object.__setattr__(part, "_encoded", _wrap(part.kind, header, texts, b"]"))
        parts.append(part)
    return parts


def _blocks(findings: list[Finding]) -> Iterator[tuple[list[Finding], bytes]]:
    """Sorted findings in small runs, each with its JSON. A table's findings stay together."""
    start = 0
    while start < len(findings):
        last = findings[min(start + _BLOCK, len(findings)) - 1].table
        block = findings[start : (start := bisect_right(findings, last, start, key=_table_of))]
        if len(text := _items_text(block)) <= PART_BYTES // 50:
            yield block, text
        else:
            singly = (list(same) for _, same in groupby(block, key=_table_of))
            yield from ((each, _items_text(each)) for each in singly)


def _items_text(findings: list[Finding]) -> bytes:
    return _adapter(list[Finding]).dump_json(findings, exclude_defaults=True)[1:-1]


def bounded(finding: Finding) -> Finding:
    """The finding with over-long texts and lists cut."""
    shorter: dict[str, Any] = {
        name: short
        for name, most in _TEXT_BYTES.items()
        if (text := getattr(finding, name))
        and len(text) > most // 4  # No character takes over four bytes.
        and (short := cut(text, most)) != text
    }
    if finding.impact and len(finding.impact.affected) > MOST_AFFECTED:
        affected = finding.impact.affected[:MOST_AFFECTED]
        shorter["impact"] = replace(finding.impact, affected=affected)
    return replace(finding, **shorter) if shorter else finding


def scan_id_of(message: Message) -> str | None:
    """The scan that a message belongs to, if any."""
    return message.scan.id if isinstance(message, Findings | Transitions) else None

"""Resolves what a person typed to a pattern or a silence."""

from collections.abc import Collection
from contextlib import suppress

from tablewatch.budget import Budget
from tablewatch.errors import BadInput
from tablewatch.messages.commands import Silence
from tablewatch.names import Pattern, split_name
from tablewatch.text import suggestion
from tablewatch_console.incidents.lookup import UnknownName, first_few, resolve
from tablewatch_console.incidents.session import Session
from tablewatch_notifier.api import SCHEMA


def resolve_pattern(typed: str, names: Collection[str]) -> tuple[Pattern, str | None]:
    """The pattern, with a short name completed, and a hint if it matches none of the names."""
    try:
        pattern: Pattern | ValueError = Pattern.parse(typed)
    except ValueError as error:
        pattern = error
    if isinstance(pattern, Pattern) and any(pattern.covers(*split_name(n)) for n in names):
        return pattern, None
    try:  # A short name, or a shard: as typed, either would match nothing.
        return Pattern.parse(resolve(typed, names)), None
    except UnknownName as unknown:
        with suppress(ValueError):  # `sales` or `sales.*`, where only one project has such tables.
            short = Pattern.parse(f"*.{typed}")
            containers = {parts[0] for parts in map(split_name, names) if short.covers(*parts)}
            if len(containers) == 1:
                return Pattern((containers.pop(), *short.parts[1:])), None
        if isinstance(pattern, ValueError):
            raise BadInput(str(pattern)) from None
        if not names:
            return pattern, "no scan has recorded a table yet"
        if "*" not in typed:
            return pattern, unknown.hint
        project = Pattern(pattern.parts[:1])
        if any(project.covers(*split_name(name)) for name in names):
            return pattern, "check its dataset and table, and that `watch` covers them"
        return pattern, "a pattern begins with the project, or *"


def active_silences(session: Session) -> list[Silence]:
    """The silences that have not ended."""

    head = session.store.head(SCHEMA, Budget())
    return [each for each in (head.memo.silences if head else ()) if session.now() < each.until]


def resolve_silences(session: Session, typed: str) -> list[Silence]:
    """The silences with this id, prefix of an id, or pattern; raises BadInput if none."""
    silences = active_silences(session)
    found = [each for each in silences if len(typed) >= 4 and each.id.startswith(typed.lower())]
    if len(found) > 1:
        raise BadInput(
            f"{typed!r} could be {first_few([s.id for s in found])}; give more of the id"
        )
    found = found or [s for s in silences if s.pattern == typed]
    if not found:
        with suppress(BadInput):
            pattern, _ = resolve_pattern(typed, session.lookup.names)
            found = [s for s in silences if s.pattern == str(pattern)]
    if not found:
        near = suggestion(typed, [word for each in silences for word in (each.id, each.pattern)])
        hint = near or "; `tablewatch silence list` shows them"
        raise BadInput(f"no silence {typed!r} is in force{hint}")
    return found

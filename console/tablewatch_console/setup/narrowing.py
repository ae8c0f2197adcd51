"""A config whose `watch` is the patterns given on the command line."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest

from tablewatch.config import Config
from tablewatch.errors import BadInput
from tablewatch.messages.findings import ACCESS, Finding
from tablewatch.names import Pattern, split_name

_TYPED = "command line"


class _Narrowed(Config):
    def place(self, *path: str | int) -> str:
        """Typed patterns have no place in the file."""
        return _TYPED if path[:1] == ("watch",) else super().place(*path)


def narrowed(config: Config | None, patterns: Sequence[Pattern]) -> Config:
    """The config for just these patterns. One that names no project looks within `watch`."""
    if config is None:
        return Config.model_validate({"watch": list(map(str, patterns))}).placed(_TYPED, {})
    watch: list[Pattern] = []
    for pattern in patterns:
        within = [found for watched in config.watch if (found := overlap(pattern, watched))]
        watch += within if within and "*" in pattern.parts[0] else [pattern]
    changes: dict[str, object] = {
        "watch": tuple(dict.fromkeys(watch)),
        # What is asked for by name is shown, even if it is usually left out.
        "ignore": tuple(i for i in config.ignore if not any(i.covers(*p.parts) for p in patterns)),
        "checks": tuple(c for c in config.checks if any(p.touches(*c.table) for p in watch)),
    }
    with suppress(BadInput):  # If the config names no project to pay, the patterns may.
        changes["query_project"] = config.billing_project
    whole = _Narrowed.model_construct(config.model_fields_set, **dict(config))
    whole.__pydantic_private__ = config.__pydantic_private__  # Its file and lines.
    return whole.model_copy(update=changes)


def short_name_hints(
    config: Config, patterns: Sequence[Pattern], findings: Sequence[Finding]
) -> Iterator[str]:
    """A hint for each pattern that found nothing, and may have been typed without its project."""
    read = [split_name(finding.table) for finding in findings if finding.check != ACCESS]
    for pattern in patterns:
        project, missing = pattern.parts[0], 3 - len(pattern.parts)
        if not missing or "*" in project or any(w.touches(project) for w in config.watch):
            continue
        if not any(pattern.touches(*name) for name in read):
            forms = " or ".join(f"'{'*.' * stars}{pattern}'" for stars in range(1, missing + 1))
            yield f"{project} was taken for a project; to look within `watch`, give {forms}"


def overlap(one: Pattern, other: Pattern) -> Pattern | None:
    """A pattern for all that both match, or None if nothing can. `a*` with `*z` gives `a*`."""
    parts = []
    for mine, theirs in zip_longest(one.parts, other.parts, fillvalue="*"):
        if Pattern((mine,)).touches(theirs):
            parts.append(theirs)
        elif Pattern((theirs,)).touches(mine) or _could_meet(mine, theirs):
            parts.append(mine)
        else:
            return None
    return Pattern(tuple(parts))


def _could_meet(one: str, other: str) -> bool:
    """Two globs with stars share a match exactly when their starts and their ends agree."""
    if "*" not in one or "*" not in other:
        return False
    starts = sorted((glob.partition("*")[0] for glob in (one, other)), key=len)
    ends = sorted((glob.rpartition("*")[2] for glob in (one, other)), key=len)
    return starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])

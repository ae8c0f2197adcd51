"""How one schema differs from another."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from tablewatch.text import cut
from tablewatch_detector.checks.schema.fields import Field, unpack

_LONGEST = 400


@dataclass(frozen=True, slots=True)
class SchemaChange:
    """One difference; `str()` says it in words."""

    kind: Literal["removed", "retyped", "mode", "added"]
    path: str
    before: str = ""
    after: str = ""

    @property
    def breaks(self) -> bool:
        """Whether a query that worked may now fail, or mean something else."""
        return self.kind != "added"

    def __str__(self) -> str:
        if self.kind in ("removed", "added"):
            return f"{self.path} ({self.before or self.after}) was {self.kind}"
        return f"{self.path} changed from {self.before} to {self.after}"


# Cached: many tables often share one change, and each scan diffs an open finding again.
@lru_cache(maxsize=1024)
def diff(old: str, new: str) -> tuple[SchemaChange, ...]:
    """The changes between two packed schemas, breaking ones first. Column order is ignored."""
    before, after = unpack(old), unpack(new)
    changes = []
    for key, was in before.items():
        now = after.get(key)
        if now is None:
            # If a whole STRUCT was removed or retyped, do not list each of its fields too.
            if len(key) == 1 or (key[:-1] in after and after[key[:-1]].type == "STRUCT"):
                changes.append(SchemaChange("removed", _dotted(was), before=was.type))
            continue
        if now.type != was.type:
            changes.append(SchemaChange("retyped", _dotted(was), was.type, now.type))
        if now.mode != was.mode:
            changes.append(SchemaChange("mode", _dotted(was), was.mode, now.mode))
    for key, now in after.items():
        parent = before.get(key[:-1])
        if key not in before and (len(key) == 1 or (parent and parent.type == "STRUCT")):
            changes.append(SchemaChange("added", _dotted(now), after=now.type))
    return tuple(changes)


def _dotted(field: Field) -> str:
    return cut(".".join(field.path), _LONGEST)

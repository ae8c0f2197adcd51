"""Checks typed tags and targets against a compilation, before anything runs."""

from collections.abc import Sequence
from typing import Any

from google.cloud import dataform_v1 as v1

from tablewatch.clients.dataform import name_of
from tablewatch.errors import BadInput
from tablewatch.text import suggestion
from tablewatch_console.incidents.lookup import resolve

_ELSEWHERE = "check the name, and which repository, branch or release config builds it"


def check_tags(tags: Sequence[str], actions: Sequence[v1.CompilationResultAction]) -> None:
    """Raises BadInput for a tag that no action has."""
    known = {tag for action in actions for body in _bodies(action) for tag in body.tags}
    for tag in tags:
        if tag not in known:
            raise BadInput(f"no Dataform action has the tag {tag!r}{suggestion(tag, known)}")


def starting_points(
    typed: Sequence[str], actions: Sequence[v1.CompilationResultAction], only_below: bool
) -> list[v1.Target]:
    """The targets as compiled.

    A declared source cannot be run. With `only_below`, the actions that read it take its place.
    """
    known = {name_of(action.target): action for action in actions}
    found: dict[str, v1.Target] = {}
    for name in (resolve(each, known, "Dataform action", _ELSEWHERE) for each in typed):
        chosen = [known[name]]
        if "declaration" in known[name]:
            chosen = [action for action in actions if name in _inputs(action)]
            source = f"{name} is a declared source, which Dataform does not build"
            if not chosen:
                raise BadInput(f"{source}, and no action reads it")
            if not only_below:
                raise BadInput(f"{source}; --dependents alone runs what is built on it")
        found |= {name_of(action.target): action.target for action in chosen}
    return list(found.values())


def _bodies(action: v1.CompilationResultAction) -> tuple[Any, ...]:
    return (
        *(action.relation, action.operations, action.assertion),
        *(action.notebook, action.data_preparation),
    )


def _inputs(action: v1.CompilationResultAction) -> set[str]:
    return {name_of(each) for body in _bodies(action) for each in body.dependency_targets}

"""Dataclasses that are quick to make and to copy, for the values that a scan has for each table."""

import dataclasses
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar, dataclass_transform

__all__ = ["record", "replace"]

T = TypeVar("T")

_RECORDS: set[type[Any]] = set()


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def record(*, kw_only: bool = False) -> Callable[[type[T]], type[T]]:
    """A private dataclass that only mypy keeps frozen. A frozen one is far slower to make."""

    def decorate(kind: type[T]) -> type[T]:
        made = dataclasses.dataclass(slots=True, unsafe_hash=True, kw_only=kw_only)(kind)
        _RECORDS.add(made)
        return made

    return decorate


@cache
def _copier(kind: type[Any]) -> tuple[Callable[[Any], tuple[Any, ...]], Callable[..., None]]:
    """Functions that get all of a record's fields, and set them all on another."""
    names = [field.name for field in dataclasses.fields(kind)]
    return attrgetter(*names), vars(dataclasses.make_dataclass("Positional", names))["__init__"]


if TYPE_CHECKING:  # mypy checks the names and types of fields only for the original.
    from dataclasses import replace
else:

    def replace(value, /, **changes):
        """`dataclasses.replace`, which is far quicker for a record."""
        if type(value) not in _RECORDS:
            return dataclasses.replace(value, **changes)
        get_all, set_all = _copier(type(value))
        set_all(copy := object.__new__(type(value)), *get_all(value))
        for name, changed in changes.items():
            setattr(copy, name, changed)
        return copy

"""A scan's warnings, with the fields that let a command group them or leave some out."""

from collections.abc import Iterable
from typing import Self


class ScanWarning(str):
    """The line `subject: cause`. It is a string, since logs and `Detector.warnings` hold those."""

    subject: str
    cause: str
    of_rule_or_route: bool
    """It is about one of their patterns, which need not be for the tables that were scanned."""

    @classmethod
    def of(cls, subject: str, cause: str, of_rule_or_route: bool = False) -> Self:
        """A warning with these fields."""
        warning = cls(f"{subject}: {cause}")
        warning.subject, warning.cause, warning.of_rule_or_route = subject, cause, of_rule_or_route
        return warning


def by_cause(warnings: Iterable[str], rules_and_routes: bool = True) -> list[str]:
    """One line for each cause, with all its subjects. A plain string stays a line of its own."""
    subjects: dict[str, list[str]] = {}
    for warning in dict.fromkeys(warnings):
        if not isinstance(warning, ScanWarning):
            subjects.setdefault(warning, [])
        elif rules_and_routes or not warning.of_rule_or_route:
            subjects.setdefault(warning.cause, []).append(warning.subject)
    return [f"{'; '.join(each)}: {cause}" if each else cause for cause, each in subjects.items()]

"""The result of one of `tablewatch doctor`'s checks, which services may also supply."""

from dataclasses import dataclass
from enum import StrEnum


class DoctorResult(StrEnum):
    """How a check came out. Only FAILED and UNCHECKED change the exit code."""

    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    UNCHECKED = "could not check"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class DoctorLine:
    """One check, and the command or step that fixes it."""

    check: str
    result: DoctorResult
    detail: str
    fix: str = ""
    group: str = ""


def ok(check: str, detail: str) -> DoctorLine:
    """It was tried, and it works."""
    return DoctorLine(check, DoctorResult.OK, detail)


def warning(check: str, detail: str, fix: str) -> DoctorLine:
    """Tablewatch works, but less well than it could."""
    return DoctorLine(check, DoctorResult.WARNING, detail, fix)


def failed(check: str, detail: str, fix: str) -> DoctorLine:
    """Something will not work until it is fixed."""
    return DoctorLine(check, DoctorResult.FAILED, detail, fix)


def unchecked(check: str, detail: str, fix: str = "") -> DoctorLine:
    """The check could not be run."""
    return DoctorLine(check, DoctorResult.UNCHECKED, detail, fix)


def skipped(check: str, detail: str) -> DoctorLine:
    """It does not apply to this set-up."""
    return DoctorLine(check, DoctorResult.SKIPPED, detail)
